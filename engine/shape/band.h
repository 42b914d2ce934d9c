// The diagonals of a matrix that an attention keeps.

#ifndef ENGINE_SHAPE_BAND_H_
#define ENGINE_SHAPE_BAND_H_

#include <cstdint>

#include "engine/shape/dim.h"

namespace gauntlet {

// Keeps the elements with lower <= column - row <= upper.
struct Band {
  // Longer than any sequence, yet small enough that adding a position to it fits in 32 bits.
  static constexpr int64_t kNoLimit = int64_t{1} << 30;

  Dim lower = -kNoLimit;
  Dim upper = kNoLimit;

  bool has_lower() const { return lower != -kNoLimit; }
  bool has_upper() const { return upper != kNoLimit; }
  bool keeps_all() const { return !has_lower() && !has_upper(); }

  // What both keep.
  Band Within(const Band& other) const {
    return {!has_lower()         ? other.lower
            : !other.has_lower() ? lower
                                 : Max(lower, other.lower),
            !has_upper()         ? other.upper
            : !other.has_upper() ? upper
                                 : Min(upper, other.upper)};
  }
  bool operator==(const Band&) const = default;
};

}  // namespace gauntlet

#endif  // ENGINE_SHAPE_BAND_H_
