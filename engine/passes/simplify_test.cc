#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "engine/ir/text.h"
#include "engine/passes/pass_test_util.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

std::string Simplified(const std::string& lines) {
  return After(Simplify, "%x = input f32[2,3]\n" + lines + "\nreturn %y");
}

TEST(Simplify, DropsWhatChangesNothing) {
  for (const char* op :
       {"mul(%x, 1)", "mul(1, %x)", "div(%x, 1)", "add(0, %x)", "sub(%x, 0)", "pow(%x, 1)"}) {
    EXPECT_EQ(Simplified(std::string("%y = ") + op), "in0") << op;
  }
  EXPECT_EQ(Simplified("%ones = constant f32[3] values=[1,1,1]\n%y = mul(%x, %ones)"), "in0");
  EXPECT_EQ(Simplified("%n = neg(%x)\n%y = neg(%n)"), "in0");
}

TEST(Simplify, KeepsWhatOnlyLooksNeutral) {
  EXPECT_EQ(Simplified("%y = div(1, %x)"), "div(1, in0)");
  EXPECT_EQ(Simplified("%y = sub(0, %x)"), "sub(0, in0)");
  // An infinity times zero is NaN.
  EXPECT_EQ(Simplified("%y = mul(%x, 0)"), "mul(in0, 0)");
  EXPECT_EQ(After(Simplify, "%x = input i32[2]\n%y = and(%x, 1)\nreturn %y"), "and(in0, 1)");
  EXPECT_EQ(Simplified("%h = cast(%x) f16[2,3]\n%y = cast(%h) f32[2,3]"), "cast(cast(in0))");
}

TEST(Simplify, MultipliesOutSmallPowers) {
  EXPECT_EQ(Simplified("%y = pow(%x, 2)"), "mul(in0, in0)");
  EXPECT_EQ(Simplified("%s = mul(%x, %x)\n%y = pow(%s, -0.5)"), "div(1, sqrt(mul(in0, in0)))");
  // The power of -inf is inf, and its square root NaN.
  EXPECT_EQ(Simplified("%y = pow(%x, 0.5)"), "pow(in0, 0.5)");
  EXPECT_EQ(Simplified("%y = pow(2, %x)"), "pow(2, in0)");
}

TEST(Simplify, FoldsSmallConstantsAndLeavesLargeOnesToTheDevice) {
  EXPECT_EQ(Simplified("%c = constant f32[] values=[4]\n%r = sqrt(%c)\n%y = mul(%x, %r)"),
            "mul(in0, 2)");
  const Graph graph =
      GraphAfter(Simplify, WeightLine("w", {10, 10}) + "%y = transpose(%w) axes=[1,0]\nreturn %y");
  EXPECT_EQ(graph[graph.outputs[0]].op, Op::kTranspose);
}

TEST(Simplify, KeepsABroadcastOutermost) {
  const Graph graph = GraphAfter(Simplify, R"(
    symbol n = 3
    %keep = input bool[2,1,n]
    %wide = broadcast(%keep) bool[2,4,n]
    %mask = select(%wide, 0, -inf)
    %swapped = transpose(%mask) axes=[0,2,1]
    %y = reshape(%swapped) f32[2*n,2,2]
    return %y)");
  const Node& output = graph[graph.outputs[0]];
  ASSERT_EQ(output.op, Op::kBroadcast);
  EXPECT_EQ(graph[output.operands[0]].type.ToString(), "f32[2*n,1,1]");
}

TEST(Simplify, SeesOneTransposeInThreeMoves) {
  for (const char* batch : {"1", "2", "n"}) {
    const std::string b = batch;
    const Graph graph = GraphAfter(
        Simplify, "symbol n = 3\n%k = input f32[" + b + ",4,5,6]\n%flat = reshape(%k) f32[4*" + b +
                      ",5,6]\n" + "%t = transpose(%flat) axes=[0,2,1]\n%y = reshape(%t) f32[" + b +
                      ",4,6,5]\nreturn %y");
    EXPECT_EQ(graph.size(), 2) << batch;
  }
}

