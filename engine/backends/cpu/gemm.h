// Matrix products, as tiles of the result on the pool's threads.

#ifndef ENGINE_BACKENDS_CPU_GEMM_H_
#define ENGINE_BACKENDS_CPU_GEMM_H_

#include <string>

#include "engine/backends/cpu/packed_weights.h"
#include "engine/backends/cpu/step_context.h"
#include "engine/plan/matrices.h"

namespace gauntlet::cpu {

// out = scale * a * b on this thread, for matrices that are not packed. The rows of `out` are
// dense, and `out_leading` apart.
void Multiply(const float* a, const MatrixLayout& a_layout, const float* b,
              const MatrixLayout& b_layout, float scale, float* out, int64_t out_leading);

std::string GemmPath(const Plan& plan, const GemmStep& gemm);

// `gemm` must outlive the result.
ReadyStep PrepareGemm(const GemmStep& gemm, const Bindings& bindings, PackedWeights& weights);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_GEMM_H_
