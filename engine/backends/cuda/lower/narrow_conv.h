// Lowers a convolution whose groups have few channels to kernels/narrow_conv.cuh.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_NARROW_CONV_H_
#define ENGINE_BACKENDS_CUDA_LOWER_NARROW_CONV_H_

#include "engine/backends/cuda/lower/kernel_launch.h"
#include "engine/target/target.h"

namespace gauntlet::cuda {

bool SuitsNarrowConv(const Plan& plan, const Step& step);

KernelLaunch LowerNarrowConv(const Target& target, const Step& step);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_NARROW_CONV_H_
