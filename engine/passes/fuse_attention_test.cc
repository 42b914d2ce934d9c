#include "engine/passes/pass_test_util.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

// `middle` goes from the scores %s to the weights %p.
std::string Attention(const std::string& middle, const std::string& outputs = "%y") {
  return R"(
    symbol n = 3
    %q = input f32[2,2,n,4]
    %k = input f32[2,2,n,4]
    %v = input f32[2,2,n,4]
    %keep = input bool[2,1,n,n]
    %bias = input f32[1,2,n,n]
    %kt = transpose(%k) axes=[0,1,3,2]
    %qs = mul(%q, 0.5)
    %s = matmul(%qs, %kt)
  )" + middle +
         "\n%y = matmul(%p, %v)\nreturn " + outputs;
}

std::string Masked(const std::string& lines) {
  return Attention(lines + "\n%p = softmax(%m) axis=3");
}

TEST(FuseAttention, TheExampleOfItsSource) {
  const std::string text =
      Masked("%a = div(%s, 4)\n%b = add(%a, %bias)\n%m = select(%keep, %b, -1e9)");
  EXPECT_EQ(After(FuseAttention, text), "attention(in0, in1, in2, select(in3, in4, -1e+09), in3)");
  EXPECT_EQ(FindNode(GraphAfter(FuseAttention, text), Op::kAttention).attributes.scalar, 0.125);
}

TEST(FuseAttention, GathersTheScales) {
  const std::string text = Masked("%m = div(%s, 4)");
  EXPECT_EQ(After(FuseAttention, text), "attention(in0, in1, in2)");
  EXPECT_EQ(FindNode(GraphAfter(FuseAttention, text), Op::kAttention).attributes.scalar, 0.125);
}

TEST(FuseAttention, TakesASoftCapBeforeTheMask) {
  const std::string capped = "%in = div(%s, 4)\n%t = tanh(%in)\n%c = mul(%t, 3)\n";
  const Attributes found =
      FindNode(GraphAfter(FuseAttention, Masked(capped + "%m = add(%c, %bias)")), Op::kAttention)
          .attributes;
  EXPECT_EQ(found.cap, 3);
  EXPECT_EQ(found.scalar, 0.375);
  EXPECT_TRUE(IsLeftAlone(FuseAttention, Masked("%b = add(%s, %bias)\n%m = tanh(%b)")));
  EXPECT_TRUE(IsLeftAlone(FuseAttention, Masked(capped + "%m = tanh(%c)")));
}

TEST(FuseAttention, ReadsAMaskThroughItsBroadcast) {
  const Graph graph = GraphAfter(FuseAttention, Masked("%m = add(%bias, %s)"));
  const Node& mask = graph[FindNode(graph, Op::kAttention).operands.at(3)];
  EXPECT_EQ(mask.op, Op::kBroadcast);
  EXPECT_EQ(graph[mask.operands[0]].op, Op::kInput);
}

TEST(FuseAttention, MakesABoolMaskOnlyOfWhatReplacesScores) {
  // NaN plus -inf is NaN, which a bool mask would hide.
  EXPECT_EQ(After(FuseAttention, Masked("%f = select(%keep, 0, -inf)\n%m = add(%s, %f)")),
            "attention(in0, in1, in2, select(in3, 0, -inf))");
  EXPECT_EQ(After(FuseAttention, Masked("%m = select(%keep, %s, -1e9)")),
            "attention(in0, in1, in2, select(in3, 0, -1e+09), in3)");
  EXPECT_EQ(After(FuseAttention, Masked("%m = select(%keep, -inf, %s)")),
            "attention(in0, in1, in2, xor(in3, 1))");
}

