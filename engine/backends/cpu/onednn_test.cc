// The paths through oneDNN. They run twice: the second time as on a processor with only AVX2.

#include <cmath>
#include <random>

#include "absl/strings/str_format.h"
#include "engine/backends/cpu/cpu_test_util.h"
#include "engine/base/elements.h"

namespace gauntlet::cpu {
namespace {

using Sizes = std::vector<int64_t>;

const Options kStatic = {.shapes = ShapeMode::kStatic};
const Options kDynamic = {.shapes = ShapeMode::kDynamic};

// From the top `spread` values of the type.
Tensor Bytes(DType dtype, const Sizes& shape, int spread = 256) {
  std::mt19937 random(shape.back());
  std::vector<int64_t> values(ElementCount(shape));
  for (int64_t& value : values)
    value = (dtype == DType::kU8 ? 255 : 127) - static_cast<int64_t>(random() % spread);
  return FromVector(dtype, shape, values);
}

const char* NameOf(DType byte) { return byte == DType::kU8 ? "uint8" : "int8"; }

TEST(Panels, TakeAnyRowsWithBiasAndRelu) {
  for (const int transposed : {0, 1}) {
    const TextModelOptions weights = {
        .initializers = {{"w", transposed == 1 ? Random({150, 37}) : Random({37, 150})},
                         {"b", Random({150})}}};
    const std::string text = absl::StrFormat(
        "g (float[n,37] x) => (float[] y) { t = Gemm<transB = %d>(x, w, b)  y = Relu(t) }",
        transposed);
    for (const int64_t rows : {1, 64, 64 + 16 + 3, 700}) {
      Tensor x = Random({rows, 37});
      if (rows > 1) x.mutable_values<float>()[40] = NAN;
      ExpectRight(text, {x}, "onednn:matmul:f32", weights, transposed == 1 ? kStatic : kDynamic);
    }
  }
}

TEST(Panels, ReadRowsThatLieApart) {
  ExpectRight(
      R"(g (float[70,50] x) => (float[] y) <int64[1] a = {7}, int64[1] b = {40}, int64[1] c = {1}> {
      s = Slice(x, a, b, c)  y = MatMul(s, w) })",
      {Random({70, 50})}, "onednn:matmul:f32", {.initializers = {{"w", Random({33, 1100})}}});
}

TEST(Panels, ArePackedOnceForAllSizesAndPlans) {
  const Tensor w = Random({256, 512});
  const auto program = ProgramFromText("g (float[n,256] x) => (float[] y) { y = MatMul(x, w) }",
                                       {.initializers = {{"w", w}}})
                           .value();
  const CompiledModel model = Compile(program, 2);
  Context context = model.NewContext();
  for (const int64_t rows : {1, 2, 3, 20}) ASSERT_TRUE(context.Run({{Random({rows, 256})}}).ok());
  EXPECT_GT(model.counters().compiles, 1);
  EXPECT_EQ(model.counters().memory_bytes / w.bytes(), 1);
}

// Large codes saturate a processor's sums of pairs, and their total has more bits than an f32.
TEST(Panels, MultiplyBytesExactly) {
  for (const DType a : {DType::kU8, DType::kI8}) {
    for (const DType b : {DType::kU8, DType::kI8}) {
      const int spread = a == b ? 9 : 256;
      const Tensor x = Bytes(a, {81, 1201}, spread);
      const Tensor w = Bytes(b, {1201, 140}, spread);
      const Tensor zeros = Bytes(b, {140});
      ExpectRight(
          absl::StrFormat("g (%s[n,1201] x) => (int32[] y) { y = MatMulInteger(x, w) }", NameOf(a)),
          {x}, "onednn:matmul:i8", {.initializers = {{"w", w}}}, kDynamic);
      ExpectRight(absl::StrFormat("g (%s[81,1201] x, %s[1201,140] w) => (int32[] y) <%s z = {3}> "
                                  "{ y = MatMulInteger(x, w, z, zeros) }",
                                  NameOf(a), NameOf(b), NameOf(a)),
                  {x, w}, "onednn:matmul:i8", {.initializers = {{"zeros", zeros}}});
    }
  }
}

