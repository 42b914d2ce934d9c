#include "engine/backends/cpu/cpu_backend.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>

#include "absl/base/call_once.h"
#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "engine/backends/cpu/onednn.h"
#include "engine/backends/cpu/steps.h"
#include "engine/base/interrupt.h"
#include "engine/base/lru_cache.h"
#include "engine/plan/arena.h"
#include "engine/plan/arithmetic.h"
#include "engine/plan/weight_cache.h"
#include "engine/threads/cores.h"

namespace gauntlet::cpu {
namespace {

using Memory = WeightCache::Memory;

// Few steps have tiles for more.
constexpr int kMostThreads = 64;
constexpr size_t kSizesKept = 8;

// The system may grant more than it has, and then kill the process that uses it.
absl::Status CheckFits(int64_t bytes) {
  const int64_t present = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (bytes <= present) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("does not fit this machine: needs ", bytes >> 20,
                                                   " MiB, ", (bytes - present) >> 20,
                                                   " MiB more than its ", present >> 20, " MiB"));
}

absl::StatusOr<Memory> AllocateCounted(int64_t bytes, const std::shared_ptr<Reporter>& reporter) {
  ABSL_RETURN_IF_ERROR(CheckFits(bytes));
  void* memory = std::aligned_alloc(kBufferAlignment, AlignedBytes(bytes));
  if (memory == nullptr)
    return absl::ResourceExhaustedError(absl::StrCat("no host memory for ", bytes >> 20, " MiB"));
  reporter->AddMemory(bytes);
  return Memory(memory, [bytes, reporter](void* block) {
    std::free(block);
    reporter->AddMemory(-bytes);
  });
}

// Does `work` unless the caller has given up, and gives what it throws as an error of the step.
template <typename Work>
absl::Status Guarded(const Step& step, Work work) {
  ABSL_RETURN_IF_ERROR(CheckInterrupt());
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(step.origin + ": no host memory to work in");
  } catch (const onednn::Error& error) {
    return Refusal(step.origin, ": ", error.what());
  }
}

struct CpuExecutable : Executable {
  CpuExecutable(std::shared_ptr<const Plan> compiled, std::vector<Memory> prepared,
                std::shared_ptr<PackedWeights::Shared> shared)
      : plan(std::move(compiled)),
        weights(std::move(prepared)),
        arena(*plan),
        packed_(*plan, weights, std::move(shared)) {}

  using Steps = std::shared_ptr<const std::vector<SizedStep>>;

  absl::StatusOr<Steps> StepsAt(const Bindings& bindings) const {
    const absl::MutexLock lock(mutex_);
    if (const Steps* known = sized_.Find(bindings)) return *known;
    auto steps = std::make_shared<std::vector<SizedStep>>();
    steps->reserve(plan->steps.size());
    PackedWeights* const packed = &packed_;
    for (const Step& step : plan->steps) {
      ABSL_RETURN_IF_ERROR(Guarded(step, [&] {
        steps->emplace_back(step, bindings, *packed);
        return absl::OkStatus();
      }));
    }
    if (sized_.size() == kSizesKept) sized_.TakeOldest();
    return sized_.Insert(bindings, std::move(steps));
  }

  std::shared_ptr<const Plan> plan;
  std::vector<Memory> weights;
  ArenaPlanner arena;
  mutable absl::once_flag first_run;

 private:
  mutable absl::Mutex mutex_;  // taken before that of the packed weights
  mutable PackedWeights packed_ ABSL_GUARDED_BY(mutex_);
  mutable LruCache<Bindings, Steps> sized_ ABSL_GUARDED_BY(mutex_);
};

class CpuExecutor : public Executor {
 public:
  CpuExecutor(bool poison, int threads, std::shared_ptr<Reporter> reporter)
      : poison_(poison), reporter_(std::move(reporter)), scratches_(threads) {}

