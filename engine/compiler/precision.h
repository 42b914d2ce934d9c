// Applies the `dtype` option. Inputs and outputs keep the model's types.

#ifndef ENGINE_COMPILER_PRECISION_H_
#define ENGINE_COMPILER_PRECISION_H_

#include <span>
#include <string>

#include "engine/ir/builder.h"

namespace gauntlet {

// Runs matmuls, convolutions and attention in `dtype`, a 16-bit float. The rest keeps its type, so
// a mask of -3e38 or a large residual stream cannot overflow. So do the layers that `kept` matches.
Graph NarrowContractions(const Graph& graph, ShapeEnv& env, DType dtype,
                         std::span<const std::string> kept = {});

// Computes every 16-bit float value in f32.
Graph WidenToF32(const Graph& graph, ShapeEnv& env);

// Casts `value` before its movement ops rather than after, so that those can still become strides.
Value CastBelowMovement(Builder& builder, Value value, DType dtype);

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_PRECISION_H_
