#include <cmath>
#include <random>

#include "absl/strings/str_format.h"
#include "engine/api/model.h"
#include "engine/base/elements.h"
#include "engine/eval/evaluator.h"
#include "engine/quant/auto/recipe_search.h"
#include "engine/quant/encode.h"
#include "engine/testing/onnx_text.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatEq;
using ::testing::HasSubstr;

Quantizer Parsed(std::string_view text) { return ValueOrThrow(Quantizer::Parse(text)); }

// From few enough choices that equal ones come up.
std::string RandomQuantizerText(std::mt19937& random) {
  switch (random() % 3) {
    case 0:
      return random() % 2 == 0 ? "nvfp4"
                               : absl::StrFormat("nvfp4+sign_mask:%d+rht", 0xD7E7 + random() % 3);
    case 1:
      return absl::StrFormat("fp8-%s+amax_epsilon:%de%d+pow2:%d",
                             random() % 2 == 0 ? "block" : "tensor", random() % 2,
                             random() % 2 * 20, random() % 2);
    default:
      return OptionAxes()[3].values[random() % 10];
  }
}

TEST(QuantizerTest, TextHashAndEqualityAgree) {
  std::mt19937 random(5);  // NOLINT(cert-msc*)
  for (int i = 0; i < 500; ++i) {
    const Quantizer a = Parsed(RandomQuantizerText(random));
    const Quantizer b = Parsed(RandomQuantizerText(random));
    EXPECT_EQ(Parsed(a.ToString()), a) << a.ToString();
    EXPECT_EQ(a == b, a.ToString() == b.ToString());
    EXPECT_EQ(a == b, a.Hash() == b.Hash());
  }
  EXPECT_EQ(Parsed("NVFP4+rht").ToString(), "nvfp4+rht+sign_mask:0xD7E8");
}

TEST(QuantizerTest, BadTextIsNamed) {
  EXPECT_THAT(Quantizer::Parse("fp8-row+rht").status().message(), HasSubstr("no field 'rht'"));
  EXPECT_THAT(Quantizer::Parse("nvfp4+sign_mask:1").status().message(), HasSubstr("needs rht"));
  EXPECT_THAT(Quantizer::Parse("nvfp4+rht+sign_mask:0x10000").status().message(),
              HasSubstr("16 bits"));
  EXPECT_THAT(Quantizer::Parse("int3").status().message(), HasSubstr("no quantizer 'int3'"));
}

