// What a target can do, and the kernels that each step of a plan needs on it. Needs no GPU.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_LOWER_STEP_H_
#define ENGINE_BACKENDS_CUDA_LOWER_LOWER_STEP_H_

#include <optional>
#include <string>
#include <vector>

#include "engine/backends/cuda/lower/kernel_launch.h"
#include "engine/compiler/backend.h"
#include "engine/target/target.h"

namespace gauntlet::cuda {

Capabilities CapabilitiesOf(const Target& target);

// A PackedGemmStep with more rows decodes its weights once and calls the library.
inline constexpr int64_t kMostPackedGemmRows = 32;

struct LoweredStep {
  std::string path;  // such as "cublaslt:f16+bias"
  // Each does the whole step, and the first is likely the quickest. None for a call of a library.
  std::vector<KernelLaunch> kernels;
  std::optional<KernelLaunch> decode;  // of a PackedGemmStep's weights
};

// Fails if a kernel would not fit the target. Without `to_tune`, there is at most one kernel.
absl::StatusOr<LoweredStep> LowerStep(const Target& target, const Plan& plan, const Step& step,
                                      bool to_tune);

// Copies up to kCopiesPerLaunch blocks. Its one argument lists each one's source, destination and
// size, and each takes a row of the grid.
inline constexpr int kCopiesPerLaunch = 32;
KernelSource CopyKernel();

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_LOWER_STEP_H_
