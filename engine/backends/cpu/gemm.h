// Matrix products: tiles of the result on the pool's threads, each through the BLAS or
// gemm_avx512.h.

#ifndef ENGINE_BACKENDS_CPU_GEMM_H_
#define ENGINE_BACKENDS_CPU_GEMM_H_

#include <string>

#include "engine/backends/cpu/step_context.h"
#include "engine/plan/matrices.h"

namespace gauntlet::cpu {

// The BLAS's own threads would compete with the pool's, and round differently for each number of
// them. OpenBLAS has only one such setting for the whole process.
void KeepBlasOnCallingThreads();

std::string BlasVersion();

// Such as "blas:f64", or "blas:f32+avx512" where the two share the work.
std::string GemmPath(DType dtype);

// Whether the BLAS's 32-bit arguments can describe the matrix.
bool FitsBlas(const MatrixLayout& matrix);

// out = scale * a * b on this thread. The rows of `out` are dense, and `out_leading` apart.
template <typename T>
void Multiply(const T* a, const MatrixLayout& a_layout, const T* b, const MatrixLayout& b_layout,
              T scale, T* out, int64_t out_leading);

// Returns false if a matrix does not fit the BLAS.
bool RunGemm(const GemmStep& gemm, const StepContext& context);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_GEMM_H_
