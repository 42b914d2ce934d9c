// A 16-bit weight times a few rows, by kernels/few_rows_gemm.cuh and shared_rows_gemm.cuh.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_FEW_ROWS_GEMM_H_
#define ENGINE_BACKENDS_CUDA_LOWER_FEW_ROWS_GEMM_H_

#include <vector>

#include "engine/backends/cuda/lower/method.h"
#include "engine/target/target.h"

namespace gauntlet::cuda {

// Whether a 16-bit matrix is dense along that axis, in lines that start on whole vectors.
bool HasVectorRows(const View& matrix, int along);

// Each method's condition is an upper limit on the rows. There are no methods if the library is
// quicker at every size.
std::vector<Method> FewRowsGemms(const Target& target, const Plan& plan, const GemmStep& gemm,
                                 Candidates candidates);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_FEW_ROWS_GEMM_H_
