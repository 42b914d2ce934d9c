#include "engine/backends/cuda/exec/gemm.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "engine/backends/cuda/exec/choices_by_size.h"
#include "engine/backends/cuda/exec/matmul.h"
#include "engine/plan/arena.h"
#include "engine/plan/matrices.h"

namespace gauntlet::cuda {
namespace {

using Algorithm = Matmul::Algorithm;

// The library's grids limit the batch, and its int8 kernels the rows.
constexpr int64_t kLargestSlice = 65280;
constexpr size_t kMostProblems = 8192;
constexpr int kTunedCandidates = 12;
constexpr int kWidestSearch = 32;
constexpr int64_t kFewestBorrowingRows = 32;

// A product with the algorithm that was chosen for it.
struct ReadyMatmul {
  Matmul matmul;
  Algorithm algorithm{};
};

using ChoicesByRows = ChoicesBySize<cublasLtMatmulAlgo_t>;

uint32_t AlignmentOf(int64_t byte_offsets) {
  const int64_t bits = byte_offsets | kBufferAlignment;
  return static_cast<uint32_t>(bits & -bits);
}

class CublasGemms : public Gemms {
 public:
  CublasGemms(const Device& device, const CublasLt& api, Owned<cublasLtHandle_t> handle,
              TuningSettings settings, std::vector<KnownBug> bugs)
      : device_(device),
        api_(api),
        handle_(std::move(handle)),
        settings_(std::move(settings)),
        bugs_(std::move(bugs)) {}

  absl::StatusOr<Launch> Prepare(const GemmStep& step, const Bindings& bindings) override {
    const bool is_batched = step.a.shape.size() == 3;
    const auto of_batch = [&](const Shape& dims, int64_t otherwise) {
      return is_batched ? Evaluate(dims[0], bindings) : otherwise;
    };
    GemmProblem whole{.operand = step.a.dtype,
                      .result = step.out.dtype,
                      .a = MatrixLayoutOf(step.a, bindings),
                      .b = MatrixLayoutOf(step.b, bindings),
                      .batch = of_batch(step.a.shape, 1),
                      .a_stride = of_batch(step.a.strides, 0),
                      .b_stride = of_batch(step.b.strides, 0),
                      .out_pitch = MatrixLayoutOf(step.out, bindings).leading,
                      .has_bias = step.bias.has_value(),
                      .allow_tf32 = step.allow_tf32,
                      .activation = step.activation,
                      .scaling = step.scaling};
    if (whole.batch == 0 || whole.a.rows == 0 || whole.b.columns == 0) return Launch();
    if (whole.a.columns == 0) return EngineBug("a product over nothing has reached the library");
    if (whole.batch == 1) whole.a_stride = whole.b_stride = 0;
    if (step.scaling == Scaling::kMicro16) {
      whole.operand = DType::kF4E2M1;
      for (int64_t* pairs : {&whole.a.columns, &whole.a.leading, &whole.b.rows, &whole.b.leading})
        *pairs *= 2;
    }

    const bool splits_rows = step.a.dtype == DType::kI8;
    const int64_t total = splits_rows ? whole.a.rows : whole.batch;
    const int64_t out_stride = whole.a.rows * whole.b.columns;
    std::vector<Slice> slices;
    Launch launch;
    for (int64_t first = 0; first < total; first += kLargestSlice) {
      Slice& slice = slices.emplace_back(Operand(step.a, bindings), Operand(step.b, bindings),
                                         Operand(step.out, bindings));
      GemmProblem problem = whole;
      (splits_rows ? problem.a.rows : problem.batch) = std::min(kLargestSlice, total - first);
      const int64_t operand_bytes = ElementBytes(step.a.dtype);
      const int64_t result_bytes = ElementBytes(step.out.dtype);
      slice.a.byte_offset +=
          first * (splits_rows ? whole.a.leading : whole.a_stride) * operand_bytes;
      slice.b.byte_offset += first * whole.b_stride * operand_bytes;
      slice.out.byte_offset += first * (splits_rows ? whole.b.columns : out_stride) * result_bytes;
      problem.a_alignment = AlignmentOf(slice.a.byte_offset | whole.a_stride * operand_bytes);
      problem.b_alignment = AlignmentOf(slice.b.byte_offset | whole.b_stride * operand_bytes);
      problem.out_alignment =
          AlignmentOf(slice.out.byte_offset | (whole.batch > 1 ? out_stride * result_bytes : 0));
      ABSL_ASSIGN_OR_RETURN(slice.ready, MatmulFor(problem));
      launch.workspace_bytes = std::max(launch.workspace_bytes,
                                        static_cast<int64_t>(slice.ready->algorithm.workspaceSize));
    }
    launch.enqueue =
        [slices = std::move(slices), bias = Operand(step.bias, bindings),
         a_scales = Operand(step.a_scales, bindings),
         b_scales = Operand(step.b_scales, bindings)](const LaunchContext& c) -> absl::Status {
      for (const Slice& slice : slices) {
        ABSL_RETURN_IF_ERROR(
            slice.ready->matmul.Enqueue(slice.ready->algorithm,
                                        {slice.a.In(c), slice.b.In(c), bias.In(c), a_scales.In(c),
                                         b_scales.In(c), slice.out.In(c), c.workspace},
                                        c.stream));
      }
      return absl::OkStatus();
    };
    return launch;
  }

