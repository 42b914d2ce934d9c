// Finds where a decoder's graph adds to each of its caches.
//
// A model may move its cache about on the way in and on the way out:
//
//   past [2, B, H, P, D] -> slice -> reshape -> concat(.., k) -> reshape -> concat -> present
//                                    `view`     `writer`
//
// A state keeps what lies between, here [B, H, P, D], and so does none of that moving.

#ifndef ENGINE_STATE_FIND_CACHES_H_
#define ENGINE_STATE_FIND_CACHES_H_

#include <optional>
#include <vector>

#include "engine/ir/graph.h"
#include "engine/shape/shape_env.h"
#include "engine/state/signature.h"

namespace gauntlet::state {

struct FoundCache {
  int input = 0;
  int output = 0;
  Value view = 0;
  Value writer = 0;  // a kConcat, a kUpdate or a kScatter
};

// Throws GraphError if a cache comes out as anything but itself with the new entries written.
std::vector<FoundCache> FindCaches(const Graph& graph, const Signature& signature);

// Throws GraphError unless the cache's output, given as the next call's input, has its elements
// where the writer left them.
void CheckComesBack(const Graph& graph, const FoundCache& cache, const Signature& signature,
                    const ShapeEnv& env);

}  // namespace gauntlet::state

#endif  // ENGINE_STATE_FIND_CACHES_H_
