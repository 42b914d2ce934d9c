// How the codes of a quantized matrix [rows, K] map to values.

#ifndef ENGINE_BASE_SCALING_H_
#define ENGINE_BASE_SCALING_H_

#include <array>
#include <cstdint>
#include <string_view>

namespace gauntlet {

// Scales multiply. They are f32 unless stated, and laid out as cuBLASLt reads them.
enum class Scaling : uint8_t {
  kNone,
  kTensor,  // one
  kRow,     // [rows]
  // Activations: [K / 128, rows]. Weights: [rows / 128, K / 128 rounded up to 4].
  kBlock128,
  // One per 32 (as e8m0) or 16 (as e4m3) elements, in tiles of 128 rows by 4 scales.
  kMicro32,
  kMicro16,
  // Unsigned 4-bit codes, two to a byte, with [rows, K / 128, 2] pairs of scale and offset.
  kGroup128,
  // Unsigned codes of 2, 4 or 8 bits, the first in a byte's low bits, in G groups to a row. A value
  // is (code - zero) * scale. The scales [rows, G] are of any float type. The zeros are so too, or
  // are packed as the codes are, with each row in whole bytes. With none, zero is the middle code.
  kGroups,
};

inline constexpr auto kScalingNames = std::to_array<std::string_view>(
    {"none", "tensor", "row", "block128", "micro32", "micro16", "group128", "groups"});

constexpr std::string_view ScalingName(Scaling scaling) {
  return kScalingNames.at(static_cast<size_t>(scaling));
}

}  // namespace gauntlet

#endif  // ENGINE_BASE_SCALING_H_
