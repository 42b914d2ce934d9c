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

// Neighbouring sequences, so that their caches are contiguous. Shorter ones are padded on the
// right. The padding is written past their lengths, where nothing reads it.
struct PromptGroup {
  int64_t first = 0;
  int64_t count = 0;
  int64_t tokens = 0;  // of each
};

// Nothing once every token is read. All sequences of a group have the same past. A group has at
// most `chunk` tokens, and unless it is small, at most half of them are padding.
std::optional<PromptGroup> NextGroup(std::span<const Unread> sequences, int64_t chunk);

// The same for a model that takes all sequences or none. No call writes past `room`.
std::optional<PromptGroup> NextGroupOfAll(std::span<const Unread> sequences, int64_t chunk,
                                          int64_t room);

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_PROMPT_GROUPS_H_
