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
// GELU itself, not its form with tanh. The polynomial is fitted to the logarithm of the normal
// distribution's tail beyond |x|. The result is within 3e-7, and within 6e-5 of itself above -6.
inline float GeluOf16Bits(float x) {
  constexpr float kTerms[] = {-2.32465638e-07F, 3.19186416e-06F, 1.79713138e-05F,
                              -0.00073609049F,  0.00803556499F,  -0.0533487647F,
                              -0.45884419F,     -1.15116359F,    -0.99999849F};
  float exponent = kTerms[0];
#pragma unroll
  for (int i = 1; i < 9; ++i) exponent = fmaf(exponent, fabsf(x), kTerms[i]);
  const float tail = FastExp2(exponent);
  return x * (x < 0 ? tail : 1 - tail);
}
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
