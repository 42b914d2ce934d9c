// One product, described as cuBLASLt wants it.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_MATMUL_H_
#define ENGINE_BACKENDS_CUDA_EXEC_MATMUL_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cuda.h"
#include "engine/backends/cuda/device/cublaslt_api.h"
#include "engine/backends/cuda/libraries/known_bugs.h"
#include "engine/plan/matrices.h"

namespace gauntlet::cuda {

// Everything that the choice of an algorithm depends on.
struct GemmProblem {
  DType operand, result;
  MatrixLayout a, b;
  int64_t batch, a_stride, b_stride, out_pitch;
  uint32_t a_alignment, b_alignment, out_alignment;
  bool has_bias, allow_tf32;
  ScalarFn activation;
  Scaling scaling;

  std::string ToString() const;
};

struct GemmPointers {
  const void *a, *b, *bias, *a_scales, *b_scales;
  void *out, *workspace;
};

// The library is column-major, so it is given the transposed product: our b is its A. For one
// thread. The handle must outlive it.
class Matmul {
 public:
  using Algorithm = cublasLtMatmulHeuristicResult_t;

  Matmul(const CublasLt& api, cublasLtHandle_t handle, const GemmProblem& problem);

  const GemmProblem& problem() const { return problem_; }

  struct Search {
    int most = 1;
    int64_t workspace_bytes = 0;
    bool may_split_depth = true;
  };
  // At least one algorithm, with the likely quickest first.
  absl::StatusOr<std::vector<Algorithm>> Candidates(const Search& search);

  // Adapts another problem's algorithm to this problem, if that is possible.
  std::optional<Algorithm> Adapted(const cublasLtMatmulAlgo_t& other);

  GemmAlgorithmUse UseOf(const Algorithm& algorithm) const;

  absl::Status Enqueue(const Algorithm& algorithm, const GemmPointers& pointers, CUstream stream);

 private:
  absl::Status Check(cublasStatus_t status, std::string_view doing) const;
  template <typename T>
  void Set(cublasLtMatmulDescAttributes_t attribute, const T& value);
  void SetPointers(const GemmPointers& pointers);
  void SetPlaceholders();
  void Describe(cublasLtMatrixLayoutOpaque_t& layout, DType dtype, const MatrixLayout& matrix,
                int64_t stride) const;

  const CublasLt& api_;
  const cublasLtHandle_t handle_;
  const GemmProblem problem_;
  cublasLtMatmulDescOpaque_t operation_{};
  cublasLtMatrixLayoutOpaque_t a_{}, b_{}, out_{};
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EXEC_MATMUL_H_
