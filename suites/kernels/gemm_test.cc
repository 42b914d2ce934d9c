// What cuBLASLt is told: layouts, strides, alignments, epilogues and slices.

#include <cmath>

#include "suites/kernels/kernel_test.h"

namespace gauntlet {
namespace {

class GemmTest : public KernelTest {
 protected:
  void ExpectGemm(const Subject& subject, DType dtype, std::string_view epilogue = "") const {
    if (IsNative(dtype)) ExpectPath(subject, absl::StrCat("cublaslt:", DTypeName(dtype), epilogue));
  }
};

// The matrices are square, so that a wrong transposition is a wrong value and not an error.
TEST_F(GemmTest, EachOperandMayBeTransposed) {
  for (const DType dtype : {DType::kF64, DType::kF32, DType::kF16, DType::kBF16}) {
    Subject subject = Load(Typed(dtype, R"(
      g (T[n,n] a, T[n,n] b) => (T[] nn, T[] nt, T[] tn, T[] tt) {
        nn = Gemm(a, b)  nt = Gemm <transB = 1> (a, b)
        tn = Gemm <transA = 1> (a, b)  tt = Gemm <transA = 1, transB = 1> (a, b) })"));
    ExpectExact(subject, {Integers({72, 72}, 1, dtype), Integers({72, 72}, 1, dtype)});
    ExpectGemm(subject, dtype);
  }
}

TEST_F(GemmTest, BatchesWithASharedOperandAndUnalignedSlices) {
  Subject subject = Load(R"(
    g (float16[b,m,40] x, float16[b,37,21] y, float16[1,m,37] shared) => (float16[] own, float16[] of_shared)
      <int64[1] from = {3}, int64[1] to = {40}, int64[1] axis = {2}> {
      part = Slice(x, from, to, axis)  own = MatMul(part, y)  of_shared = MatMul(shared, y) })");
  ExpectExact(subject,
              {Integers({3, 19, 40}, 3, DType::kF16), Integers({3, 37, 21}, 3, DType::kF16),
               Integers({1, 19, 37}, 3, DType::kF16)});
  ExpectGemm(subject, DType::kF16);
}

// The depth ends within a piece, and takes several rounds of loads. The weight is stored by
// columns.
TEST_F(GemmTest, FewRowsOfEachTileCount) {
  Subject subject =
      Load("g (float16[m,4200] x) => (float16[] y) { p = Gemm(x, w, b)  y = Relu(p) }",
           {.initializers = {{"w", Integers({4200, 70}, 1, DType::kF16)},
                             {"b", Integers({70}, 20, DType::kF16)}}});
  for (const int64_t rows : {3, 16, 27})
    ExpectExact(subject, {Integers({rows, 4200}, 1, DType::kF16)});
  ExpectKernel(subject, "few_rows_gemm");
  if (architecture().async_copy) ExpectKernel(subject, "shared_rows_gemm");
  ExpectExact(subject, {Integers({33, 4200}, 1, DType::kF16)});
  if (can_run()) ExpectGemm(subject, DType::kF16);
}

// Each of the 16 splits has more pieces than the ring has stages.
TEST_F(GemmTest, FewRowsThatWrapTheRingOfStages) {
  Subject subject = Load("g (float16[m,12296] x) => (float16[] y) { y = MatMul(x, w) }",
                         {.initializers = {{"w", Integers({12'296, 24}, 1, DType::kF16)}}});
  for (const int64_t rows : {9, 32})
    ExpectExact(subject, {Integers({rows, 12'296}, 1, DType::kF16)});
  if (architecture().async_copy) ExpectKernel(subject, "shared_rows_gemm");
}

// So many columns need no split of the depth. The rows lie apart, in the input and the output.
TEST_F(GemmTest, FewRowsWithManyColumns) {
  Subject subject = Load(R"(
    g (bfloat16[m,80] x) => (bfloat16[] y) <int64[1] from = {8}, int64[1] to = {72}, int64[1] axis = {1}> {
      part = Slice(x, from, to, axis)  p = Gemm <transB = 1> (part, w)  y = Concat <axis = 1> (x, p) })",
                         {.initializers = {{"w", Integers({4'104, 64}, 1, DType::kBF16)}}});
  for (const int64_t rows : {8, 9}) ExpectExact(subject, {Integers({rows, 80}, 1, DType::kBF16)});
  if (IsNative(DType::kBF16)) ExpectKernel(subject, "shared_rows_gemm");
}

TEST_F(GemmTest, MoreMatricesThanOneCallTakes) {
  Subject subject = Load("g (float[b,2,3] x, float[b,3,4] y) => (float[] z) { z = MatMul(x, y) }");
  ExpectExact(subject, {Integers({65'300, 2, 3}, 9), Integers({65'300, 3, 4}, 9)});
  ExpectGemm(subject, DType::kF32);
}

TEST_F(GemmTest, Int8WithMoreRowsThanOneCallTakes) {
  Subject subject = Load("g (int8[m,16] x) => (int32[] y) { y = MatMulInteger(x, w) }",
                         {.initializers = {{"w", Integers({16, 12}, 127, DType::kI8)}}});
  ExpectExact(subject, {Integers({65'301, 16}, 127, DType::kI8)});
  ExpectGemm(subject, DType::kI8);
}

TEST_F(GemmTest, BiasAndReluKeepANan) {
  for (const DType dtype : {DType::kF32, DType::kF16}) {
    Subject subject = Load(
        Typed(dtype, "g (T[m,48] x) => (T[] y) { p = Gemm <transB = 1> (x, w, b)  y = Relu(p) }"),
        {.initializers = {{"w", Integers({40, 48}, 3, dtype)}, {"b", Integers({40}, 20, dtype)}}});
    std::vector<double> x = ToVector<double>(Integers({40, 48}, 3));
    x[100] = NAN;
    ExpectExact(subject, {FromVector(dtype, {40, 48}, x)});
    ExpectGemm(subject, dtype, "+bias");
  }
}

TEST_F(GemmTest, BiasAndGeluKeepANan) {
  Subject subject = Load(R"(g (float16[m,48] x) => (float16[] y) {
      p = Gemm <transB = 1> (x, w, b)  y = Gelu <approximate = "tanh"> (p) })",
                         {.initializers = {{"w", Random({40, 48}, 0.2, DType::kF16)},
                                           {"b", Random({40}, 1, DType::kF16)}}});
  std::vector<double> x = ToVector<double>(Random({40, 48}));
  x[100] = NAN;
  ExpectReference(subject, {FromVector(DType::kF16, {40, 48}, x)}, 1e-3);
  ExpectGemm(subject, DType::kF16, "+bias+gelu");
}

// TF32 keeps 11 bits of each operand, so 2049 tells it from f32.
TEST_F(GemmTest, F32IsRoundedToTf32OnlyWhenAsked) {
  constexpr char kProduct[] =
      "g (float[m,64] x, float[64,64] y) => (float[] z) { z = MatMul(x, y) }";
  Subject strict = Load(kProduct);
  ExpectExact(strict, {Filled({128, 64}, 2049), Integers({64, 64}, 3)});

  Options loose = options();
  loose.dtype = Precision::kTf32;
  Subject rounded = Load(kProduct, {}, loose);
  ExpectExact(rounded, {Integers({128, 64}, 200), Integers({64, 64}, 200)});
  if (on_gpu()) ExpectPath(rounded, architecture().tf32_mma ? "cublaslt:tf32" : "cublaslt:f32");
  EXPECT_EQ(rounded.model.report().fallbacks.contains("dtype=tf32 is fp32 on " + gpu()),
            on_gpu() && !architecture().tf32_mma);
}

// Both orders, because a plan that was built for one depth then meets the other.
TEST_F(GemmTest, ADepthOfZeroGivesTheBiasAndSparesItsNeighbours) {
  for (const std::vector<int64_t>& depths : {std::vector<int64_t>{8, 0}, {0, 8}}) {
    Subject subject =
        Load(R"(
      g (float[m,k] x, float[16,k] w, float[m,8] beside) => (float[] y) {
        p = Gemm <transB = 1> (x, w, b)  both = Concat <axis = 1> (p, beside)  y = MatMul(both, down) })",
             {.initializers = {{"b", Integers({16}, 9)}, {"down", Integers({24, 8}, 3)}}});
    for (const int64_t depth : depths)
      ExpectExact(subject,
                  {Integers({5, depth}, 3), Integers({16, depth}, 3), Integers({5, 8}, 3)});
  }
}

// The library splits these depths among blocks, and some of its releases get uneven splits wrong.
TEST_F(GemmTest, FewRowsAndALongDepth) {
  Subject subject =
      Load("g (float16[m,k] x, float16[n,k] w) => (float16[] y) { y = Gemm <transB = 1> (x, w) }");
  for (const int64_t depth : {4104, 8200, 11'528, 24'584}) {
    ExpectExact(subject,
                {Integers({8, depth}, 1, DType::kF16), Integers({64, depth}, 1, DType::kF16)});
    if (!can_run()) break;
  }
  ExpectGemm(subject, DType::kF16);
}

}  // namespace
}  // namespace gauntlet
