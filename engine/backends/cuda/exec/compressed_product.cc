#include "engine/backends/cuda/exec/compressed_product.h"

#include "engine/backends/cuda/device/cusparse_api.h"
#include "engine/backends/cuda/exec/data_types.h"

namespace gauntlet::cuda {
namespace {

constexpr uint32_t kAlignment = 16;
constexpr cusparseOperation_t kAsIs = CUSPARSE_OPERATION_NON_TRANSPOSE;

}  // namespace

std::string CompressedProblem::ToString() const {
  return absl::StrCat(rows, "x", depth, "x", columns, " ", DTypeName(operand), " to ",
                      DTypeName(result), has_bias ? " bias" : "");
}

CompressedProduct::~CompressedProduct() {
  for (; !releases_.empty(); releases_.pop_back()) releases_.back()();
}

absl::Status CompressedProduct::Check(cusparseStatus_t status, std::string_view doing) const {
  if (status == CUSPARSE_STATUS_SUCCESS) return absl::OkStatus();
  return SparseLibraryError(status,
                            absl::StrCat("cuSPARSELt, ", doing, " for ", problem_.ToString(), ": ",
                                         api_.error_name(status)));
}

template <typename Object>
absl::Status CompressedProduct::Keep(cusparseStatus_t made, const Object& object,
                                     cusparseStatus_t (*release)(const Object*)) {
  if (made == CUSPARSE_STATUS_SUCCESS)
    releases_.emplace_back([release, &object] { release(&object); });
  return Check(made, "making a description");
}

absl::StatusOr<CompressedProduct::Sizes> CompressedProduct::DescribeWeight() {
  const CompressedProblem& p = problem_;
  ABSL_RETURN_IF_ERROR(
      Keep(api_.structured_init(handle_, &w_, p.columns, p.depth, p.depth, kAlignment,
                                DataTypeOf(p.operand), CUSPARSE_ORDER_ROW, CusparseLt::kHalfZeros),
           w_, api_.matrix_destroy));
  Sizes sizes;
  ABSL_RETURN_IF_ERROR(
      Check(api_.compressed_size(handle_, &w_, &sizes.compressed_bytes, &sizes.scratch_bytes),
            "sizing the weight"));
  return sizes;
}

absl::Status CompressedProduct::Compress(const void* dense, void* compressed, void* scratch,
                                         cudaStream_t stream) const {
  return Check(api_.compress(handle_, &w_, 1, kAsIs, dense, compressed, scratch, stream),
               "compressing the weight");
}

absl::StatusOr<int> CompressedProduct::DescribeProduct() {
  const CompressedProblem& p = problem_;
  ABSL_RETURN_IF_ERROR(Keep(api_.dense_init(handle_, &x_, p.rows, p.depth, p.depth, kAlignment,
                                            DataTypeOf(p.operand), CUSPARSE_ORDER_ROW),
                            x_, api_.matrix_destroy));
  ABSL_RETURN_IF_ERROR(Keep(api_.dense_init(handle_, &out_, p.columns, p.rows, p.columns,
                                            kAlignment, DataTypeOf(p.result), CUSPARSE_ORDER_COL),
                            out_, api_.matrix_destroy));
  ABSL_RETURN_IF_ERROR(
      Check(api_.product_init(
                handle_, &product_, kAsIs, CUSPARSE_OPERATION_TRANSPOSE, &w_, &x_, &out_, &out_,
                p.operand == DType::kI8 ? CusparseLt::kCompute32I : CusparseLt::kCompute32F),
            "describing the product"));
  // A placeholder address, which only tells the library that there is a bias.
  if (const void* bias = this; p.has_bias) {
    ABSL_RETURN_IF_ERROR(Check(api_.product_set(handle_, &product_, CusparseLt::kBiasPointer,
                                                static_cast<const void*>(&bias), sizeof bias),
                               "adding a bias"));
  }
  ABSL_RETURN_IF_ERROR(
      Keep(api_.algorithm_init(handle_, &algorithm_, &product_, CusparseLt::kDefaultAlgorithm),
           algorithm_, api_.algorithm_destroy));
  int count = 0;
  ABSL_RETURN_IF_ERROR(
      Check(api_.algorithm_get(handle_, &algorithm_, CusparseLt::kConfigurationCount, &count,
                               sizeof count),
            "listing kernels"));
  return count;
}

absl::StatusOr<int64_t> CompressedProduct::UseKernel(int number) {
  plan_by_bias_.clear();
  ABSL_RETURN_IF_ERROR(Check(
      api_.algorithm_set(handle_, &algorithm_, CusparseLt::kConfiguration, &number, sizeof number),
      "choosing a kernel"));
  ABSL_ASSIGN_OR_RETURN(const CusparseLt::Plan* plan, PlanWith(problem_.has_bias ? this : nullptr));
  size_t bytes = 0;
  ABSL_RETURN_IF_ERROR(Check(api_.workspace_size(handle_, plan, &bytes), "sizing the workspace"));
  return bytes;
}

// The library may read the bias's address when a plan is made or when it runs. So each address gets
// its own plan, and is also set before the run. Making a plan is quick and needs no device work.
absl::StatusOr<const CusparseLt::Plan*> CompressedProduct::PlanWith(const void* bias) {
  if (bias != nullptr) {
    ABSL_RETURN_IF_ERROR(Check(api_.product_set(handle_, &product_, CusparseLt::kBiasPointer,
                                                static_cast<const void*>(&bias), sizeof bias),
                               "adding a bias"));
  }
  if (const auto known = plan_by_bias_.find(bias); known != plan_by_bias_.end())
    return known->second;
  CusparseLt::Plan& plan = plans_.emplace_back();
  ABSL_RETURN_IF_ERROR(
      Keep(api_.plan_init(handle_, &plan, &product_, &algorithm_), plan, api_.plan_destroy));
  return plan_by_bias_[bias] = &plan;
}

absl::Status CompressedProduct::Multiply(const Pointers& p, cudaStream_t stream) {
  static constexpr float kOne = 1;
  ABSL_ASSIGN_OR_RETURN(const CusparseLt::Plan* plan, PlanWith(p.bias));
  return Check(
      api_.multiply(handle_, plan, &kOne, p.w, p.x, &kZero, p.out, p.out, p.workspace, &stream, 1),
      "multiplying");
}

}  // namespace gauntlet::cuda
