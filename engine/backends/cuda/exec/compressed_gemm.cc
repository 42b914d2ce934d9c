#include "engine/backends/cuda/exec/compressed_gemm.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "engine/backends/cuda/exec/compressed_product.h"
#include "engine/plan/arena.h"

namespace gauntlet::cuda {
namespace {

constexpr size_t kMostProducts = 1024;
constexpr int64_t kShortestTimedSide = 1024;
constexpr int64_t kMostTimedRows = 4096;
// Release 0.8 lists f16 kernels from number 36 on that end in an illegal instruction on Hopper.
constexpr int kMostKernels = 25;
constexpr size_t kMostExactF16Rows = 4;

using Problem = CompressedProblem;

class CusparseLtGemms : public CompressedGemms {
 public:
  CusparseLtGemms(const Device& device, const CusparseLt& api,
                  std::shared_ptr<CusparseLt::Handle> handle, TuningSettings settings,
                  std::string version)
      : device_(device),
        api_(api),
        handle_(std::move(handle)),
        settings_(std::move(settings)),
        version_(std::move(version)) {}

  absl::StatusOr<Launch> Prepare(const CompressStep& step, const Bindings& bindings) override {
    const std::vector<int64_t> shape = Evaluate(step.x.shape, bindings);
    const auto product = NewProduct(
        {.operand = step.x.dtype, .result = step.x.dtype, .columns = shape[0], .depth = shape[1]});
    ABSL_ASSIGN_OR_RETURN(const CompressedProduct::Sizes sizes, product->DescribeWeight());
    if (const int64_t room = Evaluate(step.out.shape[0], bindings);
        std::cmp_greater(sizes.compressed_bytes, room))
      return EngineBug("cuSPARSELt ", version_, " needs ", sizes.compressed_bytes,
                       " bytes for a weight that has ", room);
    return Launch{[product, w = Operand(step.x, bindings),
                   out = Operand(step.out, bindings)](const LaunchContext& c) {
                    return product->Compress(w.In(c), out.In(c), c.workspace, c.stream);
                  },
                  static_cast<int64_t>(sizes.scratch_bytes)};
  }

  // The library takes rows in multiples. The rest go through a padded copy in the workspace.
  absl::StatusOr<Launch> Prepare(const CompressedGemmStep& step,
                                 const Bindings& bindings) override {
    const int64_t rows = Evaluate(step.x.shape[0], bindings);
    if (rows == 0) return Launch();
    Problem bulk{.operand = step.x.dtype,
                 .result = step.out.dtype,
                 .rows = rows,
                 .columns = step.out.shape[1].constant(),
                 .depth = step.x.shape[1].constant(),
                 .has_bias = step.bias.has_value()};
    const int64_t multiple = RowMultipleFor(bulk);
    const int64_t left = rows % multiple;
    bulk.rows -= left;
    Problem rest = bulk;
    rest.rows = left == 0 ? 0 : multiple;
    const int64_t x_bytes = AlignedBytes(rest.rows * rest.x_row_bytes());
    const int64_t copy_bytes = x_bytes + AlignedBytes(rest.rows * rest.out_row_bytes());
    ABSL_ASSIGN_OR_RETURN(const Ready of_bulk, ReadyFor(bulk));
    ABSL_ASSIGN_OR_RETURN(const Ready of_rest, ReadyFor(rest));
    return Launch{
        [=, this, x = Operand(step.x, bindings), w = Operand(step.w, bindings),
         bias = Operand(step.bias, bindings),
         out = Operand(step.out, bindings)](const LaunchContext& c) -> absl::Status {
          char* const copies = static_cast<char*>(c.workspace);
          if (bulk.rows > 0) {
            ABSL_RETURN_IF_ERROR(of_bulk.product->Multiply(
                {x.In(c), w.In(c), bias.In(c), out.In(c), copies + copy_bytes}, c.stream));
          }
          if (left == 0) return absl::OkStatus();
          ABSL_RETURN_IF_ERROR(device_.Copy(OnDevice(x.In(c) + bulk.rows * bulk.x_row_bytes()),
                                            OnDevice(copies), left * bulk.x_row_bytes(), c.stream));
          ABSL_RETURN_IF_ERROR(of_rest.product->Multiply(
              {copies, w.In(c), bias.In(c), copies + x_bytes, copies + copy_bytes}, c.stream));
          return device_.Copy(OnDevice(copies + x_bytes),
                              OnDevice(out.In(c) + bulk.rows * bulk.out_row_bytes()),
                              left * bulk.out_row_bytes(), c.stream);
        },
        copy_bytes + std::max(of_bulk.workspace_bytes, of_rest.workspace_bytes)};
  }

 private:
  struct Ready {
    std::shared_ptr<CompressedProduct> product;
    int64_t workspace_bytes = 0;
  };

  std::shared_ptr<CompressedProduct> NewProduct(const Problem& problem) const {
    return {new CompressedProduct(api_, handle_.get(), problem),
            [handle = handle_](CompressedProduct* product) { delete product; }};
  }

  // An f16 product is slow to describe, so rows that keep changing are cut into a few sizes.
  int64_t RowMultipleFor(const Problem& problem) {
    const int64_t least = 16 / ElementBytes(problem.operand);
    if (problem.operand != DType::kF16) return least;
    std::set<int64_t>& exact = exact_rows_[{problem.columns, problem.depth}];
    if (exact.size() < kMostExactF16Rows) exact.insert(problem.rows);
    if (exact.contains(problem.rows)) return least;
    return std::max<int64_t>(128, PowerOfTwoFrom(problem.rows) / 8);
  }

