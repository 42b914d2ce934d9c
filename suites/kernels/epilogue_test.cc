// Our own kernels for products, which run what follows them before they store. Hopper's takes only
// large results, so each case is just large enough, and shallow.

#include <cmath>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "engine/types/refs.h"
#include "suites/kernels/kernel_test.h"

namespace gauntlet {
namespace {

using absl::StrCat;
using absl::StrJoin;

class EpilogueTest : public KernelTest {
 protected:
  // Other GPUs run a library, which a small case tests as well.
  int64_t OnHopper(int64_t large) const { return architecture().warpgroup_mma ? large : 1; }

  void ExpectOnHopper(const Subject& subject, std::string_view path) const {
    if (architecture().warpgroup_mma) ExpectPath(subject, path);
  }

  // max(conv(x) + bias + residual, -3). Each shape has its channels second.
  Subject CheckConv(std::string_view attributes, const std::vector<int64_t>& x,
                    const std::vector<int64_t>& w, std::vector<int64_t> y,
                    const Tensor* image = nullptr) {
    std::vector<int64_t> last(y.size());
    for (size_t i = 1; i < y.size(); ++i)
      last[i] = static_cast<int64_t>(i + 1 == y.size() ? 1 : i + 1);
    std::ranges::rotate(y.begin() + 1, y.begin() + 2, y.end());
    Subject subject =
        Load(StrCat("g (float16[n,", StrJoin(std::span(x).subspan(1), ","), "] x, float16[n,",
                    StrJoin(std::span(y).subspan(1), ","), "] r) => (float16[] y) { c = Conv <",
                    attributes, "> (x, w, b)  t = Transpose <perm = [", StrJoin(last, ","),
                    "]> (c)  s = Add(t, r)  y = Max(s, floor) }"),
             {.initializers = {{"w", Integers(w, 1, DType::kF16)},
                               {"b", Integers({w[0]}, 9, DType::kF16)},
                               {"floor", Filled({}, -3, DType::kF16)}}});
    ExpectExact(subject, {image != nullptr ? *image : Integers(x, 2, DType::kF16),
                          Integers(y, 9, DType::kF16)});
    return subject;
  }

