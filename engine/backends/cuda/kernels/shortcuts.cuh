// Quicker forms of scalar functions, for results that are about to lose most of their bits.

#pragma once

#include "engine/backends/cuda/kernels/prelude.cuh"

inline float QuickReciprocal(float x) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

// These are right to about 20 bits, and are for 16-bit floats.
inline float ExpOf16Bits(float x) { return __expf(x); }
inline float SigmoidOf16Bits(float x) { return QuickReciprocal(1 + FastExp2(x * -kLog2E)); }
inline float GeluTanhOf16Bits(float x) {
  constexpr float kLinear = -1.59576912F * kLog2E;
  return x * QuickReciprocal(1 + FastExp2(x * fmaf(x * x, kLinear * 0.044715F, kLinear)));
}

// Many divisions by one number, with no branch. A quotient is the IEEE one, unless it is above 2^60
// or below 2^-30, where a saturating cast to 8 bits cannot tell.
struct Divisor {
  float gain;  // a power of two that keeps the reciprocal and the remainders normal
  float value, reciprocal;

  explicit Divisor(float x)
      : gain(fabsf(x) < 0x1p-60F  ? 0x1p88F
             : fabsf(x) > 0x1p60F ? 0x1p-64F
                                  : 1),
        value(x * gain),
        reciprocal(1 / value) {}

  float Into(float dividend) const {
    dividend *= gain;
    const float estimate = dividend * reciprocal;
    const float quotient = fmaf(-fmaf(estimate, value, -dividend), reciprocal, estimate);
    // The estimate is right where an infinity or a zero spoils the correction.
    return fabsf(quotient) > 0 ? quotient : estimate;
  }
};