TEST(Simplify, CancelsTransposesAroundAReshapeOnlyIfTheyUndoEachOther) {
  const std::string start = "%x = input f32[2,3,4,5]\n%t = transpose(%x) axes=[0,3,1,2]\n";
  EXPECT_EQ(
      After(Simplify,
            start + "%r = reshape(%t) f32[2,5,12]\n%y = transpose(%r) axes=[0,2,1]\nreturn %y"),
      "in0");
  EXPECT_EQ(
      After(Simplify,
            start + "%r = reshape(%t) f32[2,15,4]\n%y = transpose(%r) axes=[0,2,1]\nreturn %y"),
      "transpose(transpose(in0))");
}

TEST(Simplify, SlicesOnce) {
  EXPECT_EQ(Simplified("%r = slice(%x) f32[2,3] dims=[0,2] steps=[1,-1]\n%y = slice(%r) f32[1,2] "
                       "dims=[1,0] steps=[1,2]"),
            "slice(in0)");
  const std::string joined = "%e = exp(%x)\n%c = concat(%x, %e) axis=1\n";
  EXPECT_EQ(Simplified(joined + "%y = slice(%c) f32[2,3] dims=[0,3] steps=[1,1]"), "exp(in0)");
  EXPECT_EQ(Simplified(joined + "%y = slice(%c) f32[2,3] dims=[0,2] steps=[1,1]"),
            "slice(concat(in0, exp(in0)))");
}

TEST(Simplify, KnowsTheNeutralElementsOfBits) {
  const auto after = [](std::string_view type, std::string_view op) {
    return After(Simplify, absl::Substitute("%x = input $0[4]\n%y = $1\nreturn %y", type, op));
  };
  EXPECT_EQ(after("i32", "or(0, %x)"), "in0");
  EXPECT_EQ(after("i32", "xor(%x, 0)"), "in0");
  EXPECT_EQ(after("bool", "and(%x, 1)"), "in0");
  EXPECT_EQ(after("bool", "and(%x, 0)"), "and(in0, 0)");
  EXPECT_EQ(after("i32", "min(%x, 0)"), "min(in0, 0)");
  EXPECT_EQ(after("f32", "pow(1, %x)"), "pow(1, in0)");
  EXPECT_EQ(after("i32", "pow(%x, -1)"), "pow(in0, -1)");
  EXPECT_EQ(after("f32", "pow(%x, -1)"), "div(1, in0)");
  EXPECT_EQ(after("f32", "pow(%x, 3)"), "mul(mul(in0, in0), in0)");
  EXPECT_EQ(after("f32", "pow(%x, 4)"), "pow(in0, 4)");
  EXPECT_EQ(after("f32", "max(%x, 0)"), "relu(in0)");
  EXPECT_EQ(after("f32", "max(0, %x)"), "relu(in0)");
  EXPECT_EQ(after("f32", "max(%x, 1)"), "max(in0, 1)");
  EXPECT_EQ(Simplified("%e = exp(%x)\n%y = neg(%e)"), "neg(exp(in0))");
}

TEST(Simplify, SettlesSelections) {
  const std::string start = "%e = exp(%x)\n%c = input bool[2,3]\n";
  const auto constant = [&](const std::string& value) {
    return Simplified(start + "%k = constant bool[] values=[" + value +
                      "]\n%y = select(%k, %x, %e)");
  };
  EXPECT_EQ(constant("1"), "in0");
  EXPECT_EQ(constant("0"), "exp(in0)");
  EXPECT_EQ(Simplified(start + "%y = select(%c, %e, %e)"), "exp(in0)");
  EXPECT_EQ(Simplified(start + "%n = xor(%c, 1)\n%y = select(%n, %x, %e)"),
            "select(in1, exp(in0), in0)");
}