  static int64_t PowerOfTwoFrom(int64_t rows) {
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(rows)));
  }

  absl::StatusOr<Ready> ReadyFor(const Problem& problem) {
    if (problem.rows == 0) return Ready();
    if (const auto known = ready_.find(problem.ToString()); known != ready_.end())
      return known->second;
    Ready ready{NewProduct(problem)};
    ABSL_ASSIGN_OR_RETURN(const CompressedProduct::Sizes sizes, ready.product->DescribeWeight());
    ABSL_ASSIGN_OR_RETURN(const int kernels, ready.product->DescribeProduct());
    int kernel = 0;
    if (std::min(problem.columns, problem.depth) >= kShortestTimedSide) {
      ABSL_ASSIGN_OR_RETURN(kernel, TimedKernel(*ready.product, std::min(kernels, kMostKernels),
                                                static_cast<int64_t>(sizes.compressed_bytes)));
    }
    ABSL_ASSIGN_OR_RETURN(ready.workspace_bytes, ready.product->UseKernel(kernel));
    if (ready_.size() >= kMostProducts) {
      ready_.clear();
      timed_.clear();
    }
    return ready_[problem.ToString()] = ready;
  }

  // The library has no heuristic, and its first kernel is slower than a dense GEMM. So kernels are
  // always timed. Without autotune=max, one timing serves all row counts up to a power of two.
  absl::StatusOr<int> TimedKernel(CompressedProduct& product, int kernels, int64_t w_bytes) {
    Problem alike = product.problem();
    if (!settings_.autotune) alike.rows = std::min(PowerOfTwoFrom(alike.rows), kMostTimedRows);
    const std::string key = absl::StrCat("cusparselt ", version_, " ", settings_.device_name, " ",
                                         alike.ToString(), " of ", kernels);
    if (const auto known = timed_.find(key); known != timed_.end()) return known->second;
    int kernel = 0;
    if (!absl::SimpleAtoi(settings_.choices.Read(key).value_or(""), &kernel)) {
      ABSL_ASSIGN_OR_RETURN(kernel, Fastest(product, kernels, w_bytes));
      settings_.choices.Write(key, absl::StrCat(kernel));
    }
    return timed_[key] = kernel;
  }

  absl::StatusOr<int> Fastest(CompressedProduct& product, int kernels, int64_t w_bytes) const {
    // Compressed metadata made of this byte is valid: each group keeps its first two values.
    constexpr uint8_t kValidPlaces = 0x44;
    const Problem& p = product.problem();
    const int64_t read_bytes = AlignedBytes(std::max(w_bytes, p.rows * p.x_row_bytes()));
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> read, device_.Allocate(2 * read_bytes));
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> out,
                          device_.Allocate(p.rows * p.out_row_bytes()));
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> workspace,
                          device_.Allocate(settings_.workspace_bytes));
    ABSL_ASSIGN_OR_RETURN(const Owned<CUstream> stream, device_.NewStream());
    ABSL_RETURN_IF_ERROR(device_.Fill(read.get(), kValidPlaces, 2 * read_bytes, stream.get()));
    char* const x = static_cast<char*>(read.get());
    const CompressedProduct::Pointers pointers{x, x + read_bytes, p.has_bias ? x : nullptr,
                                               static_cast<char*>(out.get()),
                                               static_cast<char*>(workspace.get())};

    int fastest = 0;
    double least = HUGE_VAL;
    for (int kernel = 0; kernel < kernels; ++kernel) {
      const absl::StatusOr<int64_t> workspace_bytes = product.UseKernel(kernel);
      if (!workspace_bytes.ok() || *workspace_bytes > settings_.workspace_bytes) continue;
      const absl::StatusOr<double> seconds = device_.Time(
          stream.get(), kTimedRepeats, [&] { return product.Multiply(pointers, stream.get()); });
      if (seconds.ok() && *seconds < kClearlyQuicker * least)
        std::tie(least, fastest) = std::pair(*seconds, kernel);
    }
    ABSL_RETURN_IF_ERROR(At("tuning a product", device_.Await(stream.get())));
    return fastest;
  }

  const Device& device_;
  const CusparseLt& api_;
  const std::shared_ptr<CusparseLt::Handle> handle_;
  const TuningSettings settings_;
  const std::string version_;
  std::map<std::string, Ready> ready_;
  std::map<std::string, int> timed_;
  std::map<std::pair<int64_t, int64_t>, std::set<int64_t>> exact_rows_;  // by the weight's shape
};

}  // namespace

absl::StatusOr<std::unique_ptr<CompressedGemms>> CompressedGemms::Create(
    const Device& device, const TuningSettings& settings) {
  ABSL_ASSIGN_OR_RETURN(const CusparseLt* api, device.cusparselt());
  const auto handle = std::make_shared<CusparseLt::Handle>();
  if (const cusparseStatus_t status = api->init(handle.get()); status != CUSPARSE_STATUS_SUCCESS)
    return MachineFailure("starting cuSPARSELt: ", api->error_name(status));
  device.reporter().Update(
      [&](Counters&, Report& report) { report.libraries["cusparselt"] = api->info.version; });
  return std::make_unique<CusparseLtGemms>(
      device, *api,
      device.Own(handle.get(),
                 [api, handle](CusparseLt::Handle* started) { api->destroy(started); }),
      settings, api->info.version);
}

}  // namespace gauntlet::cuda
