// Convolutions: in oneDNN's own kernels, or as products of patches with panels of the filters.

#ifndef ENGINE_BACKENDS_CPU_CONV_H_
#define ENGINE_BACKENDS_CPU_CONV_H_

#include <string>

#include "engine/backends/cpu/packed_weights.h"
#include "engine/backends/cpu/step_context.h"

namespace gauntlet::cpu {

// One of u8 has filters of i8, sums into i32, has one group and channels last, and is not
// transposed.
std::string ConvPath(const ConvStep& conv);

// `conv` must outlive the result.
ReadyStep PrepareConv(const ConvStep& conv, const Bindings& bindings, PackedWeights& weights);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_CONV_H_
