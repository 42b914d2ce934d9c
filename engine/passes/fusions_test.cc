// Norms, GELU, and what moves into linear layers.

#include <numbers>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "engine/ir/text.h"
#include "engine/passes/pass_test_util.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

std::string With(std::string_view text, std::string_view from, std::string_view to) {
  EXPECT_NE(text.find(from), std::string::npos) << from;
  return absl::StrReplaceAll(text, {{from, to}});
}

constexpr char kLayerNorm[] = R"(
  %x = input f32[4,4]
  %sum = reduce(%x) fn=add axes=[1]
  %mean = div(%sum, 4)
  %d = sub(%x, %mean)
  %squares = pow(%d, 2)
  %total = reduce(%squares) fn=add axes=[1]
  %variance = div(%total, 4)
  %padded = add(%variance, 0.125)
  %deviation = sqrt(%padded)
  %y = div(%d, %deviation)
  return %y)";

TEST(FuseNorms, FindsLayerNorm) {
  EXPECT_EQ(After(FuseNorms, kLayerNorm), "norm(in0)");
  const Node norm = FindNode(GraphAfter(FuseNorms, kLayerNorm), Op::kNorm);
  EXPECT_TRUE(norm.attributes.centered);
  EXPECT_EQ(norm.attributes.scalar, 0.125);
}

TEST(FuseNorms, FindsRmsNormInF32OverASymbolicSize) {
  EXPECT_EQ(After(FuseNorms, R"(
    symbol n = 5
    %h = input f16[2,n]
    %x = cast(%h) f32[2,n]
    %squares = mul(%x, %x)
    %total = reduce(%squares) fn=add axes=[1]
    %size = sizes i64[] dims=[n]
    %count = cast(%size) f32[]
    %mean = div(%total, %count)
    %padded = add(0.001, %mean)
    %inverse = pow(%padded, -0.5)
    %y = mul(%inverse, %x)
    return %y)"),
            "norm(cast(in0))");
}

TEST(FuseNorms, IsNotFooled) {
  EXPECT_TRUE(IsLeftAlone(FuseNorms, With(kLayerNorm, "div(%total, 4)", "div(%total, 3)")));
  EXPECT_TRUE(IsLeftAlone(FuseNorms, With(kLayerNorm, "axes=[1]", "axes=[0]")));
  EXPECT_TRUE(
      IsLeftAlone(FuseNorms, With(kLayerNorm, "div(%d, %deviation)", "div(%x, %deviation)")));
  // With the mean of another axis, only the RMS part is a norm.
  EXPECT_EQ(After(FuseNorms,
                  With(kLayerNorm, "reduce(%x) fn=add axes=[1]", "reduce(%x) fn=add axes=[0]")),
            "norm(sub(in0, div(reduce(in0), 4)))");
}

TEST(FuseNorms, FindsSoftmax) {
  constexpr char kSoftmax[] = R"(
    %x = input f32[3,3]
    %peak = reduce(%x) fn=max axes=[0]
    %shifted = sub(%x, %peak)
    %e = exp(%shifted)
    %sum = reduce(%e) fn=add axes=[0]
    %y = div(%e, %sum)
    return %y)";
  EXPECT_EQ(After(FuseNorms, kSoftmax), "softmax(in0)");
  EXPECT_TRUE(IsLeftAlone(FuseNorms, With(kSoftmax, "fn=max axes=[0]", "fn=max axes=[1]")));
}

constexpr char kErfGate[] =
    "%x = input f32[9]\n%u = div(%x, 1.4142135)\n%e = erf(%u)\n%gate = add(%e, 1)\n";

TEST(FuseGelu, FindsTheProductInAnyOrder) {
  for (const char* product :
       {"%p = mul(%x, %gate)\n%y = mul(%p, 0.5)", "%p = mul(0.5, %gate)\n%y = mul(%x, %p)",
        "%p = div(%x, 2)\n%y = mul(%gate, %p)"}) {
    EXPECT_EQ(After(FuseGelu, std::string(kErfGate) + product + "\nreturn %y"), "gelu(in0)")
        << product;
  }
}