 private:
  struct Slice {
    Operand a, b, out;
    std::shared_ptr<ReadyMatmul> ready;
  };

  // Leaves out the algorithms with published bugs, and looks further if those are all there is.
  absl::StatusOr<std::vector<Algorithm>> SoundCandidates(Matmul& matmul, int most) const {
    const int64_t room = settings_.workspace_bytes;
    const KnownBug* met = nullptr;
    for (const Matmul::Search& search :
         {Matmul::Search{.most = most, .workspace_bytes = room},
          {.most = kWidestSearch, .workspace_bytes = room},
          {.most = kWidestSearch, .workspace_bytes = room, .may_split_depth = false}}) {
      ABSL_ASSIGN_OR_RETURN(std::vector<Algorithm> candidates, matmul.Candidates(search));
      std::erase_if(candidates, [&](const Algorithm& algorithm) {
        const KnownBug* bug = BugMetBy(matmul.UseOf(algorithm), bugs_);
        if (bug != nullptr) met = bug;
        return bug != nullptr;
      });
      if (candidates.empty()) continue;
      if (met != nullptr)
        device_.reporter().Note(&Report::decisions,
                                "cuBLASLt: passed over algorithms with " + met->ToString());
      candidates.resize(std::min<size_t>(candidates.size(), most));
      return candidates;
    }
    return Refusal("every algorithm of this cuBLASLt for ", matmul.problem().ToString(), " has ",
                   met->ToString());
  }

  std::optional<Algorithm> Borrowed(const ChoicesByRows& neighbours, Matmul& matmul) const {
    const GemmProblem& problem = matmul.problem();
    const cublasLtMatmulAlgo_t* larger = neighbours.Borrow(problem.a.rows);
    if (larger == nullptr || problem.a.rows < kFewestBorrowingRows ||
        ElementBytes(problem.operand) == 1)
      return std::nullopt;
    const std::optional<Algorithm> adapted = matmul.Adapted(*larger);
    return adapted && std::cmp_less_equal(adapted->workspaceSize, settings_.workspace_bytes)
               ? adapted
               : std::nullopt;
  }

  absl::StatusOr<Algorithm> Choose(ChoicesByRows& neighbours, Matmul& matmul) const {
    if (const auto borrowed = settings_.autotune ? std::nullopt : Borrowed(neighbours, matmul))
      return *borrowed;
    ABSL_ASSIGN_OR_RETURN(const std::vector<Algorithm> candidates,
                          SoundCandidates(matmul, settings_.autotune ? kTunedCandidates : 1));
    Algorithm choice = candidates.front();
    if (candidates.size() > 1) {
      const std::string key =
          absl::StrCat("cublaslt ", api_.cublasLtGetVersion(), " ", settings_.device_name, " ",
                       settings_.workspace_bytes, " ", matmul.problem().ToString());
      const std::optional<std::string> saved = settings_.choices.Read(key);
      const bool is_saved = saved && saved->size() == sizeof choice;
      if (is_saved) std::memcpy(&choice, saved->data(), sizeof choice);
      // An earlier release may have saved an algorithm that is now known to be wrong.
      if (!is_saved || BugMetBy(matmul.UseOf(choice), bugs_) != nullptr) {
        ABSL_ASSIGN_OR_RETURN(choice, Fastest(matmul, candidates));
        settings_.choices.Write(key, {reinterpret_cast<const char*>(&choice), sizeof choice});
      }
      device_.reporter().Note(&Report::paths, "cublaslt:autotuned");
    }
    neighbours.Keep(matmul.problem().a.rows, choice.algo);
    return choice;
  }

