// The epilogues that cuDNN can run inside a convolution without compiling anything.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_CUDNN_EPILOGUE_H_
#define ENGINE_BACKENDS_CUDA_LOWER_CUDNN_EPILOGUE_H_

#include <optional>

#include "engine/plan/plan.h"

namespace gauntlet::cuda {

// out = relu(convolution + residual + bias). All are contiguous, and have the convolution's type.
struct CudnnEpilogue {
  View out, bias;
  std::optional<View> residual;
  bool has_relu = false;
};

// None unless the step is a convolution with such an epilogue, whatever the order of its sum.
std::optional<CudnnEpilogue> CudnnEpilogueOf(const Step& step);

// The same epilogue as a kernel that finds the convolution in `out`, and overwrites it. It serves
// the sizes at which cuDNN has no engine for both.
Kernel InPlaceEpilogue(const Step& step);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_CUDNN_EPILOGUE_H_
