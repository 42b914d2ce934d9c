#include "engine/ir/attention.h"
#include "engine/passes/pass_test_util.h"
#include "engine/passes/rewriting.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

// `lines` make the mask %m of m queries, which follow p earlier keys. %j is a key's position, and
// %i a query's.
std::string WithMask(const std::string& lines, const std::string& operands = "%m") {
  return R"(
    symbol m = 5
    symbol p = 4
    %q = input f32[2,1,m,4]
    %k = input f32[2,1,m + p,4]
    %tokens = input bool[2,1,1,m + p]
    %bias = input f32[2,1,m,m + p]
    %real = broadcast(%tokens) bool[2,1,m,m + p]
    %j = iota i64[2,1,m,m + p] axis=3
    %row = iota i64[2,1,m,m + p] axis=2
    %p = sizes i64[1,1,1,1] dims=[p]
    %past = broadcast(%p) i64[2,1,m,m + p]
    %i = add(%row, %past)
    %causal = less_equal(%j, %i)
    %one = constant f32[1,1,1,1] values=[1]
    %ones = broadcast(%one) f32[2,1,m,m + p]
    %zeros = sub(%ones, 1)
  )" + lines +
         "\n%y = attention(%q, %k, %k, " + operands + ") scalar=1 zero_empty_rows\nreturn %y";
}

// As "LOWER..UPPER", and then what else the attention has.
std::string Recovered(const std::string& text) {
  const Graph graph = GraphAfter(RecoverBands, text);
  const Node node = FindNode(graph, Op::kAttention);
  const Band band = BandOf(node.attributes);
  std::string found = absl::StrCat(band.has_lower() ? band.lower.ToString() : "", "..",
                                   band.has_upper() ? band.upper.ToString() : "");
  const AttentionOperands at = OptionalOperandsOf(graph, node.operands);
  if (at.mask) {
    const NodeView mask = NodeView(graph, node.operands[*at.mask]).WithoutBroadcast();
    found += mask.shape()[2] == 1 ? " by key" : " by row";
  }
  return found + (at.gate ? " gate" : "") + (at.spans ? " spans" : "");
}

std::string OfMask(const std::string& lines) { return Recovered(WithMask(lines)); }

TEST(RecoverBands, ReadsEachFormOfComparison) {
  EXPECT_EQ(OfMask("%m = less_equal(%j, %i)"), "..p");
  EXPECT_EQ(OfMask("%m = less(%j, %i)"), "..p - 1");
  EXPECT_EQ(OfMask("%m = less(%i, %j)"), "p + 1..");
  EXPECT_EQ(OfMask("%m = equal(%j, %i)"), "p..p");
  EXPECT_EQ(OfMask("%later = less(%i, %j)\n%m = xor(%later, 1)"), "..p");
  EXPECT_EQ(OfMask("%n = neg(%i)\n%d = add(%j, %n)\n%m = less(%d, 2)"), "..p + 1");
}

TEST(RecoverBands, ReadsWindows) {
  EXPECT_EQ(OfMask("%age = sub(%i, %j)\n%near = less(%age, 3)\n%m = and(%causal, %near)"),
            "p - 2..p");
  EXPECT_EQ(OfMask("%d = sub(%i, %j)\n%far = abs(%d)\n%m = less_equal(%far, 2)"), "p - 2..p + 2");
  EXPECT_EQ(OfMask("%d = sub(%i, %j)\n%far = abs(%d)\n%out = less(2, %far)\n%m = xor(%out, 1)"),
            "p - 2..p + 2");
}

