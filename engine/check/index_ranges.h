// Finds sizes that import but cannot run, such as 32 positions in a cache of 24.

#ifndef ENGINE_CHECK_INDEX_RANGES_H_
#define ENGINE_CHECK_INDEX_RANGES_H_

#include <span>

#include "absl/status/status.h"
#include "engine/ir/graph.h"

namespace gauntlet {

// Fails if a gather or scatter of this static graph is out of range. It checks only indices that
// are cheap to compute: small tensors that depend on no float.
absl::Status CheckIndexRanges(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_INDEX_RANGES_H_
