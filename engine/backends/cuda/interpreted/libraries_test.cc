// Each rule is broken alone, in a call that is otherwise good.

#include <algorithm>
#include <cstring>

#include "engine/backends/cuda/interpreted/convolution.h"
#include "engine/backends/cuda/interpreted/matmul.h"
#include "engine/backends/cuda/interpreted/matmul_scales.h"
#include "engine/backends/cuda/interpreted/two_of_four.h"
#include "gmock/gmock.h"

namespace gauntlet::cuda::interpreted {
namespace {

using ::testing::HasSubstr;

template <typename Call>
struct Breach {
  std::string_view rule;
  void (*change)(Call&);
};

template <typename Call>
void ExpectRefusals(absl::Status (*check)(const Call&), const Call& good,
                    std::initializer_list<Breach<Call>> breaches) {
  ASSERT_EQ(check(good), absl::OkStatus());
  for (const Breach<Call>& breach : breaches) {
    Call bad = good;
    breach.change(bad);
    EXPECT_THAT(check(bad).message(), HasSubstr(breach.rule));
  }
}

// 32 x 64 times 64 x 16.
MatmulDescription MatmulOf(cudaDataType operand, int compute_capability,
                           cublasLtMatmulMatrixScale_t scales = {}) {
  alignas(16) static const float kSomeScales[4] = {};
  MatmulDescription p{.compute_capability = compute_capability,
                      .operation = {.of_a = CUBLAS_OP_T},
                      .a = {operand, 64, 32, 64},
                      .b = {operand, 64, 16, 64},
                      .c = {CUDA_R_32F, 32, 16, 32}};
  if (operand == CUDA_R_8I) {
    p.operation.compute = CUBLAS_COMPUTE_32I;
    p.operation.scale_type = p.c.type = CUDA_R_32I;
  }
  p.d = p.c;
  if (p.is_narrow_float()) p.operation.a_scales = p.operation.b_scales = {scales, kSomeScales};
  return p;
}

void StoreBAsTransposed(MatmulDescription& p) {
  p.operation.of_b = CUBLAS_OP_T;
  p.b = {p.b.type, 16, 64, 16};
}

TEST(MatmulRulesTest, Of16Bits) {
  ExpectRefusals(
      CheckMatmul, MatmulOf(CUDA_R_16BF, 80),
      {{"the GPU has the operands' type", [](auto& p) { p.compute_capability = 75; }},
       {"a row of its tables", [](auto& p) { p.b.type = CUDA_R_16F; }},
       {"at least the number of rows", [](auto& p) { p.a.leading = 63; }},
       {"op(A) is m x k", [](auto& p) { p.b.rows = 48; }},
       {"the same batch", [](auto& p) { p.a.batch = 2; }},
       {"do not overlap", [](auto& p) { p.a.batch = p.b.batch = p.c.batch = p.d.batch = 2; }},
       {"is given one", [](auto& p) { p.operation.epilogue = CUBLASLT_EPILOGUE_BIAS; }},
       {"only fp8 and fp4", [](auto& p) { p.operation.a_scales.data = &p; }}});
}

TEST(MatmulRulesTest, OfInt8) {
  ExpectRefusals(CheckMatmul, MatmulOf(CUDA_R_8I, 75),
                 {{"A transposed and B not", StoreBAsTransposed},
                  {"m and k in multiples of 4", [](auto& p) { p.a.rows = p.b.rows = 62; }},
                  {"leading dimensions in multiples of 4", [](auto& p) { p.b.leading = 66; }},
                  {"no epilogue", [](auto& p) { p.operation.epilogue = CUBLASLT_EPILOGUE_RELU; }}});
}

TEST(MatmulRulesTest, OfFp8) {
  ExpectRefusals(CheckMatmul,
                 MatmulOf(CUDA_R_8F_E4M3, 90, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F),
                 {{"the GPU has the operands' type", [](auto& p) { p.compute_capability = 86; }},
                  {"9.0 alone", [](auto& p) { p.compute_capability = 89; }},
                  {"multiples of 16 bytes", [](auto& p) { p.a.rows = p.b.rows = 56; }},
                  {"A transposed and B not", StoreBAsTransposed},
                  {"the same kind of scales", [](auto& p) { p.operation.b_scales.mode = {}; }},
                  {"scales are given", [](auto& p) { p.operation.b_scales.data = nullptr; }}});
}

TEST(MatmulRulesTest, OfBlackwellsFormats) {
  ExpectRefusals(
      CheckMatmul, MatmulOf(CUDA_R_8F_E4M3, 100, CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0),
      {{"need compute capability 10.0", [](auto& p) { p.compute_capability = 90; }},
       {"only fp4, has a UE4M3 scale", [](auto& p) { p.a.type = p.b.type = CUDA_R_4F_E2M1; }}});
}

TEST(MatmulRulesTest, OfAlignment) {
  alignas(16) const char bytes[32] = {};
  const MatmulDescription fp8 = MatmulOf(CUDA_R_8F_E4M3, 89);
  EXPECT_EQ(CheckMatmulPointers(fp8, {.b = bytes + 16}), absl::OkStatus());
  EXPECT_THAT(CheckMatmulPointers(fp8, {.b = bytes + 8}).message(), HasSubstr("16 bytes"));
}

TEST(ConvolutionRulesTest, EachIsHeld) {
  const ConvolutionDescription good{
      .compute_capability = 75,
      .x = {.sizes = {1, 4, 9, 9}},
      .w = {.sizes = {6, 2, 3, 3}},
      .y = {.sizes = {1, 6, 5, 5}},
      .window = {.padding = {1, 1}, .strides = {2, 2}, .dilations = {1, 1}, .groups = 2}};
  ExpectRefusals(
      CheckConvolution, good,
      {{"the groups divide", [](auto& c) { c.window.groups = 1; }},
       {"one place for each position", [](auto& c) { c.window.dilations[1] = 2; }},
       {"padding is not negative", [](auto& c) { c.window.padding[0] = -1; }},
       {"one type", [](auto& c) { c.w.type = CUDNN_DATA_HALF; }},
       {"a residual has the sizes", [](auto& c) { c.residual = c.x; }},
       {"for each channel", [](auto& c) { c.bias = c.y; }},
       {"bf16 needs", [](auto& c) { c.x.type = c.w.type = c.y.type = CUDNN_DATA_BFLOAT16; }},
       {"channels-last filter", [](auto& c) { c.w.format = CUDNN_TENSOR_NHWC; }}});
}

TEST(TwoOfFourRulesTest, EachIsHeld) {
  const TwoOfFourMatrix dense{.rows = 32, .columns = 32, .leading = 32, .alignment = 16};
  TwoOfFourMatrix sparse = dense;
  sparse.is_structured = true;
  ExpectRefusals(CheckTwoOfFourMatrix, sparse,
                 {{"32 if structured", [](auto& m) { m.rows = 24; }},
                  {"an alignment", [](auto& m) { m.alignment = 8; }}});
  ExpectRefusals(CheckTwoOfFourProduct, TwoOfFourProduct{80, sparse, dense, dense, dense},
                 {{"A is m x k", [](auto& p) { p.b.rows = 64; }},
                  {"fp8 needs", [](auto& p) { p.a.type = p.b.type = CUDA_R_8F_E4M3; }},
                  {"laid out alike", [](auto& p) { p.c.leading = 64; }}});
}

class TiledScalesTest : public ::testing::Test {
 protected:
  // 162 lines with 7 blocks of 32 take two by two tiles of 512 bytes.
  static constexpr int64_t kLines = 162, kDepth = 224, kBytes = 2048;

