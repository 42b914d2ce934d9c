#include "engine/backends/cpu/steps.h"

#include <algorithm>
#include <climits>
#include <cstring>
#include <numeric>

#include "absl/strings/str_split.h"
#include "cblas.h"
#include "engine/backends/cpu/interpreter.h"
#include "engine/base/dtype.h"
#include "engine/base/elements.h"
#include "engine/base/status.h"
#include "engine/plan/matrices.h"

namespace gauntlet::cpu {
namespace {

class StepRunner {
 public:
  StepRunner(const Step& step, const Bindings& bindings, std::span<char* const> addresses)
      : step_(step), bindings_(bindings), addresses_(addresses) {}

  absl::Status operator()(const Kernel& kernel) const {
    return Interpret(kernel, bindings_, addresses_) ? absl::OkStatus() : IndexOutOfRange(step_);
  }

  absl::Status operator()(const GemmStep& gemm) const {
    return gemm.out.dtype == DType::kF64 ? Gemm<double>(gemm, cblas_dgemm)
                                         : Gemm<float>(gemm, cblas_sgemm);
  }

  absl::Status operator()(const SparseStep& sparse) const {
    return sparse.out.dtype == DType::kF64 ? Sparse<double>(sparse) : Sparse<float>(sparse);
  }

  absl::Status operator()(const ScatterStep& scatter) const {
    const std::vector<int64_t> shape = Evaluate(scatter.out.shape, bindings_);
    const int64_t row_bytes = shape[1] * ElementBytes(scatter.out.dtype);
    const int64_t count = Evaluate(scatter.indices.shape[0], bindings_);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = DataOf<int64_t>(scatter.indices)[i];
      if (index < -shape[0] || index >= shape[0]) return IndexOutOfRange(step_);
      char* row = DataOf<char>(scatter.out) + (index < 0 ? index + shape[0] : index) * row_bytes;
      const char* update = DataOf<char>(scatter.updates) + i * row_bytes;
      if (scatter.combiner == ScalarFn::kIdentity) {
        std::memcpy(row, update, row_bytes);
        continue;
      }
      VisitComputeType(scatter.out.dtype, [&]<typename T>(T) {
        T* target = reinterpret_cast<T*>(row);
        ApplyScalarFn<T>(scatter.combiner, target, reinterpret_cast<const T*>(update), nullptr,
                         target, shape[1]);
      });
    }
    return absl::OkStatus();
  }

  absl::Status operator()(const ScanStep& scan) const {
    const std::vector<int64_t> shape = Evaluate(scan.x.shape, bindings_);
    VisitComputeType(scan.x.dtype, [&]<typename T>(T) {
      T* out = DataOf<T>(scan.out);
      std::copy_n(DataOf<T>(scan.x), ElementCount(shape), out);
      for (int64_t line = 0; line < shape[0] * shape[1]; ++line, out += shape[2]) {
        if (line % shape[1] != 0)
          ApplyScalarFn<T>(scan.combiner, out - shape[2], out, nullptr, out, shape[2]);
      }
    });
    return absl::OkStatus();
  }

  absl::Status operator()(const SortStep& sort) const {
    const std::vector<int64_t> shape = Evaluate(sort.x.shape, bindings_);
    std::vector<int64_t> order(shape[1]);
    VisitComputeType(sort.x.dtype, [&]<typename T>(T) {
      for (int64_t line = 0; line < shape[0] * shape[2]; ++line) {
        const int64_t first = line / shape[2] * shape[1] * shape[2] + line % shape[2];
        const T* x = DataOf<T>(sort.x) + first;
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, [&](int64_t i, int64_t j) {
          const T low = x[(sort.descending ? j : i) * shape[2]];
          const T high = x[(sort.descending ? i : j) * shape[2]];
          return low < high || (low == low && high != high);
        });
        for (int64_t i = 0; i < shape[1]; ++i)
          DataOf<int64_t>(sort.out)[first + i * shape[2]] = order[i];
      }
    });
    return absl::OkStatus();
  }

  template <typename Other>
  absl::Status operator()(const Other& /*work*/) const {
    return EngineBug(step_.origin, ": the CPU back end was given a step that it does not declare");
  }

