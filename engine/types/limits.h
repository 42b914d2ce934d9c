// The size past which a model is taken to be damaged, rather than too large for this machine.

#ifndef ENGINE_TYPES_LIMITS_H_
#define ENGINE_TYPES_LIMITS_H_

#include <cstdint>
#include <string_view>

#include "engine/types/status.h"

namespace gauntlet {

// The limit for a tensor that is stored whole. Broadcast, fused and sparse ones may be larger.
inline constexpr int64_t kMaxTensorBytes = int64_t{512} << 30;

inline absl::Status TensorTooLarge(std::string_view type, int64_t bytes) {
  return BadInput(type, " is too large: it takes ", bytes >> 30, " GiB, and the limit is ",
                  kMaxTensorBytes >> 30, " GiB");
}

}  // namespace gauntlet

#endif  // ENGINE_TYPES_LIMITS_H_
