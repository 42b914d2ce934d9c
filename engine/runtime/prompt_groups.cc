#include "engine/runtime/prompt_groups.h"

#include <algorithm>

namespace gauntlet {
namespace {

// Up to this many tokens, a call's time goes to reading the weights, so padding is free.
constexpr int64_t kFewTokens = 256;

}  // namespace

std::optional<PromptGroup> NextGroup(std::span<const Unread> sequences, int64_t chunk) {
  const auto first =
      std::ranges::find_if(sequences, [](const Unread& next) { return !next.tokens.empty(); });
  if (first == sequences.end()) return {};
  PromptGroup group{.first = first - sequences.begin()};
  int64_t given = 0;
  for (const Unread& next : sequences.subspan(group.first)) {
    const int64_t own = std::min(std::ssize(next.tokens), chunk);
    const int64_t longest = std::max(group.tokens, own);
    const int64_t padded = longest * (group.count + 1);
    given += own;
    if (own == 0 || next.past != first->past || padded > chunk ||
        padded > std::max(2 * given, kFewTokens))
      break;
    group.tokens = longest;
    ++group.count;
  }
  return group;
}

std::optional<PromptGroup> NextGroupOfAll(std::span<const Unread> sequences, int64_t chunk,
                                          int64_t room) {
  int64_t longest = 0;
  int64_t allowed = std::max<int64_t>(chunk / std::ssize(sequences), 1);
  for (const Unread& sequence : sequences) {
    longest = std::max(longest, std::ssize(sequence.tokens));
    allowed = std::min(allowed, room - sequence.past);
  }
  if (longest == 0) return {};
  return PromptGroup{0, std::ssize(sequences), std::min(longest, allowed)};
}

}  // namespace gauntlet