  absl::Status Run(const Call& call) override {
    const auto& executable = static_cast<const CpuExecutable&>(*call.executable);
    const Plan& plan = *executable.plan;
    const std::vector<bool> staged = OverlappingOutputs(plan, call);
    const ArenaLayout layout = executable.arena.LayOut(call.bindings, staged);
    if (layout.bytes > arena_bytes_) {
      arena_.reset();
      arena_bytes_ = 0;
      ABSL_ASSIGN_OR_RETURN(arena_, AllocateCounted(layout.bytes, reporter_));
      arena_bytes_ = layout.bytes;
    }

    std::vector<char*> addresses;
    for (const Buffer& buffer : plan.buffers) {
      const int64_t offset = layout.offsets[addresses.size()];
      void* address = offset >= 0 ? static_cast<char*>(arena_.get()) + offset : nullptr;
      if (buffer.kind == Buffer::Kind::kWeight) address = executable.weights[buffer.index].get();
      if (buffer.kind == Buffer::Kind::kInput) address = call.inputs[buffer.index].data;
      if (buffer.kind == Buffer::Kind::kOutput && offset < 0)
        address = call.outputs[buffer.index].data;
      const bool is_written = buffer.kind == Buffer::Kind::kOutput || offset >= 0;
      if (poison_ && is_written && address != nullptr &&
          std::ranges::count(plan.in_place, std::ssize(addresses), &InPlace::output) == 0)
        std::memset(address, 0xFF, BytesOf(buffer, call.bindings));
      addresses.push_back(static_cast<char*>(address));
    }
    for (const auto [input, output] : plan.in_place) {
      const int64_t bytes = BytesOf(plan.buffers[input], call.bindings);
      if (addresses[output] != addresses[input] && bytes > 0)
        std::memcpy(addresses[output], addresses[input], bytes);
    }

    absl::call_once(executable.first_run, [&] {
      for (const Step& step : plan.steps) reporter_->Note(&Report::launched, PathOf(plan, step));
    });
    ABSL_ASSIGN_OR_RETURN(const CpuExecutable::Steps steps, executable.StepsAt(call.bindings));
    for (const SizedStep& sized : *steps) {
      const Step& step = sized.step();
      const auto start = std::chrono::steady_clock::now();
      ABSL_RETURN_IF_ERROR(
          Guarded(step, [&] { return sized.Run({call.bindings, addresses, scratches_}); }));
      if (call.profile == nullptr) continue;
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      const StepCost cost = CostOf(plan, step, call.bindings);
      call.profile->push_back({step.origin, PathOf(plan, step), time.count(), cost.flops,
                               cost.bytes, ArithmeticOf(step)});
    }
    for (BufferId id : plan.outputs) {
      const Buffer& output = plan.buffers[id];
      if (staged[id])
        std::memcpy(call.outputs[output.index].data, addresses[id], BytesOf(output, call.bindings));
    }
    return absl::OkStatus();
  }

 private:
  static std::vector<bool> OverlappingOutputs(const Plan& plan, const Call& call) {
    std::vector<bool> overlapping(plan.buffers.size());
    for (BufferId output : plan.outputs) overlapping[output] = OverlapsAnInput(plan, call, output);
    return overlapping;
  }

  const bool poison_;
  const std::shared_ptr<Reporter> reporter_;
  std::vector<Scratch> scratches_;
  Memory arena_;
  int64_t arena_bytes_ = 0;
};

class CpuBackend : public Backend {
 public:
  CpuBackend(const Options& options, std::shared_ptr<Reporter> reporter)
      : poison_(options.poison_buffers),
        compile_only_(options.compile_only),
        threads_(
            std::min(options.cpu_threads > 0 ? options.cpu_threads : UsableCores(), kMostThreads)),
        reporter_(std::move(reporter)) {
    packed_->threads = threads_;
    packed_->allocate = [reporter = reporter_](int64_t bytes) {
      absl::StatusOr<Memory> memory = AllocateCounted(bytes, reporter);
      if (!memory.ok()) throw std::bad_alloc();
      return *std::move(memory);
    };
    reporter_->Update([&](Counters&, Report& report) {
      report.gpu = "cpu";
      report.evidence = compile_only_ ? Evidence::kCompiled : Evidence::kRan;
      if (!compile_only_) report.device = "cpu";
      report.libraries["onednn"] = onednn::Version();
      if (options.cudagraph == GraphMode::kOn)
        report.fallbacks.insert("cudagraph=on has nothing to capture on the CPU");
    });
  }

