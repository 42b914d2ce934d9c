// Gives 16-bit convolutions and linear layers the shapes that tensor cores are quick at.

#ifndef ENGINE_COMPILER_TENSOR_CORE_SHAPES_H_
#define ENGINE_COMPILER_TENSOR_CORE_SHAPES_H_

#include "engine/ir/builder.h"

namespace gauntlet {

// Rewrites two kinds of convolution, whose channels are last, as kinds that have quick kernels:
// - a transposed one whose filter is a whole number of strides, as an ordinary one;
// - one that has a few filters for each channel, as a depthwise one on repeated channels.
Graph PlainConvolutions(const Graph& graph, ShapeEnv& env);

// Pads channels with zeros until they are whole vectors, and crops the result. 3 channels become 4,
// and 21 become 24.
Graph PadChannels(const Graph& graph, ShapeEnv& env);

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_TENSOR_CORE_SHAPES_H_