struct Window {
  Sizes x, w;
  const char* attributes;
};

const Window kDense[] = {
    {{2, 19, 21, 17}, {70, 19, 3, 3}, "pads = [1,1,1,1]"},
    {{1, 3, 30, 31}, {20, 3, 5, 3}, "pads = [2,1,0,3], strides = [2,3]"},
    {{2, 8, 13, 12}, {9, 8, 3, 2}, "pads = [4,2,4,2], dilations = [2,3], strides = [1,2]"},
    {{3, 5, 90}, {7, 5, 4}, "pads = [3,3]"},
    {{2, 4, 5, 6, 7}, {6, 4, 3, 2, 3}, "pads = [1,0,1,1,0,1], strides = [2,1,1]"},
    {{2, 24, 9, 9}, {140, 24, 1, 1}, "strides = [2,2]"},
};

// Every size but the channels is open.
std::string TypeOf(const char* element, const Sizes& x) {
  return absl::StrFormat("%s[n,%d%s]", element, x[1],
                         std::string(",a,b,c").substr(0, 2 * (x.size() - 2)));
}

void ExpectConv(const char* op, const Window& conv, const char* path, const Options& options) {
  ExpectRight(absl::StrFormat("g (%s x) => (float[] y) { y = %s<%s>(x, w) }",
                              TypeOf("float", conv.x), op, conv.attributes),
              {Random(conv.x)}, path, {.initializers = {{"w", Random(conv.w)}}}, options);
}

TEST(Conv, IsDirectAtFixedSizesAndByPatchesAtOpenOnes) {
  for (const Window& conv : kDense) {
    ExpectConv("Conv", conv, "onednn:conv", kStatic);
    ExpectConv("Conv", conv, "onednn:patches:f32", kDynamic);
  }
  ExpectConv("Conv", kDense[0], "onednn:conv", {.layout = Layout::kChannelsFirst});
}

TEST(Conv, SharesLargeWorkAmongThreads) {
  ExpectConv("Conv", {{1, 96, 14, 14}, {64, 96, 3, 3}, "pads = [1,1,1,1]"}, "onednn:conv", kStatic);
}

TEST(Conv, TakesGroupsAndIsTransposed) {
  for (const Layout layout : {Layout::kAuto, Layout::kChannelsFirst}) {
    for (const Window& conv :
         std::vector<Window>{{{2, 20, 15, 14}, {20, 1, 3, 3}, "group = 20, pads = [1,1,1,1]"},
                             {{2, 12, 15, 14}, {18, 4, 3, 2}, "group = 3, strides = [2,1]"}}) {
      ExpectConv("Conv", conv, "onednn:conv", {.layout = layout});
    }
    for (const Window& conv : std::vector<Window>{
             {{2, 6, 7, 8},
              {6, 10, 4, 3},
              "strides = [2,2], pads = [1,1,1,1], output_padding = [0,1]"},
             {{1, 6, 7, 8},
              {6, 5, 2, 3},
              "group = 2, strides = [3,2], dilations = [1,2], output_padding = [2,1]"},
             {{2, 5, 20}, {5, 3, 8}, "strides = [4], pads = [2,2]"}}) {
      ExpectConv("ConvTranspose", conv, "onednn:transposed-conv", {.layout = layout});
    }
  }
}

TEST(Conv, IsDepthwiseInItsOwnLoopWhereDilatedOrDynamic) {
  const Window image = {{2, 43, 15, 14},
                        {43, 1, 3, 2},
                        "group = 43, pads = [3,2,3,2], dilations = [3,2], strides = [1,2]"};
  ExpectConv("Conv", image, "depthwise-conv", kStatic);
  ExpectConv("Conv", {{2, 9, 900}, {9, 1, 3}, "group = 9, pads = [64,64], dilations = [64]"},
             "depthwise-conv", kStatic);
  ExpectConv("Conv", {{2, 9, 4, 5, 6}, {9, 1, 3, 2, 3}, "group = 9, pads = [1,0,1,1,0,1]"},
             "depthwise-conv", kStatic);
  ExpectConv("Conv", {image.x, image.w, "group = 43"}, "depthwise-conv", kDynamic);
}

