// Takes the length of the past out of a graph's sizes, so that one plan serves every length.
//
// Each axis whose size depends on the past gets the size that it has at the longest past. Its first
// elements are the true ones, and the rest is padding of any value. So
//
//   reduce_add(x [past + 1])    becomes    reduce_add(select(iota < past + 1, x [room], 0))
//
// where `past` is now read from an input.

#ifndef ENGINE_STATE_PAD_PAST_H_
#define ENGINE_STATE_PAD_PAST_H_

#include "engine/ir/graph.h"
#include "engine/shape/shape_env.h"

namespace gauntlet::state {

// `graph` has the inputs of a DecoderGraph, and no band that uses kPastSymbol. That symbol is never
// above `longest`, and the result does not use it. Throws GraphError for a node that padding would
// change.
Graph PadPast(const Graph& graph, const Dim& longest, ShapeEnv& env);

}  // namespace gauntlet::state

#endif  // ENGINE_STATE_PAD_PAST_H_