  const Capabilities& capabilities() const override { return capabilities_; }

  absl::StatusOr<std::shared_ptr<const Executable>> Compile(
      std::shared_ptr<const Plan> plan) override {
    for (const Step& step : plan->steps) reporter_->Note(&Report::paths, PathOf(*plan, step));
    ABSL_RETURN_IF_ERROR(CheckFits(MemoryNeedOf(*plan, plan->hints).peak_bytes));
    if (compile_only_) return std::make_shared<Executable>();
    return Load(std::move(plan));
  }

  absl::StatusOr<std::unique_ptr<Executor>> NewExecutor() override {
    if (compile_only_)
      return absl::FailedPreconditionError("the model was compiled with compile_only");
    return std::make_unique<CpuExecutor>(poison_, threads_, reporter_);
  }

 private:
  absl::StatusOr<std::shared_ptr<const Executable>> Load(std::shared_ptr<const Plan> plan) {
    ABSL_ASSIGN_OR_RETURN(
        std::vector<Memory> weights,
        weights_.WeightsOf(*plan, [this](const Weight& weight) { return Prepare(weight); }));
    return std::make_shared<CpuExecutable>(std::move(plan), std::move(weights), packed_);
  }

  absl::StatusOr<Memory> Prepare(const Weight& weight) {
    if (weight.derivation == nullptr) {
      auto tensor = std::make_shared<Tensor>(weight.tensor);
      return Memory(tensor, tensor->mutable_data());
    }
    Call call;
    ABSL_ASSIGN_OR_RETURN(call.executable, Load(weight.derivation));
    ABSL_ASSIGN_OR_RETURN(
        Memory memory,
        AllocateCounted(BytesOf(weight.derivation->buffers[weight.derivation->outputs[0]], {}),
                        reporter_));
    call.outputs = {{memory.get()}};
    ABSL_RETURN_IF_ERROR(CpuExecutor(poison_, threads_, reporter_).Run(call));
    return memory;
  }

  const Capabilities capabilities_ = {
      .symbolic_shapes = true,
      .gemm_types = {{DType::kF32, DType::kF32},
                     {DType::kF64, DType::kF64},
                     {DType::kI8, DType::kI32}},
      .gemm_batch_axes = 8,
      .gemm_epilogues = true,
      .grouped_gemm_types = {DType::kF32},
      .decodes_weights_in_tiles = true,
      .conv_types = {DType::kF32, DType::kU8},
      .sparse_types = {DType::kF32, DType::kF64},
      .has_attention = [](DType dtype, int64_t, int64_t) { return dtype == DType::kF32; },
      .attention_has_structure = true,
      .updates_in_place = true,
      .sort_selects = true,
      // The interpreter holds a whole row in each register.
      .parallel_rows = std::numeric_limits<int64_t>::max(),
      .prefers_channels_last = true,
  };
  const bool poison_;
  const bool compile_only_;
  const int threads_;
  const std::shared_ptr<Reporter> reporter_;
  WeightCache weights_;
  const std::shared_ptr<PackedWeights::Shared> packed_ = std::make_shared<PackedWeights::Shared>();
};

}  // namespace

std::unique_ptr<Backend> MakeBackend(const Options& options, std::shared_ptr<Reporter> reporter) {
  return std::make_unique<CpuBackend>(options, std::move(reporter));
}

}  // namespace gauntlet::cpu
