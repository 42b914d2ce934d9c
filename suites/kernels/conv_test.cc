// What cuDNN is told, and the convolutions that do not use it. Sizes, strides, dilations and
// padding differ by axis, so that swapping any two changes the result.

#include "absl/strings/str_join.h"
#include "suites/kernels/kernel_test.h"

namespace gauntlet {
namespace {

class ConvTest : public KernelTest {
 protected:
  // `x` has a batch of 2 before these sizes.
  void Check(std::string_view node, std::vector<int64_t> x, const std::vector<int64_t>& w,
             std::string_view with_channels_last = "cudnn:channels-last") {
    const std::string text =
        absl::StrCat("g (T[n,", absl::StrJoin(x, ","), "] x) => (T[] y) { y = ", node, "(x, w) }");
    x.insert(x.begin(), 2);
    for (const auto& [dtype, layout] : {std::pair(DType::kF32, Layout::kChannelsFirst),
                                        {DType::kF16, Layout::kChannelsLast},
                                        {DType::kBF16, Layout::kChannelsFirst}}) {
      SCOPED_TRACE(DTypeName(dtype));
      Options laid_out = options();
      laid_out.layout = layout;
      Subject subject =
          Load(Typed(dtype, text), {.initializers = {{"w", Integers(w, 1, dtype)}}}, laid_out);
      ExpectExact(subject, {Integers(x, 2, dtype)});
      if (IsNative(dtype))
        ExpectPath(subject, layout == Layout::kChannelsLast ? with_channels_last : "cudnn:nchw");
    }
  }
};

TEST_F(ConvTest, OneAxis) {
  Check("Conv <strides = [3], dilations = [2], pads = [2, 2]>", {8, 29}, {16, 8, 3});
}

TEST_F(ConvTest, TwoAxesInGroups) {
  Check("Conv <group = 2, strides = [2, 1], dilations = [1, 3], pads = [1, 2, 1, 2]>", {16, 13, 11},
        {24, 8, 3, 2}, "narrow-conv");
}

// A piece of the depth has 1, 2 or 4 channels, and a thread ends with 2, 4 or 8 columns.
TEST_F(ConvTest, GroupsOfEachWidth) {
  Check("Conv <group = 2, pads = [1, 0, 1, 0]>", {6, 9, 10}, {32, 3, 3, 2}, "narrow-conv");
  Check("Conv <group = 3, strides = [2]>", {18, 150}, {18, 6, 7}, "narrow-conv");
  Check("Conv <group = 2, dilations = [2, 1, 1], pads = [1, 0, 1, 1, 0, 1]>", {8, 5, 4, 6},
        {64, 4, 2, 2, 3}, "narrow-conv");
}

TEST_F(ConvTest, GroupsWithAnOddNumberOfFilters) {
  Check("Conv <group = 2, strides = [2, 1], dilations = [1, 3], pads = [1, 2, 1, 2]>", {16, 13, 11},
        {6, 8, 3, 2});
}

TEST_F(ConvTest, ChannelsThatAreNoWholeVectors) {
  Check("Conv <pads = [1, 0, 1, 0]>", {13, 6, 5}, {21, 13, 3, 2});
}

// Where the output's size stays the same, only the values can tell a stride from a dilation.
TEST_F(ConvTest, StridesAndDilationsThatGiveTheSameSize) {
  Check("Conv <strides = [2, 1], dilations = [1, 2]>", {8, 5, 5}, {8, 8, 2, 2});
  Check("Conv <strides = [2, 1], dilations = [1, 2]>", {8, 5, 5}, {8, 8, 3, 3});
}

TEST_F(ConvTest, ThreeAxes) {
  Check("Conv <strides = [1, 2, 1], pads = [0, 1, 1, 0, 1, 1]>", {8, 5, 7, 6}, {8, 8, 2, 3, 2});
}

TEST_F(ConvTest, Transposed) {
  Check("ConvTranspose <group = 2, strides = [2, 3], pads = [1, 0, 1, 0]>", {16, 5, 4},
        {16, 8, 3, 2});
}

// The padding crops the interleaved phases, and the last row is beyond them all.
TEST_F(ConvTest, TransposedWithWholePhasesIsOrdinary) {
  Check("ConvTranspose <group = 2, strides = [2, 3], pads = [1, 2, 0, 1], output_padding = [1, 0]>",
        {16, 5, 4}, {16, 3, 4, 9}, "narrow-conv");
  Check("ConvTranspose <strides = [4]>", {16, 7}, {16, 6, 4}, "cublaslt:f16");
  Check("ConvTranspose <group = 6, strides = [2, 2], pads = [1, 1, 1, 1]>", {6, 5, 4}, {6, 1, 4, 4},
        "depthwise-conv");
}

// The second block's 36 filters start within a vector.
TEST_F(ConvTest, DepthwiseInPartsThatAreNoWholeVectors) {
  Check("Conv <group = 72>", {72, 9}, {72, 1, 3}, "depthwise-conv");
}

// That takes 24 blocks for each multiprocessor, which only a small GPU interprets quickly.
TEST_F(ConvTest, ABlockOfNarrowGroupsGoesOnToFurtherRows) {
  const int64_t length = gpu() == "t4" ? 530 : 9;
  Check("Conv <group = 128>", {256, length}, {256, 2, 2}, "narrow-conv");
}

TEST_F(ConvTest, DepthwiseStripsOfADilatedFilter) {
  Check("Conv <group = 8, dilations = [2, 3], pads = [2, 3, 2, 3]>", {8, 5, 40}, {8, 1, 3, 3},
        "depthwise-conv");
}

TEST_F(ConvTest, DepthwiseWithALargeFilter) {
  Check("Conv <group = 8, pads = [5, 6, 5, 6]>", {8, 4, 9}, {8, 1, 11, 13}, "depthwise-conv");
}

// 68 channels make a ragged second part, and the strips do not fill their last block.
TEST_F(ConvTest, Depthwise) {
  Check("Conv <group = 68, pads = [2, 3, 2, 3]>", {68, 6, 11}, {68, 1, 5, 7}, "depthwise-conv");
}

TEST_F(ConvTest, DepthwiseWithStridesAndDilations) {
  Check("Conv <group = 6, strides = [3, 2], dilations = [2, 5], pads = [1, 4, 1, 4]>", {6, 9, 23},
        {6, 1, 2, 3}, "depthwise-conv");
}

TEST_F(ConvTest, DepthwiseAlongOneAxis) {
  Check("Conv <group = 5, pads = [15, 15]>", {5, 21}, {5, 1, 31}, "depthwise-conv");
}

TEST_F(ConvTest, AFewFiltersForEachChannelAreDepthwise) {
  Check("Conv <group = 8>", {8, 5, 5}, {16, 1, 3, 3}, "depthwise-conv");
  Check("Conv <group = 2>", {2, 5, 5}, {12, 1, 3, 3}, "narrow-conv");
}

// The last row and the last two columns are in no patch.
TEST_F(ConvTest, PatchesAreAMatmul) {
  Check("Conv <strides = [2, 4]>", {3, 7, 14}, {8, 3, 2, 4}, "cublaslt:f16");
}

TEST_F(ConvTest, PatchesThatOverlapOrArePaddedOrDilatedAreNot) {
  Check("Conv <strides = [2, 1]>", {8, 6, 6}, {8, 8, 2, 2});
  Check("Conv <strides = [2, 2], pads = [0, 1, 0, 1]>", {8, 6, 5}, {8, 8, 2, 2});
  Check("Conv <strides = [2, 2], pads = [0, 0, 0, 1]>", {8, 6, 5}, {8, 8, 2, 2});
  Check("Conv <strides = [2, 2], dilations = [1, 2]>", {8, 6, 6}, {8, 8, 2, 2});
}

TEST_F(ConvTest, AFilterOfSizeOneTakesInItsBiasAndRelu) {
  Subject subject =
      Load("g (float16[n,16,5,3] x) => (float16[] y) { c = Conv(x, w, b)  y = Relu(c) }",
           {.initializers = {{"w", Integers({24, 16, 1, 1}, 2, DType::kF16)},
                             {"b", Integers({24}, 9, DType::kF16)}}});
  ExpectExact(subject, {Integers({2, 16, 5, 3}, 2, DType::kF16)});
  if (on_gpu()) ExpectPath(subject, "cublaslt:f16+bias+relu");
}

// TF32 keeps 11 bits of each operand, so 2049 tells it from f32.
TEST_F(ConvTest, F32IsNotRoundedToTf32) {
  Subject subject = Load("g (float[n,64,16,16] x) => (float[] y) { y = Conv(x, w) }",
                         {.initializers = {{"w", Integers({64, 64, 3, 3}, 1)}}});
  ExpectExact(subject, {Filled({4, 64, 16, 16}, 2049)});
  if (on_gpu()) ExpectPath(subject, "cudnn:");
}

}  // namespace
}  // namespace gauntlet