TEST(RecoverBands, LeavesWhatIsNoBand) {
  EXPECT_EQ(OfMask("%d = sub(%i, %j)\n%far = abs(%d)\n%m = less(2, %far)"), ".. by row");
  EXPECT_EQ(OfMask("%twice = mul(%j, 2)\n%m = less(%twice, %i)"), ".. by row");
  EXPECT_EQ(OfMask("%first = less(%j, 2)\n%m = or(%causal, %first)"), ".. by row");
  EXPECT_EQ(OfMask("%m = or(%causal, %real)"), ".. by row");
  EXPECT_EQ(OfMask("%m = select(%causal, %ones, -inf)"), "..p by key");
  EXPECT_EQ(OfMask("%m = select(%causal, %zeros, -10000)"), ".. by row");
  // Bytes wrap around.
  EXPECT_EQ(
      OfMask("%a = cast(%j) i8[2,1,m,m + p]\n%b = cast(%i) i8[2,1,m,m + p]\n%m = less(%a, %b)"),
      ".. by row");
}

TEST(RecoverBands, KeepsTheRestOfTheMask) {
  EXPECT_EQ(OfMask("%m = and(%real, %causal)"), "..p by key");
  EXPECT_EQ(OfMask("%c = and(%causal, %real)\n%m = select(%c, %zeros, -inf)"), "..p by key");
  EXPECT_EQ(OfMask("%l = less(%i, %j)\n%c = or(%l, %real)\n%m = select(%c, -inf, %zeros)"),
            "..p by key");
  EXPECT_EQ(OfMask("%f = select(%causal, %zeros, -inf)\n%m = add(%bias, %f)"), "..p by row");
  EXPECT_EQ(OfMask("%m = select(%causal, %bias, -inf)"), "..p by row");
}

TEST(RecoverBands, TakesAFiniteFillOnlyIfNoRowIsEmpty) {
  EXPECT_EQ(OfMask("%m = select(%causal, %zeros, -65504)"), "..p");
  EXPECT_EQ(OfMask("%f = cast(%causal) f32[2,1,m,m + p]\n%g = sub(1, %f)\n%m = mul(%g, -3e38)"),
            "..p");
  EXPECT_EQ(OfMask("%c = and(%causal, %real)\n%m = select(%c, %zeros, -3e38)"), ".. by row");
  EXPECT_EQ(OfMask("%f = select(%causal, %zeros, -3e38)\n%m = add(%f, %bias)"), ".. by row");
  EXPECT_EQ(OfMask("%c = less(%j, %row)\n%m = select(%c, %zeros, -3e38)"), ".. by row");
  EXPECT_EQ(OfMask("%c = less(%i, %j)\n%m = select(%c, %zeros, -3e38)"), ".. by row");
  EXPECT_EQ(OfMask("%c = less_equal(%i, %j)\n%m = select(%c, %zeros, -3e38)"), "p..");
}

TEST(RecoverBands, DropsAGateOnlyWithItsOwnBand) {
  const std::string mask = "%m = select(%causal, %zeros, -3e38)";
  EXPECT_EQ(Recovered(WithMask(mask, "%m, %causal")), "..p");
  EXPECT_EQ(Recovered(WithMask(mask, "%m, %real")), ".. by row gate");
  EXPECT_EQ(Recovered(WithMask(mask + "\n%g = less(%j, %i)", "%m, %g")), ".. by row gate");
}

TEST(RecoverBands, MakesSpansOfLengths) {
  const std::string lengths = R"(
    %two = constant i64[2,1,1,1] values=[3,100]
    %n = broadcast(%two) i64[2,1,m,m + p]
  )";
  for (const std::string mask :
       {"%m = less(%j, %n)", "%m = less_equal(%j, %n)", "%x = less(%n, %j)\n%m = xor(%x, 1)",
        "%s = sub(%j, 2)\n%x = less_equal(%n, %s)\n%m = xor(%x, 1)"})
    EXPECT_EQ(OfMask(lengths + mask), ".. spans") << mask;
  EXPECT_EQ(OfMask(lengths + "%x = less(%j, %n)\n%m = and(%x, %causal)"), "..p spans");
  EXPECT_EQ(OfMask(lengths + "%m = less(%n, %j)"), ".. by row");
}