TEST(FuseGelu, AllowsConstantsOnlyTheRoundingOfTheirType) {
  constexpr char kFactored[] = R"(
    %x = input bf16[9]
    %square = mul(%x, %x)
    %small = mul(%square, 0.044677734375)
    %bracket = add(1, %small)
    %scaled = mul(%x, 0.796875)
    %u = mul(%scaled, %bracket)
    %t = tanh(%u)
    %gate = add(1, %t)
    %half = mul(%x, 0.5)
    %y = mul(%half, %gate)
    return %y)";
  EXPECT_EQ(After(FuseGelu, kFactored), "gelu_tanh(in0)");
  EXPECT_TRUE(IsLeftAlone(FuseGelu, With(kFactored, "bf16", "f32")));
}

TEST(FuseGelu, NeedsTheSameValueInsideAndOutside) {
  EXPECT_TRUE(IsLeftAlone(
      FuseGelu, std::string(kErfGate) +
                    "%z = input f32[9]\n%p = mul(%z, %gate)\n%y = mul(%p, 0.5)\nreturn %y"));
}

std::string Layer() {
  return "%x = input f32[3,4]" + WeightLine("w", {3, 4}) + WeightLine("b", {3}) +
         "%p = linear(%x, %w)\n";
}

TEST(FuseEpilogues, TakesBiasAndActivationThroughAReshape) {
  EXPECT_EQ(
      After(FuseEpilogues,
            Layer() + "%r = reshape(%p) f32[1,3,3]\n%t = add(%b, %r)\n%y = relu(%t)\nreturn %y"),
      "linear_relu(in0, w, w)");
  EXPECT_EQ(After(FuseEpilogues, Layer() + "%t = relu(%p)\n%y = add(%t, %b)\nreturn %y"),
            "add(linear_relu(in0, w), w)");
}

TEST(FuseEpilogues, KeepsAValueThatIsAlsoAnOutput) {
  EXPECT_EQ(After(FuseEpilogues, Layer() + "%t = add(%p, %b)\n%y = relu(%t)\nreturn %y, %t"),
            "relu(linear(in0, w, w)); linear(in0, w, w)");
  EXPECT_TRUE(IsLeftAlone(FuseEpilogues, Layer() + "%y = add(%p, %b)\nreturn %y, %p"));
}

TEST(FuseEpilogues, LeavesAVectorAlongTheRows) {
  EXPECT_TRUE(IsLeftAlone(FuseEpilogues,
                          Layer() + "%c = reshape(%b) f32[3,1]\n%y = add(%p, %c)\nreturn %y"));
}

TEST(MergeLinears, MergesWhetherAllSomeOrNoneHaveABias) {
  for (int biases = 0; biases < 8; ++biases) {
    std::string text = "symbol n = 2\n%x = input f32[n,4]";
    // Each weight comes after the layer before it.
    for (int i = 0; i < 3; ++i) {
      const std::string id = std::to_string(i);
      text += WeightLine("w" + id, {2 + i, 4}) + WeightLine("b" + id, {2 + i}) + "%y" + id +
              " = linear(%x, %w" + id + ((biases >> i & 1) != 0 ? ", %b" + id + ")" : ")");
    }
    const Graph graph = GraphAfter(MergeLinears, text + "\nreturn %y0, %y1, %y2");
    EXPECT_EQ(CountNodes(graph, Op::kLinear), 1) << biases;
    EXPECT_EQ(FindNode(graph, Op::kLinear).operands.size(), biases == 0 ? 2 : 3);
  }
}

