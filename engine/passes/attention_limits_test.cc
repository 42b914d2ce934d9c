// Where the search for an attention stops, and the ranks and types that it takes.

#include "absl/strings/substitute.h"
#include "engine/passes/pass_test_util.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

// `middle` goes from the scores %s to the weights %p.
std::string OnSmallHeads(std::string_view middle, std::string_view outputs = "%y") {
  return absl::Substitute(R"(
    %q = input f32[2,2,3,4]
    %k = input f32[2,2,4,3]
    %v = input f32[2,2,3,4]
    %keep = input bool[2,2,3,3]
    %bias = input f32[2,2,3,3]
    %s = matmul(%q, %k)
    $0
    %y = matmul(%p, %v)
    return $1)",
                          middle, outputs);
}

bool IsFused(std::string_view text) {
  return CountNodes(GraphAfter(FuseAttention, text), Op::kAttention) == 1;
}

bool FusesEdits(const std::string& lines) {
  return IsFused(OnSmallHeads(lines + "\n%p = softmax(%m) axis=3"));
}

TEST(AttentionLimits, AScaleMovesOnlyWithin2To20OfOne) {
  EXPECT_TRUE(FusesEdits("%m = div(%s, 1048576)"));
  EXPECT_FALSE(FusesEdits("%m = div(%s, 1048580)"));
  EXPECT_TRUE(FusesEdits("%m = mul(%s, 1048576)"));
  EXPECT_FALSE(FusesEdits("%m = mul(%s, 1048580)"));
  EXPECT_FALSE(FusesEdits("%a = div(%s, 2048)\n%m = div(%a, 2048)"));
  EXPECT_FALSE(FusesEdits("%m = mul(%s, -2)"));
}

TEST(AttentionLimits, ElevenEditsAreFollowed) {
  const auto fuses = [](int count) {
    std::string lines = "%e0 = identity(%s)\n";
    for (int i = 1; i < count; ++i)
      lines += absl::Substitute("%e$0 = add(%e$1, %bias)\n", i, i - 1);
    return FusesEdits(lines + absl::Substitute("%m = add(%e$0, %bias)", count - 1));
  };
  EXPECT_TRUE(fuses(11));
  EXPECT_FALSE(fuses(12));
}

TEST(AttentionLimits, OnlyAUniformFillIsAMask) {
  EXPECT_FALSE(FusesEdits("%m = select(%keep, %s, %bias)"));
  EXPECT_FALSE(FusesEdits("%m = sub(%bias, %s)"));
  EXPECT_FALSE(FusesEdits("%m = exp(%bias)"));
  EXPECT_FALSE(FusesEdits("%m = add(%bias, 2)"));
  EXPECT_FALSE(
      FusesEdits("%r = reshape(%s) f32[2,2,9,1]\n%e = add(%r, 2)\n"
                 "%m = reshape(%e) f32[2,2,3,3]"));
  EXPECT_TRUE(
      FusesEdits("%a = select(%keep, %s, -3)\n%n = less(%bias, 0)\n"
                 "%b = select(%n, -5, %a)\n%m = add(%b, %bias)"));
}

TEST(AttentionLimits, WeightsAreClearedOnlyToZeroAndOnlyIfUnshared) {
  const std::string weights =
      "%w = softmax(%s) axis=3\n%bad = is_nan(%w)\n%rows = reduce(%keep) fn=min axes=[3]\n";
  const auto fuses = [&](const std::string& lines, std::string_view outputs = "%y") {
    return IsFused(OnSmallHeads(weights + lines, outputs));
  };
  EXPECT_TRUE(fuses("%p = select(%bad, 0, %w)"));
  EXPECT_FALSE(fuses("%p = select(%bad, 1, %w)"));
  EXPECT_FALSE(fuses("%p = select(%bad, 0, %w)", "%y, %bad"));
  EXPECT_FALSE(fuses("%p = select(%bad, 0, %w)", "%y, %w"));
  EXPECT_FALSE(fuses("%other = is_nan(%bias)\n%p = select(%other, 0, %w)"));
  EXPECT_FALSE(fuses("%large = is_inf(%w)\n%p = select(%large, 0, %w)"));
  EXPECT_FALSE(fuses("%p = select(%rows, 1, %w)"));
  EXPECT_FALSE(fuses("%p = select(%rows, 0, %w)", "%y, %w"));
  EXPECT_FALSE(fuses("%columns = reduce(%keep) fn=min axes=[2]\n%p = select(%columns, 0, %w)"));
  const std::string cast =
      "%h = cast(%s) f64[2,2,3,3]\n%wide = softmax(%h) axis=3\n%n = cast(%wide) f32[2,2,3,3]\n"
      "%nan = is_nan(%n)\n%p = select(%nan, 0, %n)";
  EXPECT_TRUE(fuses(cast));
  EXPECT_FALSE(fuses(cast, "%y, %wide"));
}

