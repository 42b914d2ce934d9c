// Lowers a convolution in which each channel has a filter of its own to kernels/depthwise_conv.cuh.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_DEPTHWISE_CONV_H_
#define ENGINE_BACKENDS_CUDA_LOWER_DEPTHWISE_CONV_H_

#include "engine/backends/cuda/lower/kernel_launch.h"

namespace gauntlet::cuda {

bool SuitsDepthwiseConv(const Plan& plan, const Step& step);

KernelLaunch LowerDepthwiseConv(const Step& step);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_DEPTHWISE_CONV_H_
