// What changes from one step of a generation to the next, apart from the caches. It stays on the
// device, as one row of i64 for each sequence.

#ifndef ENGINE_STATE_PROGRESS_H_
#define ENGINE_STATE_PROGRESS_H_

#include <array>
#include <cstdint>

namespace gauntlet::state {

inline constexpr int kRecentTokens = 16;
inline constexpr int kMostStopTokens = 32;
inline constexpr int64_t kNoToken = -1;

struct Progress {
  // What the next step feeds, and where. A sequence that has stopped feeds the same token again,
  // which changes nothing in its cache.
  int64_t token = 0;
  int64_t position = 0;
  int64_t has_stopped = 0;
  int64_t steps = 0;

  uint64_t seed = 0;
  double temperature = 1;
  double top_p = 1;
  int64_t unused = 0;  // makes a row whole vectors

  // Step i puts its token at i % kRecentTokens, or kNoToken if the sequence had stopped.
  std::array<int64_t, kRecentTokens> recent{};
  std::array<int64_t, kMostStopTokens> stop_tokens{};  // filled up with kNoToken
};

inline constexpr int64_t kProgressColumns = sizeof(Progress) / sizeof(int64_t);

}  // namespace gauntlet::state

#endif  // ENGINE_STATE_PROGRESS_H_
