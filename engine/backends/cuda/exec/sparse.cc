#include "engine/backends/cuda/exec/sparse.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "engine/backends/cuda/device/cusparse_api.h"
#include "engine/backends/cuda/exec/data_types.h"
#include "engine/plan/matrices.h"

namespace gauntlet::cuda {
namespace {

// The library's grids limit the dense operand's columns, which are the rows of x.
constexpr int64_t kMostRowsAtOnce = 1 << 17;
constexpr cusparseOperation_t kAsIs = CUSPARSE_OPERATION_NON_TRANSPOSE;

// out^T [columns, x.rows] = S [columns, x.columns] * x^T
struct Problem {
  DType dtype;
  MatrixLayout x;
  int64_t columns;
  int64_t entries;
};

struct Pointers {
  char *x, *offsets, *columns, *values, *out;
};

class CusparseProducts : public SparseProducts {
 public:
  CusparseProducts(const Device& device, const Cusparse& api, Owned<cusparseHandle_t> handle)
      : device_(device), api_(api), handle_(std::move(handle)) {}

  absl::StatusOr<Launch> Prepare(const SparseStep& step, const Bindings& bindings) override {
    const Problem whole{step.x.dtype, MatrixLayoutOf(step.x, bindings),
                        Evaluate(step.out.shape[1], bindings),
                        Evaluate(step.values.shape[0], bindings)};
    const Launch clear = FillWithZeros(device_, step.out, bindings);
    if (whole.entries == 0 || clear.enqueue == nullptr) return clear;

    size_t workspace_bytes = 0;
    alignas(kBufferAlignment) static char placeholder = 0;
    ABSL_RETURN_IF_ERROR(
        InSlices(whole, {&placeholder, &placeholder, &placeholder, &placeholder, &placeholder},
                 nullptr, &workspace_bytes));
    return Launch{
        [this, whole, clear, x = Operand(step.x, bindings),
         offsets = Operand(step.offsets, bindings), columns = Operand(step.columns, bindings),
         values = Operand(step.values, bindings),
         out = Operand(step.out, bindings)](const LaunchContext& c) -> absl::Status {
          // Clear the output first. The library may multiply its old contents by zero, which keeps
          // a NaN.
          ABSL_RETURN_IF_ERROR(clear.enqueue(c));
          ABSL_RETURN_IF_ERROR(Check(api_.cusparseSetStream(handle_.get(), c.stream)));
          return InSlices(whole, {x.In(c), offsets.In(c), columns.In(c), values.In(c), out.In(c)},
                          c.workspace, nullptr);
        },
        static_cast<int64_t>(workspace_bytes)};
  }

 private:
  absl::Status Check(cusparseStatus_t status) const {
    if (status == CUSPARSE_STATUS_SUCCESS) return absl::OkStatus();
    return SparseLibraryError(status,
                              absl::StrCat("cuSPARSE: ", api_.cusparseGetErrorName(status)));
  }

  // If `workspace_bytes` is given, this runs nothing, and only raises it to what the product needs.
  absl::Status InSlices(const Problem& whole, const Pointers& pointers, void* workspace,
                        size_t* workspace_bytes) const {
    cusparseSpMatDescr_t matrix = nullptr;
    ABSL_RETURN_IF_ERROR(Check(api_.cusparseCreateCsr(
        &matrix, whole.columns, whole.x.columns, whole.entries, pointers.offsets, pointers.columns,
        pointers.values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
        DataTypeOf(whole.dtype))));
    const absl::Cleanup destroy = [&] { api_.cusparseDestroySpMat(matrix); };
    for (int64_t first = 0; first < whole.x.rows; first += kMostRowsAtOnce) {
      Problem slice = whole;
      slice.x.rows = std::min(kMostRowsAtOnce, whole.x.rows - first);
      const int64_t skipped = workspace_bytes == nullptr ? first * ElementBytes(whole.dtype) : 0;
      char* const x = pointers.x + skipped * (whole.x.is_row_major ? whole.x.leading : 1);
      char* const out = pointers.out + skipped * whole.columns;
      size_t needed = 0;
      size_t* const query = workspace_bytes == nullptr ? nullptr : &needed;
      const bool is_vector = whole.x.rows == 1 && (whole.x.is_row_major || whole.x.leading == 1);
      ABSL_RETURN_IF_ERROR(Check(is_vector ? TimesVector(matrix, slice, x, out, workspace, query)
                                           : TimesMatrix(matrix, slice, x, out, workspace, query)));
      if (workspace_bytes != nullptr) *workspace_bytes = std::max(*workspace_bytes, needed);
    }
    return absl::OkStatus();
  }

