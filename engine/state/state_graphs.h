// The graphs that a state runs. Each takes its caches last, and gives them last, updated in place.

#ifndef ENGINE_STATE_STATE_GRAPHS_H_
#define ENGINE_STATE_STATE_GRAPHS_H_

#include "engine/backends/capabilities.h"
#include "engine/state/decoder.h"
#include "engine/state/sampling.h"

namespace gauntlet::state {

// Everything here throws GraphError.

// (tokens [B, S], past [B], caches..) -> (logits, caches..), with no use of kPastSymbol.
// `optimized` has been through the passes. Unless the model fixes a batch above 1, each cache has
// the sequences as its first axis.
Graph ForSequences(const DecoderGraph& optimized, const Decoder& decoder, const Dim& sequences,
                   const Capabilities& capabilities, ShapeEnv& env);

// These are made from that.

// (tokens, past, caches..) -> (caches..). With no logits, the last layer is all but skipped.
Graph PromptGraph(Graph for_sequences);

// (token [B], past [B], caches..) -> (logits f32 [B, vocabulary], caches..)
Graph LogitsGraph(const Graph& for_sequences, ShapeEnv& env);

// (progress, caches..) -> (progress, caches..). See progress.h.
Graph StepGraph(const Graph& for_sequences, const Sampler& sampler, ShapeEnv& env);

}  // namespace gauntlet::state

#endif  // ENGINE_STATE_STATE_GRAPHS_H_