TEST(WeightOnlyTest, TheCpuHoldsLittleMoreThanTheCodes) {
  // Its rows are a whole number of no scheme's groups.
  const Tensor w = FromVector(DType::kF32, {512, 1000}, std::vector<float>(512'000, 3));
  const Tensor x = FromVector(DType::kF32, {16, 1000}, std::vector<float>(16'000, 1));
  const std::string bytes = ValueOrThrow(
      ModelBytesFromText("g (float[n,1000] x) => (float[n,512] y) { y = Gemm<transB=1>(x, w) }",
                         {.initializers = {{"w", w}}}));
  const Model model = ValueOrThrow(Model::Parse(bytes, "layer"));
  for (const auto& [scheme, share] : {std::pair("int8-weight", 0.35), {"int4-weight", 0.2}}) {
    Options options{.gpu = "cpu"};
    options.quant.quantizer = Parsed(scheme);
    const CompiledModel compiled = ValueOrThrow(model.Compile(options));
    ASSERT_TRUE(compiled.NewContext().Run({{x}}).ok());
    EXPECT_LT(compiled.counters().memory_bytes, share * w.bytes()) << scheme;
  }
}

TEST(QuantizerTest, OnlyAQuantizerNotSeenBeforeCausesACompile) {
  const Tensor x = FromVector(DType::kF32, {1, 16}, std::vector<float>(16, 1));
  const std::string bytes = ValueOrThrow(
      ModelBytesFromText("g (float[1,16] x) => (float[1,1] y) { y = Gemm<transB=1>(x, w) }",
                         {.initializers = {{"w", x}}}));
  const Model model = ValueOrThrow(Model::Parse(bytes, "layer"));
  std::map<std::string, CompiledModel> seen;
  std::mt19937 random(6);  // NOLINT(cert-msc*)
  for (int i = 0; i < 40; ++i) {
    Options options;
    options.gpu = "cpu";
    options.quant.quantizer = Parsed(RandomQuantizerText(random));
    const CompiledModel compiled = ValueOrThrow(model.Compile(options));
    const bool is_new = seen.emplace(options.quant.quantizer.ToString(), compiled).second;
    EXPECT_EQ(compiled.counters().compiles, is_new ? 0 : 1);
    ASSERT_TRUE(compiled.NewContext().Run({&x, 1}).ok());
    EXPECT_EQ(compiled.counters().compiles, 1);
  }
}

struct Encoding {
  std::vector<float> codes, scales;
};

Encoding EncodeRow(std::string_view quantizer, const std::vector<float>& row) {
  ShapeEnv env;
  Builder b(env);
  const Encoded encoded = Encode(
      b, Parsed(quantizer), b.Constant(FromVector(DType::kF32, {1, std::ssize(row)}, row)), false);
  const std::vector<Tensor> outputs =
      ValueOrThrow(EvaluateGraph(std::move(b).Finish({encoded.codes, encoded.scales})));
  std::vector<float> codes = ToVector<float>(outputs[0]);
  codes.resize(row.size());
  return {codes, ToVector<float>(outputs[1])};
}

TEST(EncodeTest, EachSchemeGivesTheCodesOfItsFormula) {
  const auto expect = [](std::string_view quantizer, const std::vector<float>& row,
                         const std::vector<float>& codes, float scale) {
    const Encoding encoding = EncodeRow(quantizer, row);
    EXPECT_EQ(encoding.codes, codes) << quantizer;
    EXPECT_THAT(encoding.scales, ElementsAre(FloatEq(scale))) << quantizer;
  };
  expect("int8-dynamic", {255, -255, 5, 7}, {127, -128, 2, 4}, 2);
  // The padding up to a group of 128 is no zero: the range is 10 to 40.
  expect("int4-weight", {10, 40, 15, 17}, {0, 15, 2, 4}, 2);
  expect("fp8-row", {896, 34, -38}, {448, 16, -20}, 2);
  expect("fp8-tensor", {7, 1}, {448, 64}, 1.0F / 64);
  expect("fp8-tensor+amax_epsilon:14", {7, 1}, {224, 32}, 1.0F / 32);
  expect("fp8-block", {5, 1}, {320, 64}, 1.0F / 64);
  expect("mxfp8", {449, 4}, {224, 2}, 2);
  expect("nvfp4", {12, 5, -1, 0.4F}, {6, 2, -0.5F, 0}, 448);
}

TEST(EncodeTest, TheRotationSpreadsAnOutlierWithItsSign) {
  std::vector<float> row(16);
  row[3] = 8;
  const std::vector<float> codes = EncodeRow("nvfp4+rht+sign_mask:0x0008", row).codes;
  for (unsigned j = 0; j < 16; ++j)
    EXPECT_EQ(codes[j], std::popcount(j & 3U) % 2 == 0 ? -6 : 6) << j;
}

TEST(EncodeTest, ScalesAreTiledAsTheLibraryReadsThem) {
  constexpr int64_t kRows = 130;
  constexpr int64_t kBlocks = 6;
  std::vector<int64_t> scales(kRows * kBlocks);
  for (int64_t i = 0; i < std::ssize(scales); ++i) scales[i] = 1 + i % 251;
  ShapeEnv env;
  Builder b(env);
  const Value tiled = TileScales(b, b.Constant(FromVector(DType::kU8, {kRows, kBlocks}, scales)));
  const std::vector<int64_t> bytes =
      ToVector<int64_t>(ValueOrThrow(EvaluateGraph(std::move(b).Finish({tiled}))).front());
  for (int64_t r = 0; r < kRows; ++r) {
    for (int64_t c = 0; c < kBlocks; ++c) {
      ASSERT_EQ(bytes.at((r / 128 * 2 + c / 4) * 512 + r % 32 * 16 + r % 128 / 32 * 4 + c % 4),
                scales[r * kBlocks + c]);
    }
  }
}

TEST(RecipeSearchTest, SpendsTheBudgetWhereItBuysMost) {
  // The first layer gains much, the second little, and the third nothing.
  const std::vector<LayerTrials> layers = {{{10, 0}, {5, 0.03}, {4, 0.2}},
                                           {{10, 0}, {9, 0.03}, {9.5, 0.2}},
                                           {{10, 0}, {11, 0.001}, {9.9, 0.001}}};
  const auto search = [&](double budget) {
    return ValueOrThrow(SearchRecipe(layers, budget,
                                     [&](const Selection& selection) {
                                       return 2 * std::hypot(layers[0][selection[0]].error,
                                                             layers[1][selection[1]].error);
                                     }))
        .selection;
  };
  EXPECT_THAT(search(1), ElementsAre(2, 1, 0));
  EXPECT_THAT(search(0.1), ElementsAre(1, 1, 0));
  EXPECT_THAT(search(0.07), ElementsAre(1, 0, 0));
  EXPECT_THAT(search(0.01), ElementsAre(0, 0, 0));
}

TEST(RecipeSearchTest, UsesMostOfTheBudgetWhenLayersErrorsMislead) {
  std::vector<LayerTrials> layers;
  for (int i = 0; i < 40; ++i) layers.push_back({{10, 0}, {5, 0.001 * std::pow(1.1, i)}});
  // In truth each layer costs the same.
  const auto count = [](const Selection& selection) {
    return static_cast<double>(std::ranges::count(selection, 1));
  };
  const SearchResult result = ValueOrThrow(SearchRecipe(layers, 25, count));
  EXPECT_THAT(count(result.selection), testing::AllOf(testing::Ge(22), testing::Le(25)));
}

}  // namespace
}  // namespace gauntlet