  absl::StatusOr<std::shared_ptr<ReadyMatmul>> MatmulFor(const GemmProblem& problem) {
    const std::string text = problem.ToString();
    if (const auto known = matmuls_.find(text); known != matmuls_.end()) return known->second;
    if (matmuls_.size() >= kMostProblems) {
      matmuls_.clear();
      choices_by_rows_.clear();
    }
    auto ready = std::make_shared<ReadyMatmul>(Matmul(api_, handle_.get(), problem));
    GemmProblem any_rows = problem;
    any_rows.a.rows = 0;
    ABSL_ASSIGN_OR_RETURN(ready->algorithm,
                          Choose(choices_by_rows_[any_rows.ToString()], ready->matmul));
    return matmuls_[text] = ready;
  }

  absl::StatusOr<Algorithm> Fastest(Matmul& matmul, std::span<const Algorithm> candidates) const {
    const GemmProblem& p = matmul.problem();
    const auto extent = [&](const MatrixLayout& m, int64_t stride) {
      return AlignedBytes(
          ((p.batch - 1) * stride + m.leading * (m.is_row_major ? m.rows : m.columns)) *
          ElementBytes(p.operand));
    };
    // All read-only operands share one block. No scale or bias is larger than a padded matrix.
    const int64_t read_bytes = std::max(extent(p.a, p.a_stride), extent(p.b, p.b_stride)) +
                               AlignedBytes(8 * (p.a.rows + p.b.columns) + 128 * p.a.columns);
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> read, device_.Allocate(2 * read_bytes));
    ABSL_ASSIGN_OR_RETURN(
        const std::shared_ptr<void> out,
        device_.Allocate(p.batch * p.a.rows * p.out_pitch * ElementBytes(p.result)));
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> workspace,
                          device_.Allocate(settings_.workspace_bytes));
    ABSL_ASSIGN_OR_RETURN(const Owned<CUstream> stream, device_.NewStream());
    ABSL_RETURN_IF_ERROR(device_.Fill(read.get(), kOrdinaryByte, 2 * read_bytes, stream.get()));
    const void* scales = p.scaling == Scaling::kNone ? nullptr : read.get();
    const GemmPointers pointers{.a = read.get(),
                                .b = static_cast<char*>(read.get()) + read_bytes,
                                .bias = p.has_bias ? read.get() : nullptr,
                                .a_scales = scales,
                                .b_scales = scales,
                                .out = out.get(),
                                .workspace = workspace.get()};

    Algorithm fastest = candidates.front();
    double least = HUGE_VAL;
    for (const Algorithm& candidate : candidates) {
      const absl::StatusOr<double> seconds = device_.Time(stream.get(), kTimedRepeats, [&] {
        return matmul.Enqueue(candidate, pointers, stream.get());
      });
      if (seconds.ok() && *seconds < kClearlyQuicker * least)
        std::tie(least, fastest) = std::pair(*seconds, candidate);
    }
    ABSL_RETURN_IF_ERROR(At("tuning a matmul", device_.Await(stream.get())));
    return fastest;
  }

  const Device& device_;
  const CublasLt& api_;
  const Owned<cublasLtHandle_t> handle_;
  const TuningSettings settings_;
  const std::vector<KnownBug> bugs_;  // of this library on this GPU
  std::unordered_map<std::string, std::shared_ptr<ReadyMatmul>> matmuls_;
  std::unordered_map<std::string, ChoicesByRows> choices_by_rows_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Gemms>> Gemms::Create(const Device& device,
                                                     const TuningSettings& settings) {
  ABSL_ASSIGN_OR_RETURN(const CublasLt* api, device.cublaslt());
  cublasLtHandle_t handle = nullptr;
  if (const cublasStatus_t status = api->cublasLtCreate(&handle); status != CUBLAS_STATUS_SUCCESS) {
    return MachineFailure("starting cuBLASLt: ", api->cublasLtGetStatusName(status));
  }
  device.reporter().Update(
      [&](Counters&, Report& report) { report.libraries["cublaslt"] = api->info.version; });
  return std::make_unique<CublasGemms>(
      device, *api, device.Own(handle, api->cublasLtDestroy), settings,
      KnownBugsOf(kCublasLt, api->info.version, device.compute_capability()));
}

}  // namespace gauntlet::cuda
