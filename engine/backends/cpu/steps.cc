#include "engine/backends/cpu/steps.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "engine/backends/cpu/attention.h"
#include "engine/backends/cpu/conv.h"
#include "engine/backends/cpu/gemm.h"
#include "engine/backends/cpu/interpreter.h"
#include "engine/backends/cpu/packed_gemm.h"
#include "engine/backends/cpu/short_reductions.h"
#include "engine/base/elements.h"
#include "engine/types/dtype.h"
#include "engine/types/status.h"

namespace gauntlet::cpu {
namespace {

// Starts `order` with the positions of the first `count` elements of a line, as a stable sort
// would.
template <typename T>
void OrderFirst(const T* x, int64_t stride, bool descending, std::span<int64_t> order,
                int64_t count) {
  // A heap of few elements turns most others away with one comparison.
  constexpr int64_t kLeastElementsPerHeapEntry = 64;
  const auto is_below = [](T low, T high) { return low < high || (low == low && high != high); };
  const auto goes_before = [&](int64_t i, int64_t j) {
    if (is_below(x[i * stride], x[j * stride])) return !descending;
    return is_below(x[j * stride], x[i * stride]) ? descending : i < j;
  };
  std::iota(order.begin(), order.end(), 0);
  const auto cut = order.begin() + count;
  if (count * kLeastElementsPerHeapEntry <= std::ssize(order))
    return std::partial_sort(order.begin(), cut, order.end(), goes_before);
  std::nth_element(order.begin(), cut, order.end(), goes_before);
  std::sort(order.begin(), cut, goes_before);
}

class StepRunner {
 public:
  StepRunner(const Step& step, const StepContext& context)
      : step_(step), context_(context), bindings_(context.bindings) {}

  absl::Status operator()(const PackedGemmStep& gemm) const {
    RunPackedGemm(gemm, context_);
    return absl::OkStatus();
  }

  absl::Status operator()(const AttentionStep& attention) const {
    RunAttention(attention, context_);
    return absl::OkStatus();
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
    const int64_t count = Evaluate(sort.out.shape[1], bindings_);
    const double cycles = 10.0 * static_cast<double>(shape[1]);
    VisitComputeType(sort.x.dtype, [&]<typename T>(T) {
      context_.ForEach(shape[0] * shape[2], cycles, [&](int64_t begin, int64_t end, Scratch& own) {
        const std::span order(own.Take<int64_t>(shape[1]), shape[1]);
        for (int64_t line = begin; line < end; ++line) {
          const int64_t outer = line / shape[2] * shape[2];
          const T* x = DataOf<T>(sort.x) + outer * shape[1] + line % shape[2];
          OrderFirst(x, shape[2], sort.descending, order, count);
          int64_t* out = DataOf<int64_t>(sort.out) + outer * count + line % shape[2];
          for (int64_t i = 0; i < count; ++i) out[i * shape[2]] = order[i];
        }
      });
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
    return context_.DataOf<T>(view);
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
    if (shape[1] == 0) return absl::OkStatus();
    const double cycles = 4.0 * offsets[shape[1]] / static_cast<double>(shape[1]);
    context_.ForEach(shape[0] * shape[1], cycles, [&](int64_t begin, int64_t end, Scratch&) {
      for (int64_t i = begin; i < end; ++i) {
        const T* row = x + i / shape[1] * strides[0];
        const int64_t n = i % shape[1];
        double sum = 0;
        for (int32_t entry = offsets[n]; entry < offsets[n + 1]; ++entry)
          sum += double{values[entry]} * row[columns[entry] * strides[1]];
        out[i] = static_cast<T>(sum);
      }
    });
    return absl::OkStatus();
  }

  const Step& step_;
  const StepContext& context_;
  const Bindings& bindings_;
};

}  // namespace

SizedStep::SizedStep(const Step& step, const Bindings& bindings, PackedWeights& weights)
    : step_(step) {
  if (const auto* kernel = std::get_if<Kernel>(&step.work)) {
    if (std::optional<Kernel> unrolled = WithoutShortReduction(*kernel, bindings))
      unrolled_ = std::make_unique<const Kernel>(*std::move(unrolled));
    kernel_.emplace(unrolled_ != nullptr ? *unrolled_ : *kernel, bindings);
  }
  if (const auto* gemm = std::get_if<GemmStep>(&step.work))
    ready_ = PrepareGemm(*gemm, bindings, weights);
  if (const auto* conv = std::get_if<ConvStep>(&step.work))
    ready_ = PrepareConv(*conv, bindings, weights);
}

absl::Status SizedStep::Run(const StepContext& context) const {
  if (ready_) {
    ready_(context);
    return absl::OkStatus();
  }
  if (kernel_) return Interpret(*kernel_, context) ? absl::OkStatus() : IndexOutOfRange(step_);
  return std::visit(StepRunner(step_, context), step_.work);
}

std::string PathOf(const Plan& plan, const Step& step) {
  return std::visit(Overloaded{
                        [](const Kernel& kernel) -> std::string {
                          return kernel.reduced_axes > 0 ? "fused:reduction" : "fused:elementwise";
                        },
                        [&](const GemmStep& gemm) { return GemmPath(plan, gemm); },
                        [](const ConvStep& conv) { return ConvPath(conv); },
                        [](const PackedGemmStep&) -> std::string { return "packed-gemm:f32"; },
                        [](const AttentionStep&) -> std::string { return "attention:blas"; },
                        [](const SparseStep&) -> std::string { return "sparse:csr"; },
                        [](const ScatterStep&) -> std::string { return "scatter"; },
                        [](const ScanStep&) -> std::string { return "scan"; },
                        [](const SortStep& sort) -> std::string {
                          return sort.out.shape == sort.x.shape ? "sort" : "select";
                        },
                        [](const auto&) -> std::string { return "unknown"; },
                    },
                    step.work);
}

}  // namespace gauntlet::cpu
