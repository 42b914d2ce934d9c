// Models that bring their own quantization.

#include "engine/target/target.h"
#include "suites/harness/cell_test.h"

namespace gauntlet {
namespace {

class QuantizedModelsTest : public CellTest {
 protected:
  // Without a device, one size shows all that the others would.
  std::vector<int64_t> Sizes(std::vector<int64_t> sizes) const {
    if (!can_run()) sizes.resize(1);
    return sizes;
  }
};

TEST_F(QuantizedModelsTest, AnIntegerProductIsExactAtAnyNumberOfRows) {
  Subject subject = Load(R"(
    g (float[m,64] x) => (int32[m,32] sums, float[m,32] y) <int8 w_zero = {3}> {
      q, step, zero = DynamicQuantizeLinear(x)  sums = MatMulInteger(q, w, zero, w_zero)
      wide = Cast<to=1>(sums)  y = Mul(wide, step) })",
                         {.initializers = {{"w", Random({64, 32}, 255, DType::kI8)}}});
  for (const int64_t rows : Sizes({32, 1, 16, 17, 1}))
    ExpectReference(subject, {Random({rows, 64})}, 1e-6);
  ExpectPath(subject, on_gpu() ? "cublaslt:i8" : "onednn:matmul:i8");
}

TEST_F(QuantizedModelsTest, QdqPairsMultiplyTheirCodes) {
  Subject subject = Load(R"(
    g (float[m,70] x) => (float[m,90] y) <float step = {0.03125}, uint8 zero = {117}> {
      q = QuantizeLinear(x, step, zero)  d = DequantizeLinear(q, step, zero)
      v = DequantizeLinear<axis=1>(w, scales, zeros)  y = MatMul(d, v) })",
                         {.initializers = {{"w", Random({70, 90}, 255, DType::kU8)},
                                           {"scales", Random({90})},
                                           {"zeros", Random({90}, 255, DType::kU8)}}});
  for (const int64_t rows : Sizes({32, 1, 17})) ExpectReference(subject, {Random({rows, 70})});
  ExpectPath(subject, on_gpu() ? "cublaslt:i8" : "pass:multiply-codes");
}

TEST_F(QuantizedModelsTest, Fp8PairsTakeOddSizes) {
  for (const auto& [rows, depth, columns] :
       {std::tuple(3, 5, 7), {16, 32, 16}, {1, 32, 16}, {16, 31, 16}, {16, 32, 2}}) {
    Subject subject = Load(absl::StrCat("g (float[m,", depth, "] x) => (float[m,", columns,
                                        R"(] y) <float step = {0.25}> {
      q = QuantizeLinear<output_dtype=17>(x, step)  d = DequantizeLinear(q, step)  v = DequantizeLinear(w, step)  y = MatMul(d, v) })"),
                           {.initializers = {{"w", Random({depth, columns}, 4, DType::kF8E4M3)}}});
    ExpectReference(subject, {Random({rows, depth})});
    const Target* target = FindTarget(options().gpu);
    ExpectPath(subject, target != nullptr && target->architecture.fp8_gemm ? "cublaslt:f8e4m3"
                                                                           : "pass:multiply-codes");
    if (!can_run()) break;
  }
}

TEST_F(QuantizedModelsTest, MoreRowsAndMatricesThanAGridAxisHolds) {
  Subject rows = Load(R"(
    g (float[m,32] x, float[m] steps) => (float[m,8] y) <float step = {0.5}> {
      q = QuantizeLinear<axis=0, output_dtype=3>(x, steps)  d = DequantizeLinear<axis=0>(q, steps)
      v = DequantizeLinear(w, step)  y = MatMul(d, v) })",
                      {.initializers = {{"w", Random({32, 8}, 255, DType::kI8)}}});
  // Only a GPU has grids, and so many rows are too slow to interpret.
  const std::vector<int64_t> counts =
      on_real_gpu() ? std::vector<int64_t>{65535, 65536, 2'100'000} : std::vector<int64_t>{5};
  for (const int64_t count : counts)
    ExpectReference(rows, {Random({count, 32}), Filled({count}, 0.03125)});
  ExpectPath(rows, on_gpu() ? "cublaslt:i8" : "pass:multiply-codes");

  Subject batch =
      Load("g (float[b,2,4] x, float[b,4,1] w) => (float[b,2,1] y) { y = MatMul(x, w) }");
  const int64_t count = counts.size() > 1 ? counts[1] : counts[0];
  ExpectReference(batch, {Random({count, 2, 4}), Random({count, 4, 1})});
}

}  // namespace
}  // namespace gauntlet
