// Attention for a few queries. kernels/attention_shares.cuh says how it works.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_DECODING_ATTENTION_H_
#define ENGINE_BACKENDS_CUDA_LOWER_DECODING_ATTENTION_H_

#include "engine/backends/cuda/lower/method.h"
#include "engine/target/target.h"

namespace gauntlet::cuda {

// Its condition is that there are few queries.
Method DecodingAttention(const Target& target, const AttentionStep& step);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_DECODING_ATTENTION_H_
