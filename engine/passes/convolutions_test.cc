#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "engine/passes/pass_test_util.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

constexpr char kSame[] = " f32[2,4,h,4] dims=[1,1] steps=[1,1] dilations=[1,1]";

std::string ConvWith(const std::string& attributes) {
  const int64_t per_group = attributes.find("groups=2") == std::string::npos ? 4 : 2;
  return "symbol h = 5\n%x = input f32[2,4,h,4]" + WeightLine("w", {4, per_group, 3, 3}) +
         WeightLine("a", {4, 1, 1}) + WeightLine("b", {4, 1, 1}) + "%c = conv(%x, %w)" + kSame +
         attributes + "\n";
}

TEST(FoldIntoConv, FoldsABatchNormWithOrWithoutABias) {
  for (const char* attributes : {"", " groups=2", " transposed", " groups=2 transposed"}) {
    for (const std::string first : {"%t = add(%c, %b)\n", "%t = identity(%c)\n"}) {
      EXPECT_EQ(After(FoldIntoConv,
                      ConvWith(attributes) + first +
                          "%d = sub(%t, %a)\n%e = div(%d, %b)\n%y = add(%a, %e)\nreturn %y"),
                "add(conv(in0, w), w)")
          << attributes;
    }
  }
}

TEST(FoldIntoConv, LeavesWhatIsNotPerChannelOrIsShared) {
  EXPECT_TRUE(IsLeftAlone(FoldIntoConv,
                          ConvWith("") + WeightLine("row", {4}) + "%y = mul(%c, %row)\nreturn %y"));
  EXPECT_TRUE(IsLeftAlone(FoldIntoConv, ConvWith("") + "%y = mul(%c, %a)\nreturn %y, %c"));
  EXPECT_TRUE(IsLeftAlone(FoldIntoConv, ConvWith("") + "%y = div(%a, %c)\nreturn %y"));
}

TEST(ChannelsLast, LeavesTransposesOnlyAtTheEnds) {
  const Graph graph = GraphAfter(ChannelsLast, ConvWith("") + R"(
    %biased = add(%c, %b)
    %active = relu(%biased)
    %zero = constant f32[] values=[0]
    %padded = pad(%active, %zero) f32[2,4,h + 2,4] dims=[0,0,1,0]
    %windows = windows(%padded) f32[2,4,h,4,3] axis=2 steps=[1] dilations=[1]
    %peaks = reduce(%windows) fn=max axes=[4]
    %pooled = reshape(%peaks) f32[2,4,h,4]
    %joined = concat(%pooled, %active) axis=1
    %part = slice(%joined) f32[2,4,h,4] dims=[0,1,0,3] steps=[1,2,1,-1]
    %d = conv(%part, %w))" + kSame + R"(
    %mean = reduce(%d) fn=add axes=[2,3]
    %gated = mul(%d, %mean)
    %y = add(%gated, %x)
    return %y)");
  EXPECT_EQ(CountNodes(graph, Op::kTranspose), 2);
  EXPECT_TRUE(FindNode(graph, Op::kConv).attributes.channels_last);
}

TEST(ChannelsLast, NormalizesGroupsWithoutLeavingIt) {
  const Graph graph = GraphAfter(ChannelsLast, ConvWith("") + R"(
    %groups = reshape(%c) f32[2,2,8*h]
    %normal = norm(%groups) axis=2 scalar=0.00001 centered
    %image = reshape(%normal) f32[2,4,h,4]
    %y = conv(%image, %w))" + kSame + "\nreturn %y");
  EXPECT_EQ(CountNodes(graph, Op::kTranspose), 2);
  EXPECT_EQ(FindNode(graph, Op::kReduce).attributes.axes, (std::vector{1, 3}));
}

TEST(ChannelsLast, NormalizesInstancesWithoutLeavingIt) {
  const Graph graph = GraphAfter(
      ChannelsLast,
      ConvWith("") + "%normal = norm(%c) axis=2 scalar=0.00001 centered\n%y = conv(%normal, %w)" +
          kSame + "\nreturn %y");
  EXPECT_EQ(CountNodes(graph, Op::kTranspose), 2);
  EXPECT_EQ(CountNodes(graph, Op::kNorm), 0);
}