// The type of the fused queries, where they come with the leading axes `given` and are multiplied
// with those of `used`.
std::string QueriesOf(std::string_view given, std::string_view used, int axis) {
  const Graph graph = GraphAfter(FuseAttention, absl::Substitute(R"(
    %x = input f32[$0 3,4]
    %q = reshape(%x) f32[$1 3,4]
    %k = input f32[$1 4,5]
    %v = input f32[$1 5,4]
    %s = matmul(%q, %k)
    %p = softmax(%s) axis=$2
    %y = matmul(%p, %v)
    return %y)",
                                                                 given, used, axis));
  return graph[FindNode(graph, Op::kAttention).operands[0]].type.ToString();
}

TEST(AttentionLimits, LeadingAxesSplitIntoBatchAndHeads) {
  EXPECT_EQ(QueriesOf("", "", 1), "f32[1,1,3,4]");
  EXPECT_EQ(QueriesOf("6,", "6,", 2), "f32[6,1,3,4]");
  EXPECT_EQ(QueriesOf("2,3,", "6,", 2), "f32[2,3,3,4]");
  EXPECT_EQ(QueriesOf("6,", "2,3,", 3), "f32[2,3,3,4]");
  EXPECT_EQ(QueriesOf("2,3,2,", "2,3,2,", 4), "f32[6,2,3,4]");
}

TEST(AttentionLimits, MixedTypesMeetInTheWiderOne) {
  const auto type_of = [](std::string_view scores, std::string_view values) {
    return FindNode(GraphAfter(FuseAttention, absl::Substitute(R"(
      %q = input $0[3,3]
      %v = input $1[3,3]
      %s = matmul(%q, %q)
      %w = softmax(%s) axis=1
      %p = cast(%w) $1[3,3]
      %y = matmul(%p, %v)
      return %y)",
                                                               scores, values)),
                    Op::kAttention)
        .type.dtype;
  };
  EXPECT_EQ(type_of("f16", "f16"), DType::kF16);
  EXPECT_EQ(type_of("f32", "f16"), DType::kF32);
  EXPECT_EQ(type_of("f64", "f16"), DType::kF64);
}

TEST(AttentionLimits, HeadsAreSharedOnlyIfKeysAndValuesRepeatAlike) {
  // Keys and values start as `k` and `v`, and are broadcast to `wide_k` and `wide_v`.
  const auto key_heads = [](std::string_view k, std::string_view wide_k, std::string_view v,
                            std::string_view wide_v) {
    const Graph graph = GraphAfter(FuseAttention, absl::Substitute(R"(
      %q = input f32[2,6,3,4]
      %k = input f32[$0]
      %v = input f32[$2]
      %ks = broadcast(%k) f32[$1]
      %vs = broadcast(%v) f32[$3]
      %k4 = reshape(%ks) f32[2,6,5,4]
      %v4 = reshape(%vs) f32[2,6,5,4]
      %kt = transpose(%k4) axes=[0,1,3,2]
      %s = matmul(%q, %kt)
      %p = softmax(%s) axis=3
      %y = matmul(%p, %v4)
      return %y)",
                                                                   k, wide_k, v, wide_v));
    return graph[FindNode(graph, Op::kAttention).operands[1]].type.shape[1].constant();
  };
  EXPECT_EQ(key_heads("2,2,1,5,4", "2,2,3,5,4", "2,2,1,5,4", "2,2,3,5,4"), 2);
  EXPECT_EQ(key_heads("2,2,1,5,4", "2,2,3,5,4", "2,3,1,5,4", "2,3,2,5,4"), 6);
  EXPECT_EQ(key_heads("2,2,1,5,4", "2,2,3,5,4", "2,6,5,4", "2,6,5,4"), 6);
  EXPECT_EQ(key_heads("2,1,3,5,4", "2,2,3,5,4", "2,1,3,5,4", "2,2,3,5,4"), 6);
  EXPECT_EQ(key_heads("4,1,5,4", "4,3,5,4", "4,1,5,4", "4,3,5,4"), 6);
  EXPECT_EQ(key_heads("2,3,1,10,4", "2,3,1,10,4", "2,3,1,10,4", "2,3,1,10,4"), 6);
}

}  // namespace
}  // namespace gauntlet
