// What the options do to a graph before it is lowered, and what is reported of that.

#include "absl/strings/substitute.h"
#include "engine/compiler/planned.h"
#include "gmock/gmock.h"

namespace gauntlet {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Not;

struct Compiled {
  // The first such node that is no weight.
  const Node& Find(Op op) const {
    const auto found = std::ranges::find_if(
        graph.nodes, [&](const Node& node) { return node.op == op && !node.is_weight; });
    Require(found != graph.nodes.end(), "there is no ", OpName(op));
    return *found;
  }
  DType OperandType(Op op, int operand) const {
    return graph[Find(op).operands.at(operand)].type.dtype;
  }

  Graph graph;
  Report report;
};

Compiled Compile(std::string_view text, const Options& options,
                 const Capabilities& capabilities = WithF32Gemm()) {
  ShapeEnv env;
  Reporter reporter;
  Graph graph = ValueOrThrow(
      OptimizeGraph(ValueOrThrow(ParseGraph(text, env)), env, options, capabilities, reporter));
  ValueOrThrow(PlanGraph(graph, env, options, capabilities, reporter));
  return {std::move(graph), reporter.report()};
}

Options In(Precision precision) {
  Options options;
  options.dtype = precision;
  return options;
}

std::string OfType(std::string_view type, std::string_view step) {
  return absl::Substitute("%x = input $0[2,2,2,2]\n%y = $1\nreturn %y", type,
                          absl::Substitute(step, type));
}

constexpr char kConv[] = "conv(%x, %x) $0[2,2,1,1] dims=[0,0] steps=[1,1] dilations=[1,1]";
constexpr char kAttention[] = "attention(%x, %x, %x, %x) $0[2,2,2,2] scalar=1";

TEST(CompileTest, ChannelsGoLastWhereTensorCoresWouldMultiply) {
  const auto is_last = [](std::string_view type, Precision precision, bool prefers = true,
                          Layout layout = Layout::kAuto) {
    Options options = In(precision);
    options.layout = layout;
    Capabilities capabilities = WithF32Gemm();
    capabilities.prefers_channels_last = prefers;
    return Compile(OfType(type, kConv), options, capabilities)
        .Find(Op::kConv)
        .attributes.channels_last;
  };
  EXPECT_TRUE(is_last("f16", Precision::kModel));
  EXPECT_TRUE(is_last("f32", Precision::kTf32));
  EXPECT_FALSE(is_last("f32", Precision::kModel));
  EXPECT_FALSE(is_last("f16", Precision::kFp32));
  EXPECT_FALSE(is_last("f16", Precision::kModel, /*prefers=*/false));
  EXPECT_TRUE(is_last("f32", Precision::kModel, /*prefers=*/false, Layout::kChannelsLast));
}

TEST(CompileTest, APrecisionNarrowsWhatIsMultipliedAndNothingElse) {
  const Compiled attention = Compile(OfType("f32", kAttention), In(Precision::kBf16));
  EXPECT_EQ(attention.OperandType(Op::kAttention, 2), DType::kBF16);
  EXPECT_EQ(attention.OperandType(Op::kAttention, 3), DType::kF32);
  EXPECT_EQ(attention.graph[attention.graph.outputs[0]].type.dtype, DType::kF32);
  const auto product = [](std::string_view type, Precision precision,
                          std::string_view step = "matmul(%x, %x)") {
    return Compile(OfType(type, step), In(precision)).Find(Op::kMatMul).type.dtype;
  };
  EXPECT_EQ(product("bf16", Precision::kFp16), DType::kF16);
  EXPECT_EQ(product("f64", Precision::kFp16), DType::kF64);
  EXPECT_EQ(product("f16", Precision::kFp16, "matmul(%x, %x) f32[2,2,2,2]"), DType::kF32);
  EXPECT_EQ(product("f16", Precision::kFp32), DType::kF32);
  EXPECT_EQ(product("bf16", Precision::kTf32), DType::kF32);
  EXPECT_EQ(product("bf16", Precision::kModel), DType::kBF16);
}

TEST(CompileTest, AProductOfWeightsKeepsItsPrecision) {
  const Compiled compiled = Compile(R"(
    %c = constant f32[1,1] values=[3]
    %w = broadcast(%c) f32[9,9]
    %y = matmul(%w, %w)
    return %y)",
                                    In(Precision::kFp16));
  EXPECT_EQ(compiled.graph[compiled.graph.outputs[0]].op, Op::kMatMul);
}

TEST(CompileTest, WideningLeavesTheTypeOfABitcast) {
  const Compiled compiled = Compile(
      "%x = input f16[4]\n%e = exp(%x)\n%y = bitcast(%e) bf16[4]\nreturn %y", In(Precision::kFp32));
  EXPECT_EQ(compiled.Find(Op::kMap).type.dtype, DType::kF32);
  EXPECT_EQ(compiled.OperandType(Op::kBitcast, 0), DType::kF16);
  EXPECT_EQ(compiled.Find(Op::kBitcast).type.dtype, DType::kBF16);
}

TEST(CompileTest, ATypeWithoutAGemmIsReportedAsSimulated) {
  for (const char* step : {kConv, kAttention, "matmul(%x, %x)"}) {
    EXPECT_THAT(Compile(OfType("f16", step), {}).report.simulated, ElementsAre("fp16")) << step;
    EXPECT_THAT(Compile(OfType("f32", step), {}).report.simulated, IsEmpty()) << step;
  }
  EXPECT_THAT(Compile("%x = input bf16[2,2]\n%y = linear(%x, %x)\nreturn %y", {}).report.simulated,
              ElementsAre("bf16"));
  EXPECT_THAT(Compile(OfType("f16", "exp(%x)"), {}).report.simulated, IsEmpty());
  EXPECT_THAT(
      Compile(OfType("f16", "matmul(%x, %x)"), {}, {.gemm_types = {{DType::kF16, DType::kF16}}})
          .report.simulated,
      IsEmpty());
}

TEST(CompileTest, Tf32IsUsedOnlyIfAskedForAndPresent) {
  const std::string text = OfType("f32", "matmul(%x, %x)");
  for (const bool has_tf32 : {false, true}) {
    Capabilities capabilities = WithF32Gemm();
    capabilities.has_tf32 = has_tf32;
    for (const Precision precision : {Precision::kFp32, Precision::kTf32}) {
      const bool is_asked = precision == Precision::kTf32;
      EXPECT_EQ(FirstStep<GemmStep>(Planned(text, capabilities, In(precision))).allow_tf32,
                is_asked && has_tf32);
      EXPECT_EQ(Compile(text, In(precision), capabilities).report.fallbacks.size(),
                is_asked && !has_tf32 ? 1 : 0);
    }
  }
}

TEST(CompileTest, OnlyFusionsAreReportedAsPaths) {
  constexpr char kLayers[] = R"(
    %x = input f32[1,2]
    %v = constant f32[1,2] values=[1,2]
    %w = constant f32[1,2] values=[3,4]
    %same = mul(%x, 1)
    %a = linear(%same, %v)
    %b = linear(%same, %w)
    return %a, %b)";
  Options options = In(Precision::kFp16);
  EXPECT_THAT(Compile(kLayers, options).report.paths, ElementsAre("pass:merge-linears"));
  options.quant.exclude = {"none"};
  EXPECT_THAT(Compile(kLayers, options).report.paths, Not(Contains("pass:merge-linears")));
  EXPECT_THAT(OptionalPasses(), Contains("split-reductions"));
}

}  // namespace
}  // namespace gauntlet
