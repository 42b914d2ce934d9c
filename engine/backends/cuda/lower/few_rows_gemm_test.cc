// Which products get Gauntlet's own kernels, and how those are shaped. A wrong choice is only slow.

#include "engine/backends/cuda/lower/few_rows_gemm.h"

#include "gmock/gmock.h"

namespace gauntlet::cuda {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

GemmStep Product(int64_t depth, int64_t columns, DType dtype = DType::kF16) {
  const Dim rows = Dim::Symbol("m");
  return {.a = {0, dtype, 0, {rows, depth}, {depth, 1}},
          .b = {1, dtype, 0, {depth, columns}, {1, depth}},
          .out = {0, dtype, 0, {rows, columns}, {columns, 1}}};
}

// Empty if the library gets it.
std::vector<std::string> KernelsOf(std::string_view gpu, const GemmStep& gemm, int64_t rows) {
  const Plan plan{.buffers = {{}, {.kind = Buffer::Kind::kWeight}}};
  std::vector<std::string> kernels;
  for (const Method& method : FewRowsGemms(*FindTarget(gpu), plan, gemm, Candidates::kLikeliest)) {
    if (!method.Serves({{"m", rows}})) continue;
    for (const KernelLaunch& kernel : method.kernels) {
      kernels.push_back(
          absl::StrCat(Evaluate(kernel.blocks, {{"m", rows}}), " x ", VariantOf(kernel.source)));
    }
    break;
  }
  return kernels;
}

TEST(FewRowsGemmTest, TheLibraryKeepsWhatTheKernelsCannotReadOrGainFrom) {
  std::vector<GemmStep> gemms(4, Product(512, 512));
  gemms[0].b.buffer = 0;
  gemms[1].b.strides = {512, 1};
  gemms[2].a.offset = 4;
  gemms[3].a.strides[0] = 516;
  gemms.insert(gemms.end(), {Product(512, 511), Product(516, 512), Product(512, 512, DType::kF32)});
  for (const GemmStep& gemm : gemms) EXPECT_THAT(KernelsOf("h100", gemm, 1), IsEmpty());
  EXPECT_THAT(KernelsOf("h100", Product(512, 512), 33), IsEmpty());
  EXPECT_THAT(KernelsOf("t4", Product(512, 512), 9), IsEmpty());
  EXPECT_THAT(KernelsOf("t4", Product(512, 512), 8),
              ElementsAre("32 x FewRowsGemm<F16, 512, 8, 1>"));
}

// After the depth come the warps, and the pieces that each loads ahead. An H100 has 132
// multiprocessors.
TEST(FewRowsGemmTest, FewerOrDeeperBlocksGetMoreWarps) {
  const auto kernel = [](int64_t depth, int64_t blocks) {
    return KernelsOf("h100", Product(depth, 16 * blocks), 1).at(0);
  };
  EXPECT_EQ(kernel(4096, 263), "263 x FewRowsGemm<F16, 4096, 16, 4>");
  EXPECT_EQ(kernel(4088, 263), "263 x FewRowsGemm<F16, 4088, 8, 4>");
  EXPECT_EQ(kernel(4096, 264), "264 x FewRowsGemm<F16, 4096, 8, 4>");
  EXPECT_EQ(kernel(2048, 527), "527 x FewRowsGemm<F16, 2048, 8, 4>");
  EXPECT_EQ(kernel(2048, 528), "528 x FewRowsGemm<F16, 2048, 4, 4>");
  EXPECT_EQ(kernel(2056, 528), "528 x FewRowsGemm<F16, 2056, 8, 4>");
}

// After the depth come the tiles of rows, the warps, the stages and the splits.
TEST(FewRowsGemmTest, MoreRowsSplitTheDepthUntilEachMultiprocessorHasTwoBlocks) {
  EXPECT_THAT(KernelsOf("h100", Product(2048, 16384), 16),
              ElementsAre("256 x SharedRowsGemm<F16, 2048, 2, 4, 10, 1>"));
  EXPECT_THAT(KernelsOf("h100", Product(8192, 2048), 17),
              ElementsAre("256 x SharedRowsGemm<F16, 8192, 4, 4, 8, 8>", "136 x JoinDepths<8>"));
  EXPECT_THAT(KernelsOf("h100", Product(512, 512), 32),
              ElementsAre("16 x SharedRowsGemm<F16, 512, 4, 4, 8, 2>", "64 x JoinDepths<2>"));
  EXPECT_THAT(KernelsOf("l4", Product(8192, 64), 9),
              ElementsAre("16 x SharedRowsGemm<F16, 8192, 2, 4, 9, 16>", "3 x JoinDepths<16>"));
}

}  // namespace
}  // namespace gauntlet::cuda