  TiledScalesTest() : scales_(static_cast<uint8_t*>(*Memory().Allocate(kBytes))) {
    std::memset(scales_, 0, kBytes);
    Memory().MarkWritten(scales_, kBytes).IgnoreError();
  }
  ~TiledScalesTest() override { Memory().Free(scales_); }

  absl::Status Apply() {
    return ApplyScales({CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0, scales_}, kLines, kDepth, {},
                       operand_);
  }

  uint8_t* const scales_;
  std::vector<double> operand_ = std::vector(kLines * kDepth, 1.0);
};

// NVIDIA's manual puts line i and block j of a tile at i % 32 * 16 + i / 32 * 4 + j.
TEST_F(TiledScalesTest, AByteScalesOneBlockOfOneLine) {
  scales_[3 * 512 + 1 * 16 + 1 * 4 + 2] = 130;
  ASSERT_EQ(Apply(), absl::OkStatus());
  EXPECT_EQ(std::ranges::count(operand_, 8.0), 32);
  EXPECT_EQ(std::ranges::find(operand_, 8.0) - operand_.begin(), 161 * kDepth + 6 * 32);
}

TEST_F(TiledScalesTest, PaddingMustBeZero) {
  scales_[512 + 3] = 1;
  EXPECT_THAT(Apply().message(), HasSubstr("that of line 0 and block 7"));
}

}  // namespace
}  // namespace gauntlet::cuda::interpreted
