// Convolutions for kernels/depthwise_conv.cuh.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_DEPTHWISE_CONV_H_
#define ENGINE_BACKENDS_CUDA_LOWER_DEPTHWISE_CONV_H_

#include <optional>

#include "engine/backends/cuda/lower/kernel_launch.h"

namespace gauntlet::cuda {

// Nothing if the convolution is of another kind, and so for cuDNN.
std::optional<KernelLaunch> LowerDepthwiseConv(const Plan& plan, const ConvStep& conv);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_DEPTHWISE_CONV_H_
