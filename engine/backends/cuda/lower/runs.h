// Finds the loads and stores of an unrolled kernel that a warp should make together.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_RUNS_H_
#define ENGINE_BACKENDS_CUDA_LOWER_RUNS_H_

#include <vector>

#include "engine/plan/plan.h"

namespace gauntlet::cuda {

// Of shared memory, as kernels/runs.cuh lays it out.
inline constexpr int64_t kRunBytesPerWarp = int64_t{32} * 17 * 8;

// Every instruction, in an order in which to write them. Most stand alone. The others are runs:
// loads or stores of neighbouring elements, by rising address, with no gap between stores.
std::vector<std::vector<Register>> InRuns(const Kernel& kernel);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_RUNS_H_