TEST(Conv, TakesFiltersThatChange) {
  for (const Options& options : {kStatic, kDynamic}) {
    ExpectRight("g (float[n,5,9,9] x, float[7,5,3,3] w) => (float[] y) { y = Conv(x, w) }",
                {Random({2, 5, 9, 9}), Random({7, 5, 3, 3})}, "onednn:", {}, options);
  }
}

void ExpectIntegerConv(const Window& conv, DType x, DType w, int zero, const char* path,
                       int spread = 256, const Options& options = {}) {
  const Tensor zeros = zero == 0 ? ZerosOrThrow(w, {}) : Bytes(w, {conv.w[0]});
  ExpectRight(absl::StrFormat(
                  "g (%s x) => (int32[] y) <%s z = {%d}> { y = ConvInteger<%s>(x, w, z, zeros) }",
                  TypeOf(NameOf(x), conv.x), NameOf(x), zero, conv.attributes),
              {Bytes(x, conv.x, spread)}, path,
              {.initializers = {{"w", Bytes(w, conv.w, spread)}, {"zeros", zeros}}}, options);
}

TEST(IntegerConv, PadsWithTheZeroPoint) {
  for (const Window& conv : kDense) {
    ExpectIntegerConv(conv, DType::kU8, DType::kI8, 0, "onednn:patches:i8");
    ExpectIntegerConv(conv, DType::kI8, DType::kU8, -5, "onednn:patches:i8", 256, kDynamic);
  }
  ExpectIntegerConv(kDense[0], DType::kU8, DType::kU8, 77, "onednn:patches:i8");
  ExpectIntegerConv(kDense[0], DType::kI8, DType::kI8, -128, "onednn:patches:i8");
  ExpectIntegerConv(kDense[1], DType::kU8, DType::kI8, 9, "fused", 256,
                    {.layout = Layout::kChannelsFirst});
}

TEST(IntegerConv, SumsPastWhatAFloatHolds) {
  ExpectIntegerConv({{1, 130, 5, 5}, {9, 130, 3, 3}, "pads = [1,1,1,1]"}, DType::kU8, DType::kI8, 0,
                    "onednn:patches:i8", 9);
  ExpectIntegerConv({{1, 1200, 3, 3}, {9, 1200, 1, 1}, "group = 1"}, DType::kU8, DType::kI8, 0,
                    "onednn:patches:i8", 9);
}

TEST(IntegerConv, OfGroupsIsInFloatsOnlyWhereThatIsExact) {
  ExpectIntegerConv({{2, 20, 9, 9}, {20, 1, 3, 3}, "group = 20, pads = [1,1,1,1]"}, DType::kU8,
                    DType::kI8, 77, "onednn:conv");
  ExpectIntegerConv({{1, 260, 4, 4}, {4, 130, 3, 3}, "group = 2"}, DType::kU8, DType::kU8, 0,
                    "gemm:f64", 9);
}

TEST(IntegerConv, TakesDequantizedOperands) {
  const TextModelOptions weights = {
      .initializers = {{"codes", Bytes(DType::kI8, {6, 6, 3, 3})}, {"scales", Random({6})}}};
  const auto text = [](int axis) {
    return absl::StrFormat(
        R"(g (uint8[2,6,9,9] q) => (float[] y) <float s = {0.02}, uint8 z = {100}> {
        x = DequantizeLinear(q, s, z)  w = DequantizeLinear<axis = %d>(codes, scales)
        y = Conv<pads = [1,1,1,1]>(x, w, scales) })",
        axis);
  };
  const Tensor q = Bytes(DType::kU8, {2, 6, 9, 9});
  ExpectRight(text(0), {q}, "onednn:patches:i8", weights);
  // A scale for each input channel cannot come after the sum.
  ExpectRight(text(1), {q}, "onednn:conv", weights);
}

}  // namespace
}  // namespace gauntlet::cpu
