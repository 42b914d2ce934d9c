// Along which of its loops a fused kernel finds its neighbours in memory.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_ACCESS_PATTERNS_H_
#define ENGINE_BACKENDS_CUDA_LOWER_ACCESS_PATTERNS_H_

#include <optional>

#include "engine/plan/plan.h"

namespace gauntlet::cuda {

// Whether neighbouring rows, rather than neighbours within a row, are close in memory. The windows
// of a pool may be a few elements apart.
bool ReducesColumns(const Kernel& kernel);

// Of the arrays that are strided along the last loop, the loop along which the largest is dense.
std::optional<int> TransposedLoop(const Plan& plan, const Kernel& kernel);

// A loop along which the positions stay the same, if they change along the last, as in a resize.
std::optional<int> LoopThatSharesPositions(const Kernel& kernel);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_ACCESS_PATTERNS_H_
