#include "engine/runtime/prompt_groups.h"

#include <array>
#include <vector>

#include "gtest/gtest.h"

namespace gauntlet {
namespace {

// From pairs of past and tokens, to the group's first sequence, count and tokens.
std::array<int64_t, 3> GroupOf(const std::vector<std::pair<int64_t, size_t>>& sequences,
                               int64_t chunk) {
  static const std::vector<int64_t> kTokens(5000);
  std::vector<Unread> unread;
  unread.reserve(sequences.size());
  for (const auto& [past, count] : sequences) unread.push_back({past, {kTokens.data(), count}});
  const PromptGroup group = NextGroup(unread, chunk).value_or(PromptGroup{-1});
  return {group.first, group.count, group.tokens};
}

using Group = std::array<int64_t, 3>;

TEST(PromptGroups, ShortPromptsShareACallHoweverRagged) {
  EXPECT_EQ(GroupOf({{0, 0}, {0, 60}, {0, 1}, {0, 2}, {0, 1}}, 8192), (Group{1, 4, 60}));
  EXPECT_EQ(GroupOf({{0, 0}, {3, 0}}, 8192)[0], -1);
}

TEST(PromptGroups, LongOnesAreNeitherMostlyPaddingNorPastTheChunk) {
  EXPECT_EQ(GroupOf({{0, 1000}, {0, 10}, {0, 10}}, 8192), (Group{0, 2, 1000}));
  EXPECT_EQ(GroupOf({{0, 2046}, {0, 2046}, {0, 2046}}, 4096), (Group{0, 2, 2046}));
  EXPECT_EQ(GroupOf({{0, 5000}, {0, 5000}}, 4096), (Group{0, 1, 4096}));
}

// Padding could otherwise pass the capacity of a sequence that is nearly full.
TEST(PromptGroups, AGroupHasOnePastAndNoIdleSequence) {
  EXPECT_EQ(GroupOf({{0, 9}, {7, 1}}, 8192), (Group{0, 1, 9}));
  EXPECT_EQ(GroupOf({{0, 9}, {0, 0}, {0, 9}}, 8192), (Group{0, 1, 9}));
}

}  // namespace
}  // namespace gauntlet