 private:
  template <typename T>
  T* DataOf(const View& view) const {
    return reinterpret_cast<T*>(addresses_[view.buffer] +
                                Evaluate(view.offset, bindings_) * ElementBytes(view.dtype));
  }

  template <typename T, typename Blas>
  absl::Status Gemm(const GemmStep& gemm, Blas blas) const {
    const MatrixLayout a = MatrixLayoutOf(gemm.a, bindings_);
    const MatrixLayout b = MatrixLayoutOf(gemm.b, bindings_);
    if (std::max({a.rows, a.columns, a.leading, b.columns, b.leading}) > INT_MAX) {
      return Refusal(step_.origin, ": the BLAS takes matrices with sides below 2^31");
    }
    if (a.rows == 0 || b.columns == 0) return absl::OkStatus();
    const auto batch_of = [&](const Shape& dims) {
      return Evaluate(std::span(dims).first(dims.size() - 2), bindings_);
    };
    const std::vector<int64_t> batch = batch_of(gemm.a.shape);
    const std::vector<int64_t> a_strides = batch_of(gemm.a.strides);
    const std::vector<int64_t> b_strides = batch_of(gemm.b.strides);
    const T* const first_a = DataOf<T>(gemm.a);
    const T* const first_b = DataOf<T>(gemm.b);
    T* out = DataOf<T>(gemm.out);
    for (int64_t item = 0; item < ElementCount(batch); ++item, out += a.rows * b.columns) {
      const T* left = first_a;
      const T* right = first_b;
      for (int64_t axis = std::ssize(batch) - 1, rest = item; axis >= 0; rest /= batch[axis--]) {
        left += rest % batch[axis] * a_strides[axis];
        right += rest % batch[axis] * b_strides[axis];
      }
      if (a.columns == 0) std::fill_n(out, a.rows * b.columns, T{0});
      blas(CblasRowMajor, a.is_row_major ? CblasNoTrans : CblasTrans,
           b.is_row_major ? CblasNoTrans : CblasTrans, a.rows, b.columns, a.columns, 1, left,
           a.leading, right, b.leading, 0, out, b.columns);
    }
    return absl::OkStatus();
  }

  template <typename T>
  absl::Status Sparse(const SparseStep& sparse) const {
    const std::vector<int64_t> shape = Evaluate(sparse.out.shape, bindings_);
    const std::vector<int64_t> strides = Evaluate(sparse.x.strides, bindings_);
    const auto* offsets = DataOf<int32_t>(sparse.offsets);
    const auto* columns = DataOf<int32_t>(sparse.columns);
    const T* values = DataOf<T>(sparse.values);
    const T* x = DataOf<T>(sparse.x);
    T* out = DataOf<T>(sparse.out);
    for (int64_t row = 0; row < shape[0]; ++row, x += strides[0]) {
      for (int64_t n = 0; n < shape[1]; ++n) {
        double sum = 0;
        for (int32_t entry = offsets[n]; entry < offsets[n + 1]; ++entry)
          sum += double{values[entry]} * x[columns[entry] * strides[1]];
        *out++ = static_cast<T>(sum);
      }
    }
    return absl::OkStatus();
  }

  const Step& step_;
  const Bindings& bindings_;
  std::span<char* const> addresses_;
};

}  // namespace

absl::Status RunStep(const Step& step, const Bindings& bindings, std::span<char* const> addresses) {
  return std::visit(StepRunner(step, bindings, addresses), step.work);
}

std::string PathOf(const Step& step) {
  return std::visit(
      Overloaded{
          [](const Kernel& kernel) -> std::string {
            return kernel.reduced_axes > 0 ? "fused:reduction" : "fused:elementwise";
          },
          [](const GemmStep& gemm) { return absl::StrCat("blas:", DTypeName(gemm.a.dtype)); },
          [](const SparseStep&) -> std::string { return "sparse:csr"; },
          [](const ScatterStep&) -> std::string { return "scatter"; },
          [](const ScanStep&) -> std::string { return "scan"; },
          [](const auto&) -> std::string { return "sort"; },
      },
      step.work);
}

std::string BlasVersion() {
  // "OpenBLAS 0.3.34 DYNAMIC_ARCH ..."
  const std::vector<std::string> words = absl::StrSplit(openblas_get_config(), ' ');
  return words.size() > 1 ? words[1] : "unknown";
}

}  // namespace gauntlet::cpu
