// Reads a graph of cuDNN's operations as one convolution with what follows it.

#ifndef ENGINE_BACKENDS_CUDA_INTERPRETED_CUDNN_GRAPH_H_
#define ENGINE_BACKENDS_CUDA_INTERPRETED_CUDNN_GRAPH_H_

#include <cstdint>
#include <map>

#include "absl/status/statusor.h"
#include "engine/backends/cuda/interpreted/convolution.h"
#include "engine/backends/cuda/interpreted/cudnn_descriptor.h"

namespace gauntlet::cuda::interpreted {

struct CudnnGraph {
  ConvolutionDescription convolution;
  // The numbers by which a call gives each tensor's address.
  int64_t x = 0, w = 0, y = 0, residual = 0, bias = 0;
  std::map<int64_t, int64_t> alignments;  // of each tensor in memory, by its number
};

// Fails on a broken rule, and on operations other than those of the library's precompiled engines:
// a convolution, then optionally a residual, a bias and a ReLU, in that order.
absl::StatusOr<CudnnGraph> ReadCudnnGraph(const CudnnDescriptor& graph, int compute_capability);

}  // namespace gauntlet::cuda::interpreted

#endif  // ENGINE_BACKENDS_CUDA_INTERPRETED_CUDNN_GRAPH_H_