// Tokens become an image by a transpose and a reshape, in either order.
TEST(ChannelsLast, SinksTheModelsOwnTransposeToAnImage) {
  for (const std::string image :
       {"%a = reshape(%x) f32[2,3,5,4]\n%image = transpose(%a) axes=[0,3,1,2]",
        "%a = transpose(%x) axes=[0,2,1]\n%image = reshape(%a) f32[2,4,3,5]"}) {
    const std::string text =
        "%x = input f32[2,15,4]\n" + image + "\n" + WeightLine("w", {4, 4, 1, 1}) + R"(
      %rows = constant i64[6] values=[0,0,1,1,2,2]
      %tall = gather(%image, %rows) axis=2
      %y = conv(%tall, %w) f32[2,4,6,5] dims=[0,0] steps=[1,1] dilations=[1,1]
      return %y)";
    EXPECT_EQ(After(ChannelsLast, text), "transpose(conv(gather(in0, w), w))");
  }
}

TEST(ChannelsLast, ResizesChannelsThatAreNoVectorsWhereTheyAreFirst) {
  EXPECT_EQ(After(ChannelsLast, ConvWith("") + R"(
    %three = slice(%c) f32[2,3,h,4] dims=[0,0,0,0] steps=[1,1,1,1]
    %columns = constant i64[6] values=[0,0,1,2,3,3]
    %y = gather(%three, %columns) axis=3
    return %y)"),
            "gather(transpose(slice(conv(transpose(in0), w))), w)");
}

TEST(ChannelsLast, CancelsTheModelsOwnTransposeToTokens) {
  EXPECT_EQ(
      After(ChannelsLast,
            ConvWith("") +
                "%flat = reshape(%c) f32[2,4,4*h]\n%y = transpose(%flat) axes=[0,2,1]\nreturn %y"),
      "conv(transpose(in0), w)");
}

TEST(FoldIntoConv, LeavesAScaleOrShiftThatF16CouldNotHold) {
  for (const char* attributes : {"", " groups=2 transposed"}) {
    for (const std::string extreme : {"1e6", "1e-6"}) {
      EXPECT_TRUE(IsLeftAlone(FoldIntoConv, ConvWith(attributes) +
                                                "%s = constant f32[4,1,1] values=[1,1," + extreme +
                                                ",1]\n%y = mul(%c, %s)\nreturn %y"));
    }
  }
  EXPECT_TRUE(
      IsLeftAlone(FoldIntoConv, ConvWith("") + "%t = add(%c, 1e6)\n%y = mul(%t, %a)\nreturn %y"));
}

// A filter [4,2,1,2] of two groups, with 1 everywhere but at `position`, times a scale likewise.
bool Folds(std::string_view kind, int position, double weight, int channel, double scale) {
  std::vector<double> weights(16, 1);
  std::vector<double> scales(4, 1);
  weights[position] = weight;
  scales[channel] = scale;
  const std::string text = absl::Substitute(
      R"(%x = input f32[1,4,1,3]
         %w = constant f32[4,2,1,2] values=[$0]
         %s = constant f32[4,1,1] values=[$1]
         %c = conv(%x, %w) f32[1,4,1,2] dims=[0,0] steps=[1,1] dilations=[1,1] groups=2 $2
         %y = mul(%c, %s)
         return %y)",
      absl::StrJoin(weights, ","), absl::StrJoin(scales, ","), kind);
  return After(FoldIntoConv, text) == "conv(in0, w)";
}

TEST(FoldIntoConv, JudgesEachChannelByItsOwnWeights) {
  for (int position = 0; position < 16; ++position) {
    for (int channel = 0; channel < 4; ++channel) {
      EXPECT_EQ(Folds("", position, -16384, channel, 1.5), channel != position / 4);
      EXPECT_EQ(Folds("transposed", position, 16384, channel, 1.5),
                channel != position / 8 * 2 + position / 2 % 2);
    }
  }
}

TEST(FoldIntoConv, FoldsUpToTheEdgesOfItsRange) {
  EXPECT_TRUE(Folds("", 0, 1, 0, -16384));
  EXPECT_FALSE(Folds("", 0, 1, 0, 16385));
  EXPECT_TRUE(Folds("", 0, 64, 0, 0.0000152588));  // just over 2^-16
  EXPECT_TRUE(Folds("", 0, 4, 0, 0.000245));
  EXPECT_FALSE(Folds("", 0, 4, 0, 0.000244));
  EXPECT_TRUE(Folds("", 0, 1, 0, 0));
}