  cusparseStatus_t TimesVector(cusparseSpMatDescr_t matrix, const Problem& p, void* x, void* out,
                               void* workspace, size_t* query) const {
    const cudaDataType type = DataTypeOf(p.dtype);
    cusparseDnVecDescr_t from = nullptr;
    cusparseDnVecDescr_t to = nullptr;
    api_.cusparseCreateDnVec(&from, p.x.columns, x, type);
    api_.cusparseCreateDnVec(&to, p.columns, out, type);
    const cusparseStatus_t status =
        query != nullptr
            ? api_.cusparseSpMV_bufferSize(handle_.get(), kAsIs, OneFor(p.dtype), matrix, from,
                                           &kZero, to, type, CUSPARSE_SPMV_ALG_DEFAULT, query)
            : api_.cusparseSpMV(handle_.get(), kAsIs, OneFor(p.dtype), matrix, from, &kZero, to,
                                type, CUSPARSE_SPMV_ALG_DEFAULT, workspace);
    api_.cusparseDestroyDnVec(from);
    api_.cusparseDestroyDnVec(to);
    return status;
  }

  cusparseStatus_t TimesMatrix(cusparseSpMatDescr_t matrix, const Problem& p, void* x, void* out,
                               void* workspace, size_t* query) const {
    const cudaDataType type = DataTypeOf(p.dtype);
    cusparseDnMatDescr_t from = nullptr;
    cusparseDnMatDescr_t to = nullptr;
    api_.cusparseCreateDnMat(&from, p.x.columns, p.x.rows, p.x.leading, x, type,
                             p.x.is_row_major ? CUSPARSE_ORDER_COL : CUSPARSE_ORDER_ROW);
    api_.cusparseCreateDnMat(&to, p.columns, p.x.rows, p.columns, out, type, CUSPARSE_ORDER_COL);
    const cusparseStatus_t status =
        query != nullptr
            ? api_.cusparseSpMM_bufferSize(handle_.get(), kAsIs, kAsIs, OneFor(p.dtype), matrix,
                                           from, &kZero, to, type, CUSPARSE_SPMM_ALG_DEFAULT, query)
            : api_.cusparseSpMM(handle_.get(), kAsIs, kAsIs, OneFor(p.dtype), matrix, from, &kZero,
                                to, type, CUSPARSE_SPMM_ALG_DEFAULT, workspace);
    api_.cusparseDestroyDnMat(from);
    api_.cusparseDestroyDnMat(to);
    return status;
  }

  const Device& device_;
  const Cusparse& api_;
  const Owned<cusparseHandle_t> handle_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SparseProducts>> SparseProducts::Create(const Device& device) {
  ABSL_ASSIGN_OR_RETURN(const Cusparse* api, device.cusparse());
  cusparseHandle_t handle = nullptr;
  if (const cusparseStatus_t status = api->cusparseCreate(&handle);
      status != CUSPARSE_STATUS_SUCCESS) {
    return MachineFailure("starting cuSPARSE: ", api->cusparseGetErrorName(status));
  }
  device.reporter().Update(
      [&](Counters&, Report& report) { report.libraries["cusparse"] = api->info.version; });
  return std::make_unique<CusparseProducts>(device, *api, device.Own(handle, api->cusparseDestroy));
}

}  // namespace gauntlet::cuda