std::string WithStaticMask(const std::string& lines) {
  return "%q = input f32[1,1,2,4]\n%k = input f32[1,1,3,4]\n" + lines +
         "\n%y = attention(%q, %k, %k, %m) scalar=1 zero_empty_rows\nreturn %y";
}

TEST(RecoverBands, ReadsFoldedConstants) {
  const auto of_constant = [](const std::string& values) {
    return Recovered(WithStaticMask("%m = constant f32[1,1,2,3] values=[" + values + "]"));
  };
  EXPECT_EQ(of_constant("0,0,-inf,0,0,0"), "..1");
  EXPECT_EQ(of_constant("0,0,-inf,-inf,0,0"), "0..1");
  EXPECT_EQ(of_constant("0,0,0,0,0,0"), "..");
  EXPECT_EQ(of_constant("0,0,-inf,0,0,-inf"), ".. by row");
  EXPECT_EQ(of_constant("0,-inf,0,0,0,-inf"), ".. by row");
}

// Too large to be folded, as GPT-2's buffer is.
TEST(RecoverBands, ReadsASliceOfATriangle) {
  std::string triangle = "%t = constant bool[1,1,12,12] values=[1";
  for (int i = 1; i < 144; ++i) triangle += i % 12 <= i / 12 ? ",1" : ",0";
  const std::string slice = " bool[1,1,2,3] dims=[0,0,5,4] steps=[1,1,1,1]";
  EXPECT_EQ(Recovered(WithStaticMask(triangle + "]\n%m = slice(%t)" + slice)), "..1");
  EXPECT_EQ(Recovered(WithStaticMask(
                triangle + "]\n%u = transpose(%t) axes=[0,1,3,2]\n%m = slice(%u)" + slice)),
            "1..");
}

TEST(RecoverBands, ReadsFoldedRanges) {
  const auto with_keys = [](int last) {
    std::string keys = "%range = constant i64[1,1,1,70] values=[";
    for (int i = 0; i < 69; ++i) absl::StrAppend(&keys, 10 + i, ",");
    return Recovered(absl::StrCat(keys, last, R"(]
      %q = input f32[1,1,2,4]
      %k = input f32[1,1,70,4]
      %j = broadcast(%range) i64[1,1,2,70]
      %rows = constant i64[1,1,2,1] values=[15,16]
      %i = broadcast(%rows) i64[1,1,2,70]
      %m = less_equal(%j, %i)
      %y = attention(%q, %k, %k, %m) scalar=1
      return %y)"));
  };
  EXPECT_EQ(with_keys(79), "..5");
  EXPECT_EQ(with_keys(3), ".. by row");
}

// Transformers counts the jumps in its positions, to tell packed sequences apart.
TEST(RecoverBands, SeesThatARangeHasNoJumps) {
  const auto with_first = [](const std::string& first) {
    return OfMask("%first = constant i64[1] values=[" + first + R"(]
      %range = iota i64[m + p] axis=0
      %longer = concat(%first, %range) axis=0
      %shifted = slice(%longer) i64[m + p] dims=[0] steps=[1]
      %step = sub(%range, %shifted)
      %goes_on = equal(%step, 1)
      %jumps = xor(%goes_on, 1)
      %counted = cast(%jumps) i64[m + p]
      %sequence = scan(%counted) fn=add axis=0
      %of_key = gather(%sequence, %j) axis=0
      %of_query = gather(%sequence, %i) axis=0
      %same = equal(%of_key, %of_query)
      %m = and(%causal, %same))");
  };
  EXPECT_EQ(with_first("-1"), "..p");
  EXPECT_EQ(with_first("-2"), "..p by row");
}

TEST(RecoverBands, DropsAGatherFromOnes) {
  EXPECT_EQ(OfMask(R"(
    %true = constant bool[1] values=[1]
    %table = broadcast(%true) bool[m + p]
    %anywhere = cast(%real) i64[2,1,m,m + p]
    %picked = gather(%table, %anywhere) axis=0
    %m = and(%picked, %causal))"),
            "..p");
}

}  // namespace
}  // namespace gauntlet
