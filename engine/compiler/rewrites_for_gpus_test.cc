// Each rewritten graph is also evaluated beside the original.

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "engine/compiler/legalize.h"
#include "engine/compiler/tensor_core_shapes.h"
#include "engine/passes/pass_test_util.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

std::string Convolution(std::string_view x, const std::vector<int64_t>& w, std::string_view rest) {
  return absl::StrCat("%x = input f16", x, "\n", WeightLine("wide", w), "%w = cast(%wide) f16[",
                      absl::StrJoin(w, ","), "]\n%y = conv(%x, %w) f16", rest,
                      " channels_last\nreturn %y");
}

TEST(PlainConvolutionsTest, ATransposedOneBecomesItsPhases) {
  const Node conv = FindNode(
      GraphAfter(
          PlainConvolutions,
          Convolution("[2,5,4,6]", {6, 4, 9, 5},
                      "[2,12,15,10] groups=2 dims=[1,2] steps=[2,3] dilations=[1,1] transposed")),
      Op::kConv);
  EXPECT_FALSE(conv.attributes.transposed);
  EXPECT_EQ(conv.type.shape, (Shape{2, 6, 6, 60}));
}

TEST(PlainConvolutionsTest, PhasesOfUnequalLengthOrDilatedAreLeft) {
  EXPECT_TRUE(IsLeftAlone(
      PlainConvolutions,
      Convolution("[1,5,2]", {2, 3, 2}, "[1,11,2] dims=[0] steps=[2] dilations=[1] transposed")));
  EXPECT_TRUE(IsLeftAlone(
      PlainConvolutions,
      Convolution("[1,5,2]", {2, 2, 2}, "[1,11,2] dims=[0] steps=[2] dilations=[2] transposed")));
}

TEST(PlainConvolutionsTest, UpToFourFiltersOfAChannelBecomeDepthwise) {
  const auto groups = [](int64_t filters) {
    return FindNode(
               GraphAfter(PlainConvolutions,
                          Convolution("[1,5,3]", {3 * filters, 2, 1},
                                      absl::StrCat("[1,4,", 3 * filters,
                                                   "] groups=3 dims=[0] steps=[1] dilations=[1]"))),
               Op::kConv)
        .attributes.groups;
  };
  EXPECT_EQ(groups(4), 12);
  EXPECT_EQ(groups(5), 3);
}

TEST(PadChannelsTest, AConvolutionGetsWholeOrHalfVectors) {
  for (const auto& [channels, padded] :
       {std::pair<int64_t, int64_t>(1, 4), {4, 4}, {5, 8}, {9, 16}}) {
    const Graph graph =
        GraphAfter(PadChannels, Convolution(absl::StrCat("[1,5,", channels, "]"), {3, 2, channels},
                                            "[1,4,3] dims=[0] steps=[1] dilations=[1]"));
    EXPECT_EQ(graph[FindNode(graph, Op::kConv).operands[1]].type.shape, (Shape{8, 2, padded}));
  }
}

TEST(PadChannelsTest, OnlyALargeLinearLayerIsPadded) {
  const auto layer = [](int rows) {
    return absl::StrCat(
        "%x = input f16[", rows, ",257]\n", WeightLine("w32", {259, 257}), WeightLine("b32", {259}),
        "%w = cast(%w32) f16[259,257]\n%b = cast(%b32) f16[259]\n%y = linear(%x, %w, %b) f16[",
        rows, ",259]\nreturn %y");
  };
  const Graph graph = GraphAfter(PadChannels, layer(256));
  EXPECT_EQ(graph[FindNode(graph, Op::kLinear).operands[1]].type.shape, (Shape{264, 264}));
  EXPECT_TRUE(IsLeftAlone(PadChannels, layer(255)));
}

Graph Split(const Graph& graph, ShapeEnv& env) {
  Reporter reporter;
  return Legalizer{{.parallel_rows = 64}, true, reporter}.SplitReductions(graph, env);
}

TEST(SplitReductionsTest, ColumnsAreCutIfTheyAreLongAndFew) {
  const auto sum = [](std::string_view shape) {
    return absl::StrCat("%x = input f32", shape, "\n%y = reduce(%x) fn=max axes=[1]\nreturn %y");
  };
  EXPECT_EQ(FindNode(GraphAfter(Split, sum("[2,4400,128]")), Op::kReduce).type.shape,
            (Shape{2, 20, 1, 128}));
  EXPECT_TRUE(IsLeftAlone(Split, sum("[2,1000,1024]")));
  EXPECT_TRUE(IsLeftAlone(Split, sum("[64,1024,16]")));
  EXPECT_TRUE(IsLeftAlone(Split, sum("[1,4400,128]")));
}

// This centre is no mean, so the parts' means are far from it.
TEST(SplitReductionsTest, ThePartsOfAVarianceDoNotWaitForItsCentre) {
  for (const int length : {4096, 4099}) {
    const Graph graph = GraphAfter(Split, absl::Substitute(R"(
      %x = input f32[2,$0,32,4]
      %sum = reduce(%x) fn=add axes=[1,3]
      %centre = div(%sum, 100)
      %d = sub(%x, %centre)
      %squares = mul(%d, %d)
      %y = reduce(%squares) fn=add axes=[1,3]
      return %y)",
                                                           length));
    EXPECT_EQ(CountNodes(graph, Op::kReduce), 4);
    const Node& squares = graph[graph[graph[graph.outputs[0]].operands[0]].operands[0]];
    EXPECT_EQ(squares.attributes.fn, ScalarFn::kAdd);
    EXPECT_EQ(squares.op, Op::kMap);
  }
}

}  // namespace
}  // namespace gauntlet
