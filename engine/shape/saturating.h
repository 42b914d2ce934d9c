// Integer arithmetic that stops at the ends of the range, which stand for infinity.

#ifndef ENGINE_SHAPE_SATURATING_H_
#define ENGINE_SHAPE_SATURATING_H_

#include <algorithm>
#include <cstdint>
#include <limits>

namespace gauntlet {

inline constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

inline int64_t Saturate(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, -kUnbounded, kUnbounded));
}
inline int64_t SaturatingAdd(int64_t a, int64_t b) {
  return Saturate(static_cast<__int128>(a) + b);
}
inline int64_t SaturatingMul(int64_t a, int64_t b) {
  return Saturate(static_cast<__int128>(a) * b);
}

}  // namespace gauntlet

#endif  // ENGINE_SHAPE_SATURATING_H_
