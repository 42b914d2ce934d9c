#include <random>

#include "engine/base/elements.h"
#include "engine/compare/compare.h"
#include "engine/eval/evaluator.h"
#include "engine/ir/composites.h"
#include "engine/ir/expr.h"
#include "engine/ir/text.h"
#include "engine/ir/verifier.h"
#include "engine/types/dtype.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

using ::testing::HasSubstr;

std::string Reprinted(std::string_view text) {
  ShapeEnv env;
  const absl::StatusOr<Graph> graph = ParseGraph(text, env);
  return graph.ok() ? GraphText(*graph, env) : std::string(graph.status().message());
}

TEST(Text, RoundTripsNamesNumbersAndAttributes) {
  constexpr char kText[] = R"(symbol past + 1 = 3
symbol x:0 = 2
%0 = input f32[x:0,2*past + 1 + floordiv(x:0 + 1, 2)]
%1 = constant f64[3] values=[0.1,-inf,5e-324]
%2 = constant u64[] values=[18446744073709551615]
%3 = constant f16[100] id=7
%4 = norm(%0) f32[x:0,2*past + 1 + floordiv(x:0 + 1, 2)] axis=1 scalar=1e-05 centered
%5 = slice(%0) f32[x:0,1] dims=[x:0 - 1,0] steps=[-1,1]
return %1, %2, %3, %4, %5
)";
  EXPECT_EQ(Reprinted(kText), kText);
}

TEST(Text, AnErrorNamesItsLine) {
  EXPECT_EQ(Reprinted("%x = input f32[2]\n%y = exp(%z)"), "line 2: %z is not defined");
  EXPECT_EQ(Reprinted("%x = input f32[2]\n%y = exp(%x) f32[3]"),
            "line 2: it says f32[3], and is f32[2]");
  EXPECT_EQ(Reprinted("%x = input i32[2]\n%y = exp(%x)"),
            "line 2: exp of i32[2]: not defined for that element type");
  EXPECT_THAT(Reprinted("%x = input f32[n]"), HasSubstr("line 1: expected a number"));
  EXPECT_EQ(Reprinted("%x = input f32[2]"), "the graph has no return");
}

TEST(Text, TooFewValuesForAHugeConstantAreNotBlamedOnTheMemory) {
  ShapeEnv env;
  const absl::Status status =
      ParseGraph("%w = constant f32[60,2147483647] values=[1,2]\nreturn %w", env).status();
  EXPECT_NE(status.message().find("it has 2 values for"), std::string_view::npos) << status;
}

TEST(Text, DamagedTextIsAnErrorOrASoundGraph) {
  constexpr std::string_view kText = R"(symbol n = 3
%x = input f32[n,4]
%w = constant f32[2,4] values=[1,2,3,4,5,6,7,8]
%l = linear(%x, %w) f32[n,2] fn=relu
%t = transpose(%l) axes=[1,0]
%s = slice(%t) f32[1,floordiv(n + 1, 2)] dims=[1,0] steps=[1,2]
%v = windows(%x) f32[n,2,3] axis=1 steps=[1] dilations=[1]
%r = reduce(%v) fn=max axes=[0,2]
%c = concat(%s, %s) axis=0
%y = mul(%c, 0.5)
return %y, %r)";
  constexpr std::string_view kAlphabet = "0123456789-,[]()%=* nx\n";
  std::mt19937_64 random(1);
  int parsed = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string text(kText);
    for (int edits = 0; edits < 1 + round % 2; ++edits) {
      const size_t at = random() % text.size();
      const size_t removed = random() % 2;
      text.replace(at, removed, 1, kAlphabet[random() % kAlphabet.size()]);
    }
    ShapeEnv env;
    const absl::StatusOr<Graph> graph = ParseGraph(text, env);
    parsed += graph.ok() ? 1 : 0;
    ASSERT_TRUE(graph.ok() ? Verify(*graph, env).ok() : absl::IsInvalidArgument(graph.status()))
        << text;
  }
  EXPECT_GT(parsed, 100);
}

TEST(Builder, ReusesNodesAndAddsNoneThatChangesNothing) {
  ShapeEnv env;
  Builder builder(env);
  const Expr x(builder, builder.Input({DType::kF16, {2, 3}}));
  EXPECT_EQ((x + 1).value(), (x + 1).value());
  EXPECT_EQ(x.SwapAxes(0, 1).SwapAxes(0, 1).value(), x.value());
  EXPECT_EQ(x.Reshape({6}).Reshape({2, 3}).value(), x.value());
  EXPECT_EQ(x.Widened().Cast(DType::kF16).value(), x.value());
  EXPECT_NE(x.Cast(DType::kBF16).Cast(DType::kF16).value(), x.value());
  EXPECT_NE(x.Reverse(1).value(), x.value());
}

TEST(Builder, MarksAsWeightsWhatDependsOnNoInputAndNoSymbol) {
  ShapeEnv env;
  Builder builder(env);
  EXPECT_TRUE((Iota(builder, 4) * 2).node().is_weight);
  EXPECT_FALSE((Iota(builder, 4) * env.AddSymbol("n", 2)).node().is_weight);
}

