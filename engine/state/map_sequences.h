// Makes a graph for one sequence do its work for many, as JAX's vmap does.

#ifndef ENGINE_STATE_MAP_SEQUENCES_H_
#define ENGINE_STATE_MAP_SEQUENCES_H_

#include "engine/ir/graph.h"
#include "engine/shape/shape_env.h"

namespace gauntlet::state {

// Each input and output gains a first axis of `sequences`. What depends on no input is computed
// once. Throws GraphError for a node whose weights would differ between sequences, if its op cannot
// take that.
Graph MapOverSequences(const Graph& graph, const Dim& sequences, ShapeEnv& env);

}  // namespace gauntlet::state

#endif  // ENGINE_STATE_MAP_SEQUENCES_H_
