// The kernels of a sort, and the launches that a long line takes.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_SORT_H_
#define ENGINE_BACKENDS_CUDA_LOWER_SORT_H_

#include <cstdint>
#include <vector>

#include "engine/backends/cuda/lower/kernel_launch.h"

namespace gauntlet::cuda {

// Sorting by counting is quadratic, but needs only one launch and no barrier.
inline constexpr int64_t kLongestCountedLine = 128;
KernelLaunch LowerCountingSort(const SortStep& sort);

// For longer lines. It is launched once with each of SortPasses, in order.
KernelLaunch LowerSortPass(const SortStep& sort);
std::vector<Bindings> SortPasses(const SortStep& sort, const Bindings& bindings);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_SORT_H_
