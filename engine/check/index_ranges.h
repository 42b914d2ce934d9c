// Sizes may import and yet conflict: 32 positions do not fit in a cache of 24.

#ifndef ENGINE_CHECK_INDEX_RANGES_H_
#define ENGINE_CHECK_INDEX_RANGES_H_

#include <span>

#include "absl/status/status.h"
#include "engine/ir/graph.h"

namespace gauntlet {

// Fails if a gather or a scatter of this static graph would pass an end. It looks only at indices
// that are quick to work out: small ones that owe nothing to floats.
absl::Status CheckIndexRanges(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_INDEX_RANGES_H_