TEST(MergeLinears, LeavesOtherActivationsAndRunTimeWeights) {
  EXPECT_TRUE(
      IsLeftAlone(MergeLinears, Layer() + "%q = linear(%x, %w, %b) fn=relu\nreturn %p, %q"));
  EXPECT_TRUE(IsLeftAlone(MergeLinears, Layer() + "%q = linear(%x, %x)\nreturn %p, %q"));
}

TEST(FuseNorms, TakesNoEpsilonButNoNegativeOne) {
  const std::string without = With(kLayerNorm, "add(%variance, 0.125)", "identity(%variance)");
  EXPECT_EQ(FindNode(GraphAfter(FuseNorms, without), Op::kNorm).attributes.scalar, 0);
  EXPECT_TRUE(IsLeftAlone(FuseNorms, With(kLayerNorm, "0.125", "-0.001")));
}

TEST(FuseNorms, NeedsEveryLinkOfANorm) {
  for (const auto& [from, to] : std::vector<std::pair<std::string, std::string>>{
           {"sqrt(%padded)", "exp(%padded)"},
           {"div(%total, 4)", "mul(%total, 4)"},
           {"reduce(%squares) fn=add", "reduce(%squares) fn=max"},
           {"pow(%d, 2)", "mul(%d, %x)"},
           {"pow(%d, 2)", "mul(%x, %d)"},
           {"pow(%d, 2)", "add(%d, %d)"},
           {"div(%d, %deviation)", "mul(%d, %deviation)"},
           {"%y = div(%d, %deviation)", "%i = div(2, %deviation)\n%y = mul(%d, %i)"},
           {"%y = div(%d, %deviation)", "%i = sub(1, %deviation)\n%y = mul(%d, %i)"},
           {"%y = div(%d, %deviation)", "%i = div(1, %deviation)\n%y = add(%d, %i)"}})
    EXPECT_TRUE(IsLeftAlone(FuseNorms, With(kLayerNorm, from, to))) << to;
  EXPECT_EQ(After(FuseNorms, With(kLayerNorm, "%y = div(%d, %deviation)",
                                  "%i = div(1, %deviation)\n%y = mul(%d, %i)")),
            "norm(in0)");
}

TEST(FuseNorms, CentersOnlyOnTheSameValuesMean) {
  const auto is_centered = [](std::string_view from, std::string_view to) {
    return FindNode(GraphAfter(FuseNorms, With(kLayerNorm, from, to)), Op::kNorm)
        .attributes.centered;
  };
  EXPECT_FALSE(is_centered("%sum = reduce(%x)", "%e = exp(%x)\n%sum = reduce(%e)"));
  EXPECT_FALSE(is_centered("sub(%x, %mean)", "add(%x, %mean)"));
  EXPECT_FALSE(
      is_centered("axes=[1]\n  %mean = div(%sum, 4)", "axes=[0,1]\n  %mean = div(%sum, 16)"));
}

TEST(FuseNorms, ChecksASymbolicCount) {
  const auto is_fused = [](std::string_view count) {
    return !IsLeftAlone(FuseNorms, absl::Substitute(R"(
      symbol n = 5
      %x = input f32[2,n]
      %squares = mul(%x, %x)
      %total = reduce(%squares) fn=add axes=[1]
      %size = sizes i64[] dims=[$0]
      %count = cast(%size) f32[]
      %mean = div(%total, %count)
      %root = sqrt(%mean)
      %y = div(%x, %root)
      return %y)",
                                                    count));
  };
  EXPECT_TRUE(is_fused("n"));
  EXPECT_TRUE(is_fused("max(n,1)"));
  EXPECT_FALSE(is_fused("n + 1"));
}

