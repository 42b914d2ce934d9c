// Lowers a matmul or convolution, with its epilogue, to kernels/product_wgmma.cuh.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_WARPGROUP_PRODUCT_H_
#define ENGINE_BACKENDS_CUDA_LOWER_WARPGROUP_PRODUCT_H_

#include "engine/backends/cuda/lower/method.h"
#include "engine/target/target.h"

namespace gauntlet::cuda {

// Whether the kernel can do the step at any sizes, and is quicker than a library at the plan's
// hints.
bool SuitsWarpgroupProduct(const Target& target, const Plan& plan, const Step& step);

// The likely quickest tiling first.
std::vector<KernelLaunch> LowerWarpgroupProduct(const Target& target, const Plan& plan,
                                                const Step& step, Candidates candidates);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_WARPGROUP_PRODUCT_H_
