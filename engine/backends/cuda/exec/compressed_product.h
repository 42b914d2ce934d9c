// cuSPARSELt's descriptions of a 2:4 weight, and of one product with it.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_COMPRESSED_PRODUCT_H_
#define ENGINE_BACKENDS_CUDA_EXEC_COMPRESSED_PRODUCT_H_

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "engine/backends/cuda/device/cusparselt_api.h"
#include "engine/types/tensor.h"

namespace gauntlet::cuda {

// out^T [columns, rows] = w [columns, depth] * x^T
struct CompressedProblem {
  DType operand, result;
  int64_t rows, columns, depth;
  bool has_bias;

  int64_t x_row_bytes() const { return depth * ElementBytes(operand); }
  int64_t out_row_bytes() const { return columns * ElementBytes(result); }
  std::string ToString() const;
};

// The library's objects point at each other, so they live and go together. The handle must outlive
// them.
class CompressedProduct {
 public:
  struct Sizes {
    size_t compressed_bytes = 0;
    size_t scratch_bytes = 0;
  };
  struct Pointers {
    char *x, *w, *bias, *out, *workspace;
  };

  CompressedProduct(const CusparseLt& api, const CusparseLt::Handle* handle,
                    const CompressedProblem& problem)
      : api_(api), handle_(handle), problem_(problem) {}
  CompressedProduct(const CompressedProduct&) = delete;
  CompressedProduct& operator=(const CompressedProduct&) = delete;
  ~CompressedProduct();

  const CompressedProblem& problem() const { return problem_; }

  // Comes first, and is all that Compress needs.
  absl::StatusOr<Sizes> DescribeWeight();
  absl::Status Compress(const void* dense, void* compressed, void* scratch,
                        cudaStream_t stream) const;

  // Gives the number of kernels. In f16 this takes a third of a second.
  absl::StatusOr<int> DescribeProduct();
  // Gives the bytes of workspace that this kernel needs.
  absl::StatusOr<int64_t> UseKernel(int number);
  absl::Status Multiply(const Pointers& pointers, cudaStream_t stream);

 private:
  absl::Status Check(cusparseStatus_t status, std::string_view doing) const;
  template <typename Object>
  absl::Status Keep(cusparseStatus_t made, const Object& object,
                    cusparseStatus_t (*release)(const Object*));
  absl::StatusOr<const CusparseLt::Plan*> PlanWith(const void* bias);

  const CusparseLt& api_;
  const CusparseLt::Handle* const handle_;
  const CompressedProblem problem_;
  CusparseLt::Matrix w_, x_, out_;
  CusparseLt::Product product_;
  CusparseLt::Algorithm algorithm_;
  std::vector<std::function<void()>> releases_;
  // The algorithm keeps the address of every plan, so the plans must outlive it.
  std::deque<CusparseLt::Plan> plans_;
  std::map<const void*, const CusparseLt::Plan*> plan_by_bias_;  // for the kernel in use
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EXEC_COMPRESSED_PRODUCT_H_