TEST(FuseNorms, NeedsEveryLinkOfASoftmax) {
  constexpr char kSoftmax[] = R"(
    %x = input f32[3,3]
    %z = input f32[3,3]
    %peak = reduce(%x) fn=max axes=[1]
    %shifted = sub(%x, %peak)
    %e = exp(%shifted)
    %sum = reduce(%e) fn=add axes=[1]
    %y = div(%e, %sum)
    return %y)";
  EXPECT_EQ(After(FuseNorms, kSoftmax), "softmax(in0)");
  for (const auto& [from, to] :
       std::vector<std::pair<std::string, std::string>>{{"fn=max", "fn=min"},
                                                        {"fn=add", "fn=mul"},
                                                        {"reduce(%x)", "reduce(%z)"},
                                                        {"reduce(%e)", "reduce(%z)"},
                                                        {"sub(", "mul("},
                                                        {"exp(", "cos("},
                                                        {"axes=[1]", "axes=[0,1]"}})
    EXPECT_TRUE(IsLeftAlone(FuseNorms, With(kSoftmax, from, to))) << to;
}

// `lines` make the argument %u of erf from %x.
bool IsGelu(std::string_view type, std::string_view lines) {
  return After(FuseGelu, absl::Substitute(R"(
    %x = input $0[9]
    $1
    %e = erf(%u)
    %gate = add(%e, 1)
    %p = mul(%x, %gate)
    %y = mul(%p, 0.5)
    return %y)",
                                          type, lines)) == "gelu(in0)";
}

TEST(FuseGelu, HasASlackForEachType) {
  for (const auto& [type, slack] :
       {std::pair("bf16", 0x1p-7), {"f16", 0x1p-10}, {"f32", 0x1p-21}, {"f64", 0x1p-48}}) {
    const auto off_by = [&](double share) {
      return absl::StrFormat("%%u = mul(%%x, %.17g)", (1 + share * slack) / std::numbers::sqrt2);
    };
    EXPECT_TRUE(IsGelu(type, off_by(0.65))) << type;
    EXPECT_FALSE(IsGelu(type, off_by(1.35))) << type;
  }
}

