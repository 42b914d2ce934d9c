// The attention kernels that a step may need, and the sizes for which each is the quickest.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_ATTENTION_H_
#define ENGINE_BACKENDS_CUDA_LOWER_ATTENTION_H_

#include "engine/backends/cuda/lower/kernel_launch.h"
#include "engine/backends/cuda/lower/method.h"
#include "engine/target/target.h"

namespace gauntlet::cuda {

bool HasAttentionKernel(const Target& target, DType dtype, int64_t key_size, int64_t value_size);

// The step's scale must be positive.
std::vector<Method> LowerAttention(const Target& target, const AttentionStep& step,
                                   Candidates candidates);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_ATTENTION_H_