TEST(Simplify, KnowsThatAPositionIsNotNegative) {
  const std::string start =
      "symbol n = 3\n%i = iota i64[n]\n%r = reshape(%i) i64[n,1]\n%z = input i64[n]\n"
      "%column = reshape(%z) i64[n,1]\n";
  const auto after = [&](const std::string& op) {
    return After(Simplify, start + "%y = " + op + "\nreturn %y");
  };
  EXPECT_EQ(after("less_equal(0, %i)"), "1");
  EXPECT_EQ(after("less_equal(-2, %r)"), "1");
  EXPECT_EQ(after("less_equal(1, %i)"), "less_equal(1, iota())");
  EXPECT_EQ(after("less_equal(%i, 0)"), "less_equal(iota(), 0)");
  EXPECT_EQ(after("less(0, %i)"), "less(0, iota())");
  EXPECT_EQ(after("less_equal(0, %column)"), "less_equal(0, in0)");
}

TEST(Simplify, TakesARootOnlyOfWhatCannotBeNegative) {
  const auto is_root = [](const std::string& lines) {
    return Simplified("%a = abs(%x)\n" + lines + "\n%y = pow(%v, 0.5)").starts_with("sqrt");
  };
  for (const char* lines :
       {"%v = exp(%x)", "%v = add(%a, 2)", "%v = mul(2, %a)", "%v = div(%a, 3)",
        "%v = cast(%a) f64[2,3]", "%v = reshape(%a) f32[6]", "%v = reduce(%a) fn=add axes=[1]",
        "symbol n = 2\n%s = sizes i64[] dims=[n]\n%c = cast(%s) f32[]\n%v = div(%a, %c)"})
    EXPECT_TRUE(is_root(lines)) << lines;
  for (const char* lines :
       {"%v = add(%a, -2)", "%v = add(%x, %a)", "%v = mul(%a, %x)", "%v = sub(%a, 2)",
        "%v = add(%x, %x)", "%v = reduce(%x) fn=add axes=[1]", "%v = sin(%a)",
        "%v = reduce(%a) fn=max axes=[1]"})
    EXPECT_FALSE(is_root(lines)) << lines;
  EXPECT_FALSE(is_root(R"(
    symbol n = 2
    %s = sizes i64[2,1] dims=[n,n - 3]
    %c = cast(%s) f32[2,1]
    %v = div(%a, %c))"));
  EXPECT_EQ(Simplified("%a = abs(%x)\n%y = pow(%a, 1.5)"), "pow(abs(in0), 1.5)");

  const auto after_sums = [&](int count) {
    std::string lines = "%s0 = identity(%a)\n";
    for (int i = 1; i < count; ++i) lines += absl::Substitute("%s$0 = add(%s$1, 2)\n", i, i - 1);
    return is_root(lines + absl::Substitute("%v = add(2, %s$0)", count - 1));
  };
  EXPECT_TRUE(after_sums(10));
  EXPECT_FALSE(after_sums(11));
}

TEST(Simplify, FoldsUpTo64ElementsAndScansUpTo4096) {
  const auto is_folded = [](int64_t count) {
    const Graph graph = GraphAfter(Simplify, WeightLine("w", {count}) + "%y = exp(%w)\nreturn %y");
    return graph[graph.outputs[0]].op == Op::kConstant;
  };
  EXPECT_TRUE(is_folded(64));
  EXPECT_FALSE(is_folded(65));
  const auto times_ones = [](int count) {
    return After(Simplify, absl::Substitute("%x = input f32[$0]\n%w = constant f32[$0] "
                                            "values=[$1]\n%y = mul(%x, %w)\nreturn %y",
                                            count, absl::StrJoin(std::vector(count, 1), ",")));
  };
  EXPECT_EQ(times_ones(4096), "in0");
  EXPECT_NE(times_ones(4097), "in0");
}

TEST(Simplify, SlicesAndCastsBeforeABroadcast) {
  const auto source_of = [](const std::string& line) {
    const Graph graph = GraphAfter(
        Simplify, "%x = input f32[1,5]\n%wide = broadcast(%x) f32[6,5]\n" + line + "\nreturn %y");
    const Node& output = graph[graph.outputs[0]];
    return output.op == Op::kBroadcast ? graph[output.operands[0]].type.ToString() : "none";
  };
  EXPECT_EQ(source_of("%y = slice(%wide) f32[2,2] dims=[3,1] steps=[2,3]"), "f32[1,2]");
  EXPECT_EQ(source_of("%y = cast(%wide) f64[6,5]"), "f64[1,5]");
  EXPECT_EQ(source_of("%y = reshape(%wide) f32[1,2,3,5,1]"), "f32[1,1,1,5,1]");
  EXPECT_EQ(source_of("%y = reshape(%wide) f32[30]"), "none");
  EXPECT_EQ(source_of("%y = reshape(%wide) f32[10,3]"), "none");
}

TEST(Simplify, SlicesAPartOnlyIfNoOtherIsTouched) {
  const std::string joined = "%e = exp(%x)\n%s = sin(%x)\n%c = concat(%x, %e, %s) axis=1\n";
  const auto slice = [&](const std::string& how) {
    return Simplified(joined + "%y = slice(%c) " + how);
  };
  EXPECT_EQ(slice("f32[2,2] dims=[0,7] steps=[1,1]"), "slice(sin(in0))");
  EXPECT_EQ(slice("f32[2,3] dims=[0,0] steps=[1,1]"), "in0");
  EXPECT_TRUE(slice("f32[2,2] dims=[0,1] steps=[1,2]").starts_with("slice(concat"));
  EXPECT_TRUE(slice("f32[2,2] dims=[0,5] steps=[1,1]").starts_with("slice(concat"));
  EXPECT_EQ(Simplified("%none = input f32[2,0]\n%e = exp(%x)\n%y = concat(%x, %none, %e) axis=1"),
            "concat(in0, exp(in0))");
}

TEST(Simplify, DropsATransposeOfAxesOfSizeOneBeforeAReshape) {
  EXPECT_EQ(After(Simplify, R"(
    %x = input f32[2,1,3]
    %t = transpose(%x) axes=[1,0,2]
    %y = reshape(%t) f32[6]
    return %y)"),
            "in0");
}

// Each chain's values are checked. The count shows that the rules fire where they can.
TEST(Simplify, KeepsTheMeaningOfEveryTransposeAroundAReshape) {
  const std::vector<std::string> orders = {"0,2,1", "1,0,2", "1,2,0", "2,0,1", "2,1,0"};
  int cancelled = 0;
  for (const std::string& first : orders) {
    for (const std::string& second : orders) {
      for (const char* middle : {"2,2,6", "6,2,2", "4,1,6", "6,4,1", "1,12,2", "3,4,2"}) {
        cancelled += After(Simplify, absl::Substitute(R"(
          %x = input f32[2,3,4]
          %t = transpose(%x) axes=[$0]
          %r = reshape(%t) f32[$1]
          %y = transpose(%r) axes=[$2]
          return %y)",
                                                      first, middle, second)) == "in0";
      }
    }
  }
  EXPECT_EQ(cancelled, 8);
}

TEST(Simplify, MultipliesOutAProductOfDepthOneWithAWeight) {
  const std::string angles = "\n%x = input f32[1,1,5]\n%y = matmul(%w, %x) f32[1,3,5]\nreturn %y";
  EXPECT_EQ(After(Simplify, WeightLine("w", {1, 3, 1}) + angles), "mul(w, in0)");
  // This may be attention to one key, which a later pass wants whole.
  EXPECT_EQ(After(Simplify, "%w = input f32[1,3,1]" + angles), "matmul(in0, in1)");
}

}  // namespace
}  // namespace gauntlet
