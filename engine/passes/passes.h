// The passes. Each keeps the graph's meaning up to rounding and the sign of zero, takes time
// linear in its size, and may throw GraphError. All but Simplify expect a simplified graph.

#ifndef ENGINE_PASSES_PASSES_H_
#define ENGINE_PASSES_PASSES_H_

#include <functional>

#include "engine/ir/graph.h"
#include "engine/shape/shape_env.h"

namespace gauntlet {

// Folds small constants, drops what changes nothing, and moves broadcasts outward.
Graph Simplify(const Graph& graph, ShapeEnv& env);

// Spelled-out layer norm, RMS norm and softmax become kNorm and kSoftmax.
Graph FuseNorms(const Graph& graph, ShapeEnv& env);

// Spelled-out GELU, by erf or by tanh, becomes its scalar function.
Graph FuseGelu(const Graph& graph, ShapeEnv& env);

// Two matmuls around a softmax become kAttention. A row whose keys are all masked gives what it
// gave before: NaN, zeros if the model clears NaNs, or the mean of V under a finite mask.
Graph FuseAttention(const Graph& graph, ShapeEnv& env);

// Causality, windows and key lengths move from an attention's mask into its band and spans.
Graph RecoverBands(const Graph& graph, ShapeEnv& env);

// Layers compute only the rows that a later slice takes, such as those of the last token.
Graph NarrowToSlices(const Graph& graph, ShapeEnv& env);

// A bias, and then a ReLU or a tanh GELU, move into the kLinear before them.
Graph FuseEpilogues(const Graph& graph, ShapeEnv& env);

// kLinears that share an input become slices of one.
Graph MergeLinears(const Graph& graph, ShapeEnv& env);
// The same, but it skips the layers for which `stays_apart` is true. That may be null.
Graph MergeLinearsExcept(const Graph& graph, ShapeEnv& env,
                         const std::function<bool(const Graph&, Value)>& stays_apart);

// Per-channel scales and shifts after a convolution, such as a batch norm, move into its filter and
// one bias.
Graph FoldIntoConv(const Graph& graph, ShapeEnv& env);

// Convolutions take their channels last, and what lies between them follows suit.
Graph ChannelsLast(const Graph& graph, ShapeEnv& env);

}  // namespace gauntlet

#endif  // ENGINE_PASSES_PASSES_H_
