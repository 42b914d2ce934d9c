// Floating-point formats of 16 bits and fewer. NVRTC compiles this file too, so that the host and
// the device round alike; it may use nothing but <cmath>.

#ifndef ENGINE_BASE_SMALL_FLOAT_H_
#define ENGINE_BASE_SMALL_FLOAT_H_

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

namespace gauntlet {

struct SmallFloat {
  int bits;
  int mantissa_bits;
  int bias;
  unsigned largest;   // the code of the largest finite value
  unsigned infinity;  // 0 if there is none
  unsigned nan;       // what NaN converts to; the "fnuz" formats spend negative zero on it

  constexpr unsigned sign() const { return 1U << (bits - 1); }
};

constexpr SmallFloat Float16() { return {16, 10, 15, 0x7BFF, 0x7C00, 0x7E00}; }
constexpr SmallFloat BFloat16() { return {16, 7, 127, 0x7F7F, 0x7F80, 0x7FC0}; }
constexpr SmallFloat E4M3() { return {8, 3, 7, 0x7E, 0, 0x7F}; }
constexpr SmallFloat E4M3Fnuz() { return {8, 3, 8, 0x7F, 0, 0x80}; }
constexpr SmallFloat E5M2() { return {8, 2, 15, 0x7B, 0x7C, 0x7F}; }
constexpr SmallFloat E5M2Fnuz() { return {8, 2, 16, 0x7F, 0, 0x80}; }
constexpr SmallFloat E2M1() { return {4, 1, 1, 0x7, 0, 0x7}; }

inline float QuietNan() { return nanf(""); }
inline float Infinity() { return ldexpf(1.0F, 200); }

inline float DecodeSmallFloat(SmallFloat format, unsigned code) {
  if (format.nan == format.sign() && code == format.nan) return QuietNan();
  const unsigned magnitude = code & (format.sign() - 1);
  float value = magnitude == format.infinity ? Infinity() : QuietNan();
  if (magnitude <= format.largest) {
    const int exponent = static_cast<int>(magnitude >> format.mantissa_bits);
    const unsigned implicit_one = 1U << format.mantissa_bits;
    const unsigned mantissa = (magnitude & (implicit_one - 1)) | (exponent > 0 ? implicit_one : 0);
    value = ldexpf(static_cast<float>(mantissa),
                   (exponent > 0 ? exponent : 1) - format.bias - format.mantissa_bits);
  }
  return (code & format.sign()) != 0 ? -value : value;
}

// Rounds to nearest even. Overflow gives the largest value if `saturate`, else infinity or NaN.
inline unsigned EncodeSmallFloat(SmallFloat format, double value, bool saturate) {
  if (value != value) return format.nan;
  const unsigned sign = copysign(1.0, value) < 0 ? format.sign() : 0;
  const double magnitude = fmin(fabs(value), 1e60);
  int exponent = 0;
  frexp(magnitude, &exponent);
  const int biased = magnitude == 0 || exponent + format.bias < 2 ? 1 : exponent - 1 + format.bias;
  // A mantissa that rounds up carries into the exponent.
  const double mantissa = rint(ldexp(magnitude, format.mantissa_bits + format.bias - biased));
  const unsigned code = ((biased - 1U) << format.mantissa_bits) + static_cast<unsigned>(mantissa);
  if (code == 0 && format.nan == format.sign()) return 0;
  if (code <= format.largest) return sign | code;
  if (saturate) return sign | format.largest;
  return sign | (format.infinity != 0 ? format.infinity : format.nan);
}

// E8M0 is a bare power of two, with no sign and no zero.
inline float DecodeE8M0(unsigned code) {
  return code == 0xFF ? QuietNan() : ldexpf(1.0F, static_cast<int>(code) - 127);
}

// Rounds the magnitude up, so that a scale never clips.
inline unsigned EncodeE8M0(double value, bool saturate) {
  if (value != value) return 0xFF;
  int exponent = 0;
  const double fraction = frexp(fmax(fmin(fabs(value), 1e60), 1e-60), &exponent);
  const int code = exponent + (fraction == 0.5 ? 126 : 127);
  if (code > 0xFE) return saturate ? 0xFE : 0xFF;
  return code < 0 ? 0 : code;
}

}  // namespace gauntlet

#endif  // ENGINE_BASE_SMALL_FLOAT_H_
