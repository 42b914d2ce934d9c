// Floats of fewer than 32 bits. This shares nothing with the engine's own, which it checks.

#ifndef ENGINE_PTX_DECODE_NARROW_FLOATS_H_
#define ENGINE_PTX_DECODE_NARROW_FLOATS_H_

#include <bit>
#include <cstdint>
#include <limits>

namespace gauntlet::ptx {

// In the order of the modifiers .rn, .rz, .rm, .rp and .rna.
enum class Rounding : uint8_t { kNearestEven, kTowardZero, kDown, kUp, kNearestAway };

struct NarrowFloat {
  int exponent_bits = 0;
  int fraction_bits = 0;
  uint32_t largest = 0;  // the code of the largest finite value
  bool has_infinity = false;
  uint32_t nan = 0;  // what a NaN is converted to

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr uint32_t sign() const { return 1U << (exponent_bits + fraction_bits); }

  float Decode(uint32_t code) const {
    const uint32_t magnitude = code & (sign() - 1);
    // Moving the fields into a float gives the right value, except for a power of two.
    float value = std::bit_cast<float>(magnitude << (23 - fraction_bits)) *
                  std::bit_cast<float>(static_cast<uint32_t>(254 - bias()) << 23);
    if (magnitude > largest) {
      if (!has_infinity || magnitude != largest + 1) return std::bit_cast<float>(0x7FFFFFFF);
      value = std::numeric_limits<float>::infinity();
    }
    return (code & sign()) != 0 ? -value : value;
  }

  // With `saturates`, what is too large becomes the largest finite value, infinity included.
  uint32_t Encode(double value, Rounding rounding = Rounding::kNearestEven,
                  bool saturates = false) const;
};

inline constexpr NarrowFloat kF16{5, 10, 0x7BFF, true, 0x7FFF};
inline constexpr NarrowFloat kBF16{8, 7, 0x7F7F, true, 0x7FFF};
inline constexpr NarrowFloat kTF32{8, 10, 0x3FBFF, true, 0x3FFFF};  // the upper 19 bits of a word
inline constexpr NarrowFloat kE4M3{4, 3, 0x7E, false, 0x7F};
inline constexpr NarrowFloat kE5M2{5, 2, 0x7B, true, 0x7F};
inline constexpr NarrowFloat kE2M1{2, 1, 0x7, false, 0x7};

}  // namespace gauntlet::ptx

#endif  // ENGINE_PTX_DECODE_NARROW_FLOATS_H_
