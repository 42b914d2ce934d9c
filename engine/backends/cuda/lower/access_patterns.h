// Finds the loops along which a fused kernel's accesses are close together in memory.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_ACCESS_PATTERNS_H_
#define ENGINE_BACKENDS_CUDA_LOWER_ACCESS_PATTERNS_H_

#include <optional>

#include "engine/plan/plan.h"

namespace gauntlet::cuda {

// Whether neighbouring rows, rather than neighbours within a row, are close in memory. The windows
// of a pool may be a few elements apart.
bool ReducesColumns(const Kernel& kernel);

// Takes the largest array that is strided along the last loop, and returns the loop along which it
// is dense.
std::optional<int> TransposedLoop(const Plan& plan, const Kernel& kernel);

// If gathered positions change along the last loop, as in a resize, returns a loop along which they
// do not.
std::optional<int> LoopThatSharesPositions(const Kernel& kernel);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_ACCESS_PATTERNS_H_
