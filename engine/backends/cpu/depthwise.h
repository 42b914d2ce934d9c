// A convolution with channels last and one filter for each channel.

#ifndef ENGINE_BACKENDS_CPU_DEPTHWISE_H_
#define ENGINE_BACKENDS_CPU_DEPTHWISE_H_

#include "engine/backends/cpu/conv_geometry.h"
#include "engine/backends/cpu/packed_weights.h"
#include "engine/backends/cpu/step_context.h"

namespace gauntlet::cpu {

// No array may be empty. `conv` must outlive the result.
ReadyStep PrepareDepthwise(const ConvStep& conv, const Geometry& geometry, PackedWeights& weights);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_DEPTHWISE_H_