  // With `value` in the second pixel of one channel.
  Tensor ImageWith(float value, const std::vector<int64_t>& shape, int64_t channel) {
    std::vector<float> values = ToVector<float>(Integers(shape, 2));
    values[channel * shape[2] * shape[3] + 1] = value;
    return FromVector(DType::kF16, shape, values);
  }
};

// In the first, rows, columns and depth end within a tile, and some blocks have three tiles. The
// second has the largest tiles, and the last of a row is moved back over the one before.
TEST_F(EpilogueTest, AMatmulAddsItsBiasAndAResidual) {
  for (const auto& [rows, depth, columns] :
       {std::tuple(OnHopper(17'001), 72, 88), {OnHopper(4201), 192, 504}}) {
    Subject subject =
        Load(absl::Substitute(R"(g (float16[$0,$1] x, float16[$0,$2] r) => (float16[] y) {
        p = Gemm <transB = 1> (x, w, b)  q = Relu(p)  y = Sub(r, q) })",
                              rows, depth, columns),
             {.initializers = {{"w", Integers({columns, depth}, 1, DType::kF16)},
                               {"b", Integers({columns}, 9, DType::kF16)}}});
    ExpectExact(subject, {Integers({rows, depth}, 2, DType::kF16),
                          Integers({rows, columns}, 9, DType::kF16)});
    ExpectOnHopper(subject, "wgmma-gemm+epilogue");
  }
}

TEST_F(EpilogueTest, AMatmulThatWasPlannedForManyRowsTakesFewAndNone) {
  Subject subject = Load("g (float16[m,264] x) => (float16[] y) { p = MatMul(x, w)  y = Abs(p) }",
                         {.initializers = {{"w", Integers({264, 520}, 1, DType::kF16)}}});
  const std::vector many = {Filled({OnHopper(16'000), 264}, 0, DType::kF16)};
  ValueOrThrow(subject.context.Prepare(RefsOf(many)));
  for (const int64_t rows : {130, 129, 3, 0})
    ExpectExact(subject, {Integers({rows, 264}, 1, DType::kF16)});
  if (options().shapes == ShapeMode::kDynamic) ExpectOnHopper(subject, "wgmma-gemm+epilogue");
}

// The epilogue's loops are not the matrix's. Sums above 256 are rounded to bf16 before it sees
// them.
TEST_F(EpilogueTest, AMatmulOfASliceIsScaledByImageAndStoredTwice) {
  Subject subject = Load(R"(
    g (bfloat16[3,1400,40] x, bfloat16[3,1,1] scale) => (bfloat16[] y, float[] wide)
      <int64[1] from = {8}, int64[1] to = {32}, int64[1] axis = {2}> {
      part = Slice(x, from, to, axis)  p = MatMul(part, w)  y = Mul(p, scale)  wide = Cast <to = 1> (p) })",
                         {.initializers = {{"w", Integers({24, 128}, 9, DType::kBF16)}}});
  ExpectExact(subject, {Integers({3, 1400, 40}, 9, DType::kBF16),
                        FromVector(DType::kBF16, {3, 1, 1}, std::vector<float>{1, -2, 4})});
  ExpectOnHopper(subject, "wgmma-gemm+epilogue");
}

// A tile's windows wrap lines and images.
TEST_F(EpilogueTest, AConvolutionOverTwoAxes) {
  const Subject subject =
      CheckConv("strides = [2, 1], dilations = [1, 3], pads = [1, 2, 1, 2]",
                {OnHopper(9), 72, 21, 23}, {64, 72, 3, 3}, {OnHopper(9), 64, 11, 21});
  ExpectOnHopper(subject, "wgmma-conv+epilogue");
}

// Lines of 25 padded pixels end anywhere in a tile. There are few columns, so gathering is the
// cost.
TEST_F(EpilogueTest, TheTapsOfALineShareACopy) {
  const Subject subject =
      CheckConv("dilations = [1, 2], pads = [1, 1, 1, 1]", {OnHopper(70), 16, 18, 23},
                {24, 16, 2, 3}, {OnHopper(70), 24, 19, 21});
  ExpectOnHopper(subject, "wgmma-conv+epilogue");
}

TEST_F(EpilogueTest, AConvolutionOverOneAxis) {
  const Subject subject = CheckConv("strides = [3], dilations = [150], pads = [140, 140]",
                                    {OnHopper(3), 24, 4400}, {32, 24, 3}, {OnHopper(3), 32, 1460});
  ExpectOnHopper(subject, "wgmma-conv+epilogue");
}

TEST_F(EpilogueTest, AConvolutionOverThreeAxes) {
  const Subject subject =
      CheckConv("strides = [2, 1, 3], dilations = [1, 2, 1], pads = [0, 1, 2, 0, 1, 2]",
                {2, 8, 11, 14, 31}, {96, 8, 2, 2, 3}, {2, 96, 5, 14, 11});
  ExpectOnHopper(subject, "wgmma-conv+epilogue");
}

// The NaN is in the second group's first channel, which the first group's results must not get.
TEST_F(EpilogueTest, WideGroupsKeepTheirNansToThemselves) {
  const Tensor image = ImageWith(NAN, {2, 96, 30, 29}, 48);
  const Subject subject =
      CheckConv("group = 2", {2, 96, 30, 29}, {80, 48, 1, 2}, {2, 80, 30, 28}, &image);
  ExpectOnHopper(subject, "wgmma-conv+epilogue");
}

TEST_F(EpilogueTest, NarrowGroupsKeepTheirNansToThemselves) {
  const Tensor image = ImageWith(NAN, {2, 72, 9, 8}, 24);
  const Subject subject = CheckConv("group = 3, pads = [1, 1, 1, 1]", {2, 72, 9, 8}, {72, 24, 3, 3},
                                    {2, 72, 9, 8}, &image);
  if (on_gpu()) ExpectPath(subject, "narrow-conv+epilogue");
}

// The depth of 72 is padded to 96 with weights of 0. A pixel read for those would make NaN of it.
TEST_F(EpilogueTest, AnInfinityStaysOneInANarrowConvolution) {
  const Tensor image = ImageWith(INFINITY, {1, 16, 9, 8}, 0);
  const Subject subject = CheckConv("group = 2, pads = [1, 1, 1, 1]", {1, 16, 9, 8}, {48, 8, 3, 3},
                                    {1, 48, 9, 8}, &image);
  if (on_gpu()) ExpectPath(subject, "narrow-conv+epilogue");
}

// Its channels are padded to 4, and its columns make two parts.
TEST_F(EpilogueTest, AFirstLayer) {
  const Subject subject = CheckConv("strides = [2, 1], pads = [2, 1, 2, 1]", {2, 3, 19, 9},
                                    {96, 3, 5, 3}, {2, 96, 10, 9});
  if (on_gpu()) ExpectPath(subject, "narrow-conv+epilogue");
}

TEST_F(EpilogueTest, ADepthwiseConvolutionOverThreeAxes) {
  const Subject subject = CheckConv("group = 12, strides = [2, 1, 1], pads = [1, 0, 1, 1, 0, 1]",
                                    {2, 12, 5, 4, 10}, {12, 1, 3, 2, 3}, {2, 12, 3, 3, 10});
  if (on_gpu()) ExpectPath(subject, "depthwise-conv+epilogue");
}

// Two strips of 6 cover 11 pixels. The twelfth must not be read from past the residual's end.
TEST_F(EpilogueTest, ADepthwiseStripThatOverhangsTheImage) {
  const Subject subject =
      CheckConv("group = 32, pads = [1, 1, 1, 1]", {1, 32, 3, 11}, {32, 1, 3, 3}, {1, 32, 3, 11});
  if (on_gpu()) ExpectPath(subject, "depthwise-conv+epilogue");
}

}  // namespace
}  // namespace gauntlet
