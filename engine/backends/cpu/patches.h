// A convolution of one group with channels last, as a product of its windows with panels.

#ifndef ENGINE_BACKENDS_CPU_PATCHES_H_
#define ENGINE_BACKENDS_CPU_PATCHES_H_

#include "engine/backends/cpu/conv_geometry.h"
#include "engine/backends/cpu/packed_weights.h"
#include "engine/backends/cpu/step_context.h"

namespace gauntlet::cpu {

// No array may be empty. `conv` must outlive the result.
ReadyStep PreparePatches(const ConvStep& conv, const Geometry& geometry, PackedWeights& weights);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_PATCHES_H_
