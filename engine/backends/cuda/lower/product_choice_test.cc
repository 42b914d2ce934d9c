// Which products get Gauntlet's own kernels, and how those are tiled. A wrong choice is only slow.

#include "engine/backends/cuda/lower/lower_step.h"
#include "engine/backends/cuda/lower/product_tiling.h"
#include "gmock/gmock.h"

namespace gauntlet::cuda {
namespace {

View Dense(BufferId buffer, const Shape& shape) {
  return {buffer, DType::kF16, 0, shape, ContiguousStrides(shape)};
}

Step Matmul(const Dim& rows, int64_t depth, int64_t columns) {
  return {GemmStep{.a = Dense(0, {rows, depth}),
                   .b = {1, DType::kF16, 0, {depth, columns}, {1, depth}},
                   .out = Dense(2, {rows, columns})}};
}

// Over 32 square images, whose size it keeps.
Step Convolution(int64_t size, int64_t channels, int64_t groups = 1, int64_t dilation = 1) {
  return {ConvStep{.x = Dense(0, {32, size, size, channels}),
                   .w = Dense(1, {channels, 3, 3, channels / groups}),
                   .out = Dense(2, {32, size, size, channels}),
                   .steps = {1, 1},
                   .dilations = {dilation, dilation},
                   .padding = {dilation, dilation},
                   .groups = groups,
                   .channels_last = true}};
}

std::string PathOf(std::string_view gpu, const Step& step, int64_t typical_rows = 0) {
  const Plan plan{.buffers = {{}, {.kind = Buffer::Kind::kWeight}, {}},
                  .hints = {{"m", typical_rows}}};
  return LowerStep(*FindTarget(gpu), plan, step, Candidates::kLikeliest)->back().path;
}

TEST(ProductChoiceTest, MatmulsThatAreShallowAndNotTiny) {
  EXPECT_EQ(PathOf("h100", Matmul(4096, 512, 512)), "wgmma-gemm");
  EXPECT_EQ(PathOf("h100", Matmul(32, 512, 4096)), "few-rows-gemm");
  EXPECT_EQ(PathOf("a100", Matmul(4096, 512, 512)), "cublaslt:f16");
  for (const Step& step : {Matmul(4096, 520, 512), Matmul(4096, 512, 516), Matmul(64, 256, 256)})
    EXPECT_EQ(PathOf("h100", step), "cublaslt:f16");
}

TEST(ProductChoiceTest, DynamicRowsGoByThePlansFirstCall) {
  EXPECT_EQ(PathOf("h100", Matmul(Dim::Symbol("m"), 512, 512), 8192), "wgmma-gemm");
  EXPECT_EQ(PathOf("h100", Matmul(Dim::Symbol("m"), 512, 512), 8191), "cublaslt:f16");
}

TEST(ProductChoiceTest, ConvolutionsByTheWidthOfTheirGroups) {
  EXPECT_EQ(PathOf("h100", Convolution(28, 192)), "wgmma-conv");
  EXPECT_EQ(PathOf("h100", Convolution(28, 192, 4)), "wgmma-conv");
  EXPECT_EQ(PathOf("h100", Convolution(28, 192, 8)), "narrow-conv");
  EXPECT_EQ(PathOf("h100", Convolution(28, 192, 192)), "depthwise-conv");
  EXPECT_EQ(PathOf("h100", Convolution(28, 192, 2)), "cudnn:channels-last");
  EXPECT_EQ(PathOf("a100", Convolution(28, 192)), "cudnn:channels-last");
  EXPECT_EQ(PathOf("a100", Convolution(28, 192, 4)), "narrow-conv");
}

TEST(ProductChoiceTest, TheLibraryKeepsWhatIsDeepAndSmallOrOutOfTheCopyEnginesReach) {
  EXPECT_EQ(PathOf("h100", Convolution(7, 1024)), "cudnn:channels-last");
  EXPECT_EQ(PathOf("h100", Convolution(14, 1024)), "wgmma-conv");
  EXPECT_EQ(PathOf("h100", Convolution(28, 64, 1, 127)), "wgmma-conv");
  EXPECT_EQ(PathOf("h100", Convolution(28, 64, 1, 128)), "cudnn:channels-last");
}

ProductTiling TilingOf(const Step& step) {
  return TilingsOf({*GeometryOf(std::get<ConvStep>(step.work))}, *FindTarget("h100"), {}).front();
}

TEST(ProductChoiceTest, FewColumnsShareTapsAndManyTakeTheLargestTile) {
  EXPECT_EQ(TilingOf(Convolution(56, 32)).shared_taps, 3);
  const ProductTiling wide = TilingOf(Convolution(56, 256));
  EXPECT_EQ(std::tuple(wide.rows, wide.columns, wide.shared_taps, wide.keeps_weights),
            std::tuple(128, 128, 1, false));
}

// If this changes, give suites/kernels/epilogue_test.cc sizes that reach such tilings again.
TEST(ProductChoiceTest, TheKernelsSuiteReachesKeptAndStreamedWeightsInTilesOfBothHeights) {
  const auto tiling = [](int64_t rows, int64_t depth, int64_t columns) {
    const ProductTiling chosen =
        TilingsOf({{.channels = depth, .columns = columns, .windows = rows}}, *FindTarget("h100"),
                  {})
            .front();
    return std::tuple(chosen.rows, chosen.columns, chosen.keeps_weights);
  };
  EXPECT_EQ(tiling(17001, 72, 88), std::tuple(64, 96, true));
  EXPECT_EQ(tiling(4201, 192, 504), std::tuple(128, 128, false));
}

}  // namespace
}  // namespace gauntlet::cuda
