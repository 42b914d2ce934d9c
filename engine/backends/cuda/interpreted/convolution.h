// One convolution as cuDNN defines it, from x through the filter w to y, and its gradient in x.

#ifndef ENGINE_BACKENDS_CUDA_INTERPRETED_CONVOLUTION_H_
#define ENGINE_BACKENDS_CUDA_INTERPRETED_CONVOLUTION_H_

#include <optional>
#include <vector>

#include "cudnn.h"
#include "engine/backends/cuda/interpreted/operation.h"

namespace gauntlet::cuda::interpreted {

// A tensor or a filter, fully packed.
struct ConvolutionOperand {
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW;
  std::vector<int> sizes;  // channels come second, whatever the format

  int64_t elements() const;
};

struct ConvolutionWindow {
  std::vector<int> padding, strides, dilations;
  cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  cudnnDataType_t compute = CUDNN_DATA_FLOAT;
  int groups = 1;
};

struct ConvolutionDescription {
  int compute_capability = 0;
  ConvolutionOperand x, w, y;
  ConvolutionWindow window;
  bool is_backward = false;  // x is computed from y
  // y = relu(convolution + residual + bias)
  std::optional<ConvolutionOperand> residual, bias;
  bool has_relu = false;
  bool uses_tensor_cores = false;

  bool rounds_to_tf32() const {
    return x.type == CUDNN_DATA_FLOAT && uses_tensor_cores && compute_capability >= 80;
  }
};

struct ConvolutionArguments {
  const void *x = nullptr, *w = nullptr, *y = nullptr, *residual = nullptr, *bias = nullptr;
};

absl::Status CheckConvolution(const ConvolutionDescription& convolution);

// The check must have passed.
absl::Status ComputeConvolution(const ConvolutionDescription& convolution,
                                const ConvolutionArguments& arguments, const Allowance& allowance);

}  // namespace gauntlet::cuda::interpreted

#endif  // ENGINE_BACKENDS_CUDA_INTERPRETED_CONVOLUTION_H_