TEST(FuseGelu, MultipliesOutTheArgumentToADepthOfSix) {
  const auto scaled_in = [](int steps) {
    std::string lines = "%s1 = mul(%x, 0.70710678)\n";
    for (int i = 2; i <= steps; ++i) lines += absl::Substitute("%s$0 = mul(-1, %s$1)\n", i, i - 1);
    return With(lines, absl::StrCat("%s", steps), "%u");
  };
  EXPECT_TRUE(IsGelu("f32", With(scaled_in(6), "0.7", "-0.7")));
  EXPECT_FALSE(IsGelu("f32", scaled_in(7)));
  EXPECT_TRUE(IsGelu("f32", "%a = mul(%x, 0.5)\n%b = mul(%x, 0.20710678)\n%u = add(%a, %b)"));
  EXPECT_FALSE(IsGelu("f32", "%a = mul(%x, 0.70710678)\n%u = add(%a, 1)"));
  EXPECT_FALSE(IsGelu("f32", "%u = sub(%x, 0.70710678)"));
  EXPECT_FALSE(IsGelu("f32", R"(
    %a = mul(%x, 0.70710678)
    %square = mul(%x, %x)
    %fourth = mul(%square, %square)
    %u = add(%a, %fourth))"));
}

TEST(FuseGelu, NeedsHalfOfOnePlusTheCurve) {
  const std::string gelu =
      std::string(kErfGate) + "%p = mul(%x, %gate)\n%y = mul(%p, 0.5)\nreturn %y";
  for (const auto& [from, to] : std::vector<std::pair<std::string, std::string>>{
           {"add(%e, 1)", "add(%e, 2)"},
           {"erf(", "sin("},
           {"erf(", "tanh("},
           {"0.5", "0.25"},
           {"mul(%x, %gate)", "add(%x, %gate)"},
           {"mul(%x, %gate)\n%y = mul(%p, 0.5)", "mul(%x, 0.25)\n%y = mul(%p, %gate)"},
           {"mul(%x, %gate)\n%y = mul(%p, 0.5)", "mul(%x, 0.5)\n%y = add(%p, %gate)"}})
    EXPECT_TRUE(IsLeftAlone(FuseGelu, With(gelu, from, to))) << to;
}

TEST(FuseEpilogues, TakesOneBiasOfTheLayersWidthAndOnlyTwoActivations) {
  const auto after = [](const std::string& lines) { return After(FuseEpilogues, Layer() + lines); };
  EXPECT_EQ(after("%y = gelu_tanh(%p)\nreturn %y"), "linear_gelu_tanh(in0, w)");
  EXPECT_EQ(after("%y = gelu(%p)\nreturn %y"), "gelu(linear(in0, w))");
  EXPECT_EQ(after("%y = mul(%p, %b)\nreturn %y"), "mul(linear(in0, w), w)");
  EXPECT_EQ(after("%y = add(%p, 2)\nreturn %y"), "add(linear(in0, w), 2)");
  EXPECT_EQ(after("%t = add(%p, %b)\n%y = add(%t, %b)\nreturn %y"), "add(linear(in0, w, w), w)");
  EXPECT_EQ(after("%r = reshape(%p) f32[9]\n%y = relu(%r)\nreturn %y"), "linear_relu(in0, w)");
  EXPECT_EQ(after("%r = reshape(%p) f32[9]\n%y = relu(%r)\nreturn %y, %p"),
            "relu(linear(in0, w)); linear(in0, w)");
  EXPECT_EQ(
      after(WeightLine("long", {9}) + "%r = reshape(%p) f32[9]\n%y = add(%r, %long)\nreturn %y"),
      "add(linear(in0, w), w)");
  EXPECT_TRUE(IsLeftAlone(FuseEpilogues,
                          "%x = input i32[2,2]\n%p = linear(%x, %x)\n%y = relu(%p)\nreturn %y"));
}

// How many products are left of layers with these numbers of rows of 1,024 weights.
int ProductsLeft(const std::vector<int>& layers,
                 const std::function<bool(const Graph&, Value)>& stays_apart = {}) {
  std::string text = "%x = input f32[1,1024]\n";
  std::string outputs = "%x";
  for (size_t i = 0; i < layers.size(); ++i) {
    text += absl::Substitute(
        "%c$0 = constant f32[1,1] values=[$0]\n%w$0 = broadcast(%c$0) f32[$1,1024]\n"
        "%y$0 = linear(%x, %w$0)\n",
        i, layers[i]);
    outputs += absl::StrCat(", %y", i);
  }
  ShapeEnv env;
  const Graph graph = ParseGraph(text + "return " + outputs, env).value();
  return CountNodes(MergeLinearsExcept(graph, env, stays_apart), Op::kLinear);
}

TEST(MergeLinears, MergesUpTo16LayersAnd2To26Weights) {
  EXPECT_EQ(ProductsLeft(std::vector(16, 2)), 1);
  EXPECT_EQ(ProductsLeft(std::vector(17, 2)), 2);
  EXPECT_EQ(ProductsLeft(std::vector(32, 2)), 2);
  EXPECT_EQ(ProductsLeft({1 << 15, 1 << 14, 1 << 14}), 1);
  EXPECT_EQ(ProductsLeft({1 << 15, 1 << 15, 1}), 2);
  EXPECT_EQ(
      ProductsLeft({2, 3, 4}, [](const Graph& graph,
                                 Value layer) { return graph[layer].type.shape.back() == 3; }),
      2);
}

TEST(MergeLinears, LeavesARunTimeBiasAndAnotherInput) {
  EXPECT_TRUE(IsLeftAlone(MergeLinears,
                          Layer() + "%z = input f32[3]\n%q = linear(%x, %w, %z)\nreturn %p, %q"));
  EXPECT_TRUE(IsLeftAlone(MergeLinears,
                          Layer() + "%z = input f32[3,4]\n%q = linear(%z, %w)\nreturn %p, %q"));
}

}  // namespace
}  // namespace gauntlet