// The random masks of these tests leave some rows empty, so each answer is checked.
TEST(FuseAttention, KeepsWhatAnEmptyRowGave) {
  const std::string masked = "%m = select(%keep, %s, -inf)";
  EXPECT_FALSE(
      FindNode(GraphAfter(FuseAttention, Masked(masked)), Op::kAttention).attributes.zero_nan_rows);
  const std::string cleared =
      Attention(masked + "\n%w = softmax(%m) axis=3\n%bad = is_nan(%w)\n%p = select(%bad, 0, %w)");
  EXPECT_TRUE(
      FindNode(GraphAfter(FuseAttention, cleared), Op::kAttention).attributes.zero_nan_rows);
  for (const std::string fill : {"-3e38", "-1e9", "-10000", "-2"}) {
    EXPECT_EQ(CountNodes(GraphAfter(FuseAttention, Masked("%m = select(%keep, %s, " + fill + ")")),
                         Op::kAttention),
              1)
        << fill;
  }
}

TEST(FuseAttention, ClearsWholeRowsAfterwards) {
  const std::string weights = "%rows = reduce(%keep) fn=min axes=[3]\n%w = softmax(%s) axis=3\n";
  EXPECT_EQ(After(FuseAttention, Attention(weights + "%p = select(%rows, 0, %w)")),
            "select(reduce(in3), reduce(mul(in2, 0)), attention(in0, in1, in2))");
  EXPECT_TRUE(IsLeftAlone(FuseAttention, Attention(weights + "%p = select(%keep, 0, %w)")));
}

TEST(FuseAttention, CombinesMasksAndScalesThem) {
  EXPECT_EQ(After(FuseAttention,
                  Masked("%a = add(%s, %bias)\n%b = mul(%a, 2)\n%m = select(%keep, %b, -inf)")),
            "attention(in0, in1, in2, select(in3, mul(in4, 2), -inf), in3)");
}

TEST(FuseAttention, LooksThroughCasts) {
  EXPECT_EQ(
      After(FuseAttention,
            Attention(
                "%h = cast(%s) f16[2,2,n,n]\n%w = softmax(%h) axis=3\n%p = cast(%w) f32[2,2,n,n]")),
      "attention(in0, in1, in2)");
}

TEST(FuseAttention, LeavesWhatIsNotAttention) {
  EXPECT_TRUE(IsLeftAlone(FuseAttention, Attention("%p = softmax(%s) axis=2")));
  EXPECT_TRUE(IsLeftAlone(FuseAttention, Attention("%p = softmax(%s) axis=3", "%y, %p")));
  EXPECT_TRUE(IsLeftAlone(FuseAttention, Attention("%p = softmax(%s) axis=3", "%y, %s")));
  EXPECT_TRUE(IsLeftAlone(FuseAttention, Masked("%m = erf(%s)")));
  EXPECT_TRUE(IsLeftAlone(FuseAttention, Masked("%m = mul(%s, 1e-30)")));
  EXPECT_TRUE(IsLeftAlone(FuseAttention,
                          Masked("%c = cast(%s) f8e4m3[2,2,n,n]\n%m = cast(%c) f32[2,2,n,n]")));
}

TEST(FuseAttention, FindsRepeatedHeadsFoldedIntoTheBatch) {
  const Graph graph = GraphAfter(FuseAttention, R"(
    %q = input f32[2,6,3,4]
    %k = input f32[2,2,1,5,4]
    %v = input f32[2,2,1,5,4]
    %ks = broadcast(%k) f32[2,2,3,5,4]
    %vs = broadcast(%v) f32[2,2,3,5,4]
    %q3 = reshape(%q) f32[12,3,4]
    %k3 = reshape(%ks) f32[12,5,4]
    %v3 = reshape(%vs) f32[12,5,4]
    %kt = transpose(%k3) axes=[0,2,1]
    %s = matmul(%q3, %kt)
    %p = softmax(%s) axis=2
    %y = matmul(%p, %v3)
    return %y)");
  EXPECT_EQ(graph[FindNode(graph, Op::kAttention).operands[1]].type.ToString(), "f32[2,2,5,4]");
  EXPECT_EQ(CountNodes(graph, Op::kBroadcast), 0);
}

}  // namespace
}  // namespace gauntlet