TEST(FoldIntoConv, JoinsTwoShiftsButLeavesOne) {
  const auto after = [](const std::string& lines) {
    return After(FoldIntoConv, ConvWith("") + lines + "\nreturn %y");
  };
  EXPECT_EQ(after("%y = sub(%c, %a)"), "sub(conv(in0, w), w)");
  EXPECT_EQ(after("%t = sub(%c, %a)\n%y = sub(%t, %b)"), "add(conv(in0, w), w)");
  EXPECT_EQ(after("%t = sub(%a, %c)\n%y = mul(%t, %b)"), "mul(sub(w, conv(in0, w)), w)");
  EXPECT_EQ(after("%t = mul(%a, %c)\n%y = mul(%t, %b)"), "conv(in0, w)");
  EXPECT_EQ(after("%y = max(%c, %a)"), "max(conv(in0, w), w)");
}

TEST(FoldIntoConv, LooksThroughF32ButNotThroughANarrowerType) {
  const auto after = [](std::string_view own, std::string_view other, bool is_input = false) {
    return After(FoldIntoConv,
                 absl::Substitute(R"(
      %x = input $0[1,2,3]
      %w = $2
      %s = constant $1[2,1] values=[2,3]
      %c = conv(%x, %w) $0[1,2,3] dims=[0] steps=[1] dilations=[1]
      %cast = cast(%c) $1[1,2,3]
      %y = mul(%cast, %s)
      return %y)",
                                  own, other,
                                  absl::Substitute(is_input ? "input $0[2,2,1]"
                                                            : "constant $0[2,2,1] values=[1,2,3,4]",
                                                   own)));
  };
  EXPECT_EQ(after("f16", "f32"), "cast(conv(in0, w))");
  EXPECT_EQ(after("f32", "f16"), "mul(cast(conv(in0, w)), w)");
  EXPECT_EQ(after("f32", "f32", /*is_input=*/true), "mul(conv(in0, in1), w)");
}

TEST(ChannelsLast, SinksThroughCastsBroadcastsAndGathersByAVector) {
  const auto last_op = [](const std::string& lines) {
    const Graph graph = GraphAfter(ChannelsLast, ConvWith("") + lines + "\nreturn %y");
    return OpName(graph[graph.outputs[0]].op);
  };
  EXPECT_EQ(last_op("%y = cast(%c) f64[2,4,h,4]"), "transpose");
  EXPECT_EQ(last_op("%y = concat(%x, %c) axis=3"), "transpose");
  EXPECT_EQ(last_op("%y = sub(%x, %c)"), "transpose");
  EXPECT_EQ(last_op("%y = reduce(%c) fn=max axes=[1,2]"), "transpose");
  EXPECT_EQ(last_op("%i = constant i64[3] values=[3,0,1]\n%y = gather(%c, %i) axis=1"),
            "transpose");
  EXPECT_EQ(last_op("%i = constant i64[1,2] values=[3,0]\n%y = gather(%c, %i) axis=1"), "gather");
  EXPECT_EQ(last_op("%y = softmax(%c) axis=1"), "softmax");
}

TEST(ChannelsLast, SpellsOutOnlyANormOverWholeChannelsOfOneImage) {
  const auto keeps_norm = [](std::string_view image, std::string_view groups, int axis) {
    return CountNodes(GraphAfter(ChannelsLast, absl::Substitute(R"(
      symbol n = 2
      %x = input f32$0
      %w = input f32[4,4,1]
      %c = conv(%x, %w) f32$0 dims=[0] steps=[1] dilations=[1]
      %groups = reshape(%c) f32$1
      %y = norm(%groups) axis=$2 scalar=0.001 centered
      return %y)",
                                                                image, groups, axis)),
                      Op::kNorm) == 1;
  };
  EXPECT_FALSE(keeps_norm("[2,4,6]", "[2,2,12]", 2));
  EXPECT_FALSE(keeps_norm("[2,4,6]", "[2,1,24]", 2));
  EXPECT_TRUE(keeps_norm("[2,4,6]", "[2,2,12]", 1));
  EXPECT_TRUE(keeps_norm("[2,4,6]", "[1,2,24]", 2));
  EXPECT_TRUE(keeps_norm("[2,4,6]", "[2,3,8]", 2));
  EXPECT_FALSE(keeps_norm("[2,4,6]", "[2,4,2,3]", 2));
  EXPECT_TRUE(keeps_norm("[2,4,n]", "[2,n,4]", 2));
}

TEST(ChannelsLast, LeavesAConvolutionThatIsSoAlready) {
  EXPECT_TRUE(IsLeftAlone(ChannelsLast, R"(
    %x = input f32[1,5,2]
    %w = input f32[3,1,2]
    %y = conv(%x, %w) f32[1,5,3] dims=[0] steps=[1] dilations=[1] channels_last
    return %y)"));
}

}  // namespace
}  // namespace gauntlet
