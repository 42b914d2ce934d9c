// The product of f64 matrices, which oneDNN does not have for the CPU.

#ifndef ENGINE_BACKENDS_CPU_GEMM_F64_H_
#define ENGINE_BACKENDS_CPU_GEMM_F64_H_

#include <cstdint>

#include "engine/plan/matrices.h"

namespace gauntlet::cpu {

// out = a * b on this thread. The rows of `out` are dense, and `out_leading` apart.
void MultiplyDoubles(const double* a, const MatrixLayout& a_layout, const double* b,
                     const MatrixLayout& b_layout, double* out, int64_t out_leading);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_GEMM_F64_H_
