// Prints a fused kernel as CUDA source. fused_kernel.cc has a worked example.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_FUSED_KERNEL_H_
#define ENGINE_BACKENDS_CUDA_LOWER_FUSED_KERNEL_H_

#include "engine/backends/cuda/lower/kernel_launch.h"
#include "engine/backends/cuda/lower/schedule.h"

namespace gauntlet::cuda {

KernelLaunch LowerFusedKernel(const Kernel& kernel, const Schedule& schedule);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_FUSED_KERNEL_H_
