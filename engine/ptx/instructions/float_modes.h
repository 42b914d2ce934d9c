// What the modifiers of float instructions do.

#ifndef ENGINE_PTX_INSTRUCTIONS_FLOAT_MODES_H_
#define ENGINE_PTX_INSTRUCTIONS_FLOAT_MODES_H_

#include "engine/ptx/decode/form.h"

namespace gauntlet::ptx {

// Sets the rounding mode of the instruction that was emitted last.
void RoundLatest(Form& form, Rounding rounding);

// Makes that instruction flush results that are too small to zero. It rounds first, as if the
// exponent had no limit. So (1 - 2^-24) * 2^-126 gives zero, though the nearest f32 is normal.
void FlushLatest(Form& form);

// .ftz: a subnormal f32 becomes a zero of its sign.
Operand Flushed(Form& form, Operand value);

// .sat: into [0, 1], with NaN as 0. A wide value is an f64, and any other an f32.
Operand Saturated(Form& form, Operand value);

// The f32 of element `index` in a register of narrow floats.
Operand ElementAsFloat(Form& form, Operand value, Type type, int index = 0);

// Every NaN that f32 arithmetic gives has the same bits.
inline float Canonical(float value) {
  return value != value ? std::bit_cast<float>(0x7FFFFFFF) : value;
}
inline double Canonical(double value) { return value; }

}  // namespace gauntlet::ptx

#endif  // ENGINE_PTX_INSTRUCTIONS_FLOAT_MODES_H_
