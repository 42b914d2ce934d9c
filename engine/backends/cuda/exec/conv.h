// Convolutions through cuDNN.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_CONV_H_
#define ENGINE_BACKENDS_CUDA_EXEC_CONV_H_

#include <memory>

#include "engine/backends/cuda/exec/launch.h"
#include "engine/backends/cuda/lower/cudnn_epilogue.h"

namespace gauntlet::cuda {

inline constexpr int64_t kLargestConvWorkspace = int64_t{1} << 30;

// For one thread. It chooses an engine once per problem, and must outlive its launches.
class Convolutions {
 public:
  static absl::StatusOr<std::unique_ptr<Convolutions>> Create(const Device& device);
  virtual ~Convolutions() = default;
  virtual absl::StatusOr<Launch> Prepare(const ConvStep& step, const Bindings& bindings) = 0;
  // Both in one call. Refuses if cuDNN has no engine for that at these sizes.
  virtual absl::StatusOr<Launch> Prepare(const std::pair<ConvStep, CudnnEpilogue>& fused,
                                         const Bindings& bindings) = 0;
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EXEC_CONV_H_
