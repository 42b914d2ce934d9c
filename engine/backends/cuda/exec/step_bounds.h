// Which memory a step may touch, for a device that can check it.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_STEP_BOUNDS_H_
#define ENGINE_BACKENDS_CUDA_EXEC_STEP_BOUNDS_H_

#include "engine/backends/cuda/exec/executable.h"

namespace gauntlet::cuda {

// Fused kernels read whole vectors, and so may read past a buffer's end up to a multiple of this.
inline constexpr int64_t kLargestVectorBytes = 32;

// The bounds of step `index`. `launch` is that step, prepared at these sizes.
StepBounds BoundsOf(const CudaExecutable& executable, size_t index, const Bindings& sizes,
                    const Launch& launch, const LaunchContext& context);

StepBounds BoundsOf(std::span<const BlockCopy> copies);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EXEC_STEP_BOUNDS_H_
