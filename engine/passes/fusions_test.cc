// Norms, GELU, and what moves into linear layers.

#include "absl/strings/str_replace.h"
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

}  // namespace
}  // namespace gauntlet
