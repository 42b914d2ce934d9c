// Convolutions that are plain matmuls.

#ifndef ENGINE_COMPILER_PATCH_CONVOLUTIONS_H_
#define ENGINE_COMPILER_PATCH_CONVOLUTIONS_H_

#include "engine/ir/builder.h"

namespace gauntlet {

// A convolution with its channels last, whose windows tile the image, becomes a kLinear on those
// patches, and takes in a bias and an activation that follow. That covers a vision transformer's
// first layer and every filter of size 1.
Graph MultiplyPatches(const Graph& graph, ShapeEnv& env);

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_PATCH_CONVOLUTIONS_H_