TEST(Builder, TiesSizesOnlyWhereAnOpNeedsThemEqual) {
  ShapeEnv env;
  Builder builder(env);
  const Expr x(builder, builder.Input({DType::kF32, {env.AddSymbol("a", 3)}}));
  const Expr y(builder, builder.Input({DType::kF32, {env.AddSymbol("b", 3)}}));
  EXPECT_EQ(Concat({x, y}, 0).dim(0).ToString(), "a + b");
  EXPECT_TRUE(env.guards().empty());
  EXPECT_EQ((x + y).rank(), 1);
  EXPECT_EQ(env.guards().size(), 1);
}

std::string VerdictAfter(void (*damage)(Graph&)) {
  ShapeEnv env;
  Graph graph = ParseGraph(
                    "symbol a = 2\nsymbol b = 2\n%x = input f32[a]\n%y = input f32[b]\n%z = "
                    "add(%x, %x)\nreturn %z",
                    env)
                    .value();
  damage(graph);
  return std::string(Verify(graph, env).message());
}

TEST(Verifier, FindsEachKindOfDamage) {
  EXPECT_EQ(VerdictAfter([](Graph&) {}), "");
  EXPECT_THAT(VerdictAfter([](Graph& g) { g.nodes[2].operands[0] = 2; }),
              HasSubstr("does not come before it"));
  EXPECT_THAT(VerdictAfter([](Graph& g) { g.nodes[2].operands[0] = 1; }),
              HasSubstr("assumes b == a without a guard"));
  EXPECT_THAT(VerdictAfter([](Graph& g) { g.nodes[2].type.shape = {2}; }),
              HasSubstr("it says f32[2]"));
  EXPECT_THAT(VerdictAfter([](Graph& g) { g.nodes[2].is_weight = true; }),
              HasSubstr("wrongly marked"));
  EXPECT_THAT(VerdictAfter([](Graph& g) { g.inputs = {1, 0}; }), HasSubstr("does not list it"));
  EXPECT_THAT(VerdictAfter([](Graph& g) { g.outputs = {3}; }), HasSubstr("not a node"));
}

// The reference computes these ops directly, so each side checks the other.
void ExpectEqualToDecomposition(const std::string& text,
                                Value (*decompose)(Builder&, const Node&, std::span<const Value>)) {
  SCOPED_TRACE(text);
  ShapeEnv env;
  const Graph graph = ValueOrThrow(ParseGraph(text + "\nreturn %y", env));
  const Graph decomposed =
      Rewrite(graph, env, [&](Builder& builder, Value old, std::span<const Value> operands) {
        return old == graph.outputs[0] ? std::optional(decompose(builder, graph[old], operands))
                                       : std::nullopt;
      });
  std::mt19937_64 random(1);
  std::vector<Tensor> inputs;
  for (Value input : graph.inputs) {
    const TensorType& type = graph[input].type;
    std::vector<double> values(Product(type.shape).constant());
    for (double& value : values)
      value =
          static_cast<double>(random() % 5) * (type.dtype == DType::kBool ? random() % 2 : 0.5) -
          (IsFloat(type.dtype) ? 1 : 0);
    inputs.push_back(FromVector(type.dtype, Evaluate(type.shape, {}), values));
  }
  EXPECT_EQ(FirstDifference(EvaluateGraph(decomposed, inputs).value(),
                            EvaluateGraph(graph, inputs).value(), {.of_largest = 1e-6}),
            std::nullopt);
}

TEST(Composites, EqualTheirDecompositions) {
  ExpectEqualToDecomposition("%x = input f32[3,4,2]\n%y = softmax(%x) axis=1", DecomposeSoftmax);
  for (const std::string centered : {"", " centered"}) {
    ExpectEqualToDecomposition("%x = input f32[3,4,2]\n%y = norm(%x) axis=1 scalar=0.5" + centered,
                               DecomposeNorm);
  }
  for (const std::string mask : {"bool[2,4,3,2]", "f32[2,4,3,2]"}) {
    for (const std::string empty : {"", " zero_empty_rows"}) {
      ExpectEqualToDecomposition(
          "%q = input f32[2,4,3,5]\n%k = input f32[2,2,2,5]\n%v = input f32[2,2,2,3]\n%m = input " +
              mask + "\n%y = attention(%q, %k, %v, %m) f32[2,4,3,3] scalar=0.5" + empty,
          DecomposeAttention);
    }
  }
  ExpectEqualToDecomposition(
      "%x = input i8[2,3,4]\n%w = input i8[5,4]\n%b = input i32[5]\n%y = linear(%x, %w, %b) "
      "i32[2,3,5] fn=relu",
      DecomposeContraction);
  ExpectEqualToDecomposition(
      "%a = input f32[2,3,4]\n%b = input f32[2,4,1]\n%y = matmul(%a, %b) f32[2,3,1]",
      DecomposeContraction);
}

TEST(Composites, ConvolutionsOfEveryKindEqualTheirDecomposition) {
  for (const std::string kind :
       {"", " transposed", " channels_last", " transposed channels_last"}) {
    for (const std::string geometry :
         {" dims=[0,0] steps=[1,1] dilations=[1,1]", " dims=[2,1] steps=[2,3] dilations=[2,1]"}) {
      ExpectEqualToDecomposition(
          "%x = input f32[2,4,5,4]\n%w = input f32[4,2,3,2]\n%y = conv(%x, %w) f32[2,4,6,4] "
          "groups=2" +
              geometry + kind,
          DecomposeConv);
    }
  }
}

}  // namespace
}  // namespace gauntlet
