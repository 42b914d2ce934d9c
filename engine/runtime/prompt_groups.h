// Chooses which sequences read their prompts in one call.

#ifndef ENGINE_RUNTIME_PROMPT_GROUPS_H_
#define ENGINE_RUNTIME_PROMPT_GROUPS_H_

#include <cstdint>
#include <optional>
#include <span>

namespace gauntlet {

// The tokens that a sequence has yet to cache.
struct Unread {
  int64_t past = 0;
  std::span<const int64_t> tokens;
};

// Neighbours, whose caches are one stretch of memory. Those with fewer tokens are padded on the
// right, and what that writes lies past their lengths.
struct PromptGroup {
  int64_t first = 0;
  int64_t count = 0;
  int64_t tokens = 0;  // of each
};

// Nothing once all is read. A group has one past, and at most `chunk` tokens, of which padding is
// no more than half unless they are few.
std::optional<PromptGroup> NextGroup(std::span<const Unread> sequences, int64_t chunk);

// The same for a model that takes all sequences or none. No call writes past `room`.
std::optional<PromptGroup> NextGroupOfAll(std::span<const Unread> sequences, int64_t chunk,
                                          int64_t room);

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_PROMPT_GROUPS_H_
