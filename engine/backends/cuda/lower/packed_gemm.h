// The kernels of a PackedGemmStep.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_PACKED_GEMM_H_
#define ENGINE_BACKENDS_CUDA_LOWER_PACKED_GEMM_H_

#include <cstdint>
#include <vector>

#include "engine/backends/cuda/lower/kernel_launch.h"
#include "engine/backends/cuda/lower/method.h"
#include "engine/target/target.h"

namespace gauntlet::cuda {

// With more rows, it is quicker to decode the weights once and call the library.
inline constexpr int64_t kMostPackedGemmRows = 32;

// For up to that many rows, with the likeliest first.
std::vector<KernelLaunch> LowerPackedGemm(const Target& target, const PackedGemmStep& gemm,
                                          Candidates candidates);

// Fills the step's scratch.
KernelLaunch LowerDecodeWeights(const PackedGemmStep& gemm);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_PACKED_GEMM_H_
