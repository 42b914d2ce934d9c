// Gives each cache of a decoder its full room, and writes it in place.
//
//   k = concat(cache [1, H, past, D], new)    becomes    all = update(cache [1, H, room, D], new,
//   past)
//                                                        k = all[:, :, 0 : past + S]
//
// The model may see a window that does not start at 0: the last entries of a long sequence, or a
// short one padded on the left. Attention then reads all of the cache, and its mask moves instead.

#ifndef ENGINE_STATE_STORE_CACHES_H_
#define ENGINE_STATE_STORE_CACHES_H_

#include "engine/backends/capabilities.h"
#include "engine/state/decoder.h"

namespace gauntlet::state {

// `imported` may have been through the passes. The result has the same inputs and outputs, but its
// caches are whole, and of the type in which the back end's attention reads them. Throws
// GraphError.
Graph StoreCaches(const DecoderGraph& imported, const Decoder& decoder,
                  const Capabilities& capabilities, ShapeEnv& env);

// False if a token is shown to see later tokens of its own call. That happens when a model was
// traced on one token, and so has no causal mask.
bool MayBeCausal(const Graph& graph);

}  // namespace gauntlet::state

#endif  // ENGINE_STATE_STORE_CACHES_H_
