#include "engine/backends/cuda/cuda_backend.h"

#include <algorithm>
#include <future>
#include <map>

#include "absl/log/log.h"
#include "absl/synchronization/mutex.h"
#include "engine/backends/cuda/device/real_device.h"
#include "engine/backends/cuda/device/real_libraries.h"
#include "engine/backends/cuda/device/trace_range.h"
#include "engine/backends/cuda/emulation.h"
#include "engine/backends/cuda/exec/executor.h"
#include "engine/backends/cuda/exec/step_preparer.h"
#include "engine/backends/cuda/interpreted/interpreted_device.h"
#include "engine/backends/cuda/libraries/known_bugs.h"
#include "engine/backends/cuda/lower/kernel_compiler.h"
#include "engine/backends/cuda/lower/lower_step.h"
#include "engine/base/interrupt.h"
#include "engine/plan/weight_cache.h"
#include "engine/threads/cores.h"
#include "support/hash.h"

namespace gauntlet::cuda {
namespace {

using Memory = WeightCache::Memory;
using Kernels = std::map<KernelSource, int64_t>;  // with each one's bytes of shared memory

// A plan and the derivations of its weights, lowered together so that their kernels compile in
// parallel.
struct LoweredPlans {
  std::map<const Plan*, std::vector<std::vector<Method>>> methods;  // by plan and step
  Kernels kernels;  // but for those that are compiled on demand
  int cores = UsableCores();
};

void AddKernelsOf(const Method& method, Kernels& kernels) {
  for (const KernelLaunch& kernel : method.kernels) kernels[kernel.source] = kernel.shared_bytes;
}

absl::Status LowerWithDerivations(const Target& target, const Plan& plan, Candidates candidates,
                                  LoweredPlans& lowered) {
  std::vector<std::vector<Method>>& by_step = lowered.methods[&plan];
  for (const Step& step : plan.steps) {
    ABSL_RETURN_IF_ERROR(CheckInterrupt());
    ABSL_ASSIGN_OR_RETURN(by_step.emplace_back(), LowerStep(target, plan, step, candidates));
    ChooseWhatToCompileNow(by_step.back(), plan.hints, lowered.cores);
    for (const Method& method : by_step.back()) {
      if (!method.is_compiled_on_demand) AddKernelsOf(method, lowered.kernels);
    }
  }
  // A derivation runs once, so tuning it cannot pay.
  for (const Weight& weight : plan.weights) {
    if (weight.derivation != nullptr) {
      ABSL_RETURN_IF_ERROR(
          LowerWithDerivations(target, *weight.derivation, Candidates::kLikeliest, lowered));
    }
  }
  return absl::OkStatus();
}

bool HasWrongNvfp4(const ProbedGpu& gpu) {
  const Architecture& architecture = gpu.target.architecture;
  if (!architecture.microscaled_gemm) return false;
  const std::string version = CublasLtInfo().value_or(LibraryInfo()).version;
  return std::ranges::count(KnownBugsOf(kCublasLt, version, architecture.compute_capability),
                            KnownBug::Remedy::kSimulateNvfp4, &KnownBug::remedy) > 0;
}

// Those of the target, less what this machine's libraries cannot do.
Capabilities CapabilitiesHere(const Target& target, const ProbedGpu* gpu) {
  Capabilities capabilities = CapabilitiesOf(target);
  if (gpu == nullptr) return capabilities;
  if (HasWrongNvfp4(*gpu)) capabilities.gemm_scalings.erase(Scaling::kMicro16);
  capabilities.why_no_compressed_gemm = [of_target =
                                             capabilities.why_no_compressed_gemm](DType operand) {
    std::optional<std::string> obstacle = of_target(operand);
    if (const absl::Status library = obstacle ? absl::OkStatus() : CusparseLtInfo().status();
        !library.ok())
      obstacle = library.message();
    return obstacle;
  };
  return capabilities;
}

// What the driver and the libraries may take beside a plan's own memory.
int64_t MostOverheadBytes(const Target& target, const Plan& plan) {
  constexpr int64_t kContextBytes = int64_t{512} << 20;
  const bool convolves = std::ranges::any_of(
      plan.steps, [](const Step& step) { return std::holds_alternative<ConvStep>(step.work); });
  return kContextBytes +
         (convolves ? kLargestConvWorkspace : target.architecture.gemm_workspace_bytes);
}

Evidence EvidenceOf(const Target& target, const ProbedGpu* gpu, const Options& options) {
  if (gpu != nullptr) return gpu->target.name == target.name ? Evidence::kRan : Evidence::kEmulated;
  return options.interpret && !options.compile_only ? Evidence::kInterpreted : Evidence::kCompiled;
}

KernelFormat FormatFor(Evidence evidence) {
  if (evidence == Evidence::kInterpreted) return KernelFormat::kPtxWithLines;
  return evidence == Evidence::kEmulated ? KernelFormat::kPtx : KernelFormat::kCubin;
}

// What the interpreter chooses says nothing about a GPU, and is not worth keeping.
TuningSettings TuningFor(const Target& target, const ProbedGpu* gpu, const Options& options) {
  const bool persists = gpu != nullptr && !options.cache_directory.empty();
  return {options.autotune, DiskCache(persists ? options.cache_directory + "/tuning" : ""),
          gpu == nullptr ? "" : gpu->device_name, target.architecture.gemm_workspace_bytes};
}

class CudaBackend : public Backend {
 public:
  CudaBackend(const Target& target, const ProbedGpu* gpu, const Options& options,
              std::shared_ptr<Reporter> reporter, StepObserver observer)
      : target_(gpu == nullptr ? target : AsEmulatedBy(*gpu, target)),
        gpu_(gpu),
        evidence_(EvidenceOf(target, gpu, options)),
        capabilities_(CapabilitiesHere(target_, gpu)),
        reporter_(std::move(reporter)),
        compiler_(target.architecture, FormatFor(evidence_), options.cache_directory, reporter_),
        settings_{.graphs = options.cudagraph,
                  .graph_cache_size = options.graph_cache_size,
                  .poison_buffers = options.poison_buffers,
                  .remembered_calls = std::max<size_t>(1024, options.graph_cache_size),
                  .tuning = TuningFor(target, gpu, options),
                  .observer = std::move(observer)} {
    reporter_->Update([&](Counters&, Report& report) {
      report.gpu = target.name;
      report.evidence = evidence_;
      if (gpu == nullptr) return;
      if (target.architecture.warpgroup_mma && !target_.architecture.warpgroup_mma)
        report.fallbacks.insert(
            gpu->device_name +
            " cannot emulate wgmma, so attention uses mma, and products use libraries");
      report.device = gpu->device_name;
      report.device_number = gpu->ordinal;
      report.driver = ProbeMachine().driver_version;
    });
    if (evidence_ == Evidence::kInterpreted) {
      std::promise<absl::StatusOr<std::shared_ptr<const Device>>> ready;
      ready.set_value(NewInterpretedDevice(
          target, {.budget_seconds = options.interpret_budget, .threads = options.cpu_threads},
          reporter_));
      device_ = ready.get_future();
    }
    if (gpu == nullptr) return;
    // Making the context and loading cuBLASLt take as long as compiling a first plan, so they
    // overlap.
    device_ = std::async(std::launch::async, OpenRealDevice, std::cref(*gpu), reporter_,
                         options.allocator);
    preloading_ = std::async(std::launch::async, [] { CublasLtInfo().IgnoreError(); });
  }

  const Capabilities& capabilities() const override { return capabilities_; }

  absl::StatusOr<std::shared_ptr<const Executable>> Compile(
      std::shared_ptr<const Plan> plan) override {
    const TraceRange range("compile");
    ABSL_RETURN_IF_ERROR(CheckMemory(*plan));
    if (evidence_ == Evidence::kEmulated) {
      ABSL_RETURN_IF_ERROR(CheckCanEmulate(*gpu_, target_, *plan));
    } else if (evidence_ == Evidence::kInterpreted) {
      ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<const Device> device, device_.get());
      ABSL_RETURN_IF_ERROR(device->Admit(*plan));
    }
    LoweredPlans lowered;
    const Candidates candidates =
        settings_.tuning.autotune ? Candidates::kAll : Candidates::kLikeliest;
    ABSL_RETURN_IF_ERROR(LowerWithDerivations(target_, *plan, candidates, lowered));
    const auto is_typical = [&](const Method& method) { return method.Serves(plan->hints); };
    for (const std::vector<Method>& methods : lowered.methods[plan.get()]) {
      reporter_->Note(&Report::paths, std::ranges::find_if(methods, is_typical)->path);
      // Nothing will run, so compile the on-demand kernels now to check them.
      for (const Method& method : methods) {
        if (evidence_ == Evidence::kCompiled) AddKernelsOf(method, lowered.kernels);
      }
    }
    lowered.kernels[CopyKernel()] = 0;

    const absl::MutexLock lock(mutex_);
    ABSL_RETURN_IF_ERROR(CompileAndLoad(lowered.kernels));
    if (evidence_ == Evidence::kCompiled) return std::make_shared<Executable>();
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<const Device> device, device_.get());
    const Device::Scope scope(*device);
    std::unique_ptr<Executor> loader;
    ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Executable> executable,
                          Load(std::move(plan), lowered, loader));
    DropUnusedKernels();
    return executable;
  }

  absl::StatusOr<std::unique_ptr<Executor>> NewExecutor() override {
    if (evidence_ == Evidence::kCompiled) {
      const Probe& probe = ProbeMachine();
      const std::string found =
          probe.gpus.empty() ? probe.problem : "this machine has " + probe.gpus.front().device_name;
      return MachineFailure("the model is only compiled for ", target_.name, " and cannot run (",
                            found, ")");
    }
    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<const Device> device, device_.get());
    return MakeExecutor(*device, settings_);
  }

 private:
  absl::Status CheckMemory(const Plan& plan) const {
    const MemoryNeed need = MemoryNeedOf(plan, plan.hints);
    // If the plan will run here, a failed allocation will show whether the rest fits.
    const int64_t rest_bytes = gpu_ == nullptr ? MostOverheadBytes(target_, plan) : 0;
    const int64_t needed_mib = (need.peak_bytes + rest_bytes + (1 << 20) - 1) >> 20;
    if (needed_mib <= target_.memory_mib) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("does not fit ", target_.name, ": needs ", needed_mib, " MiB (",
                     need.weight_bytes >> 20, " MiB of weights), ", needed_mib - target_.memory_mib,
                     " MiB more than its ", target_.memory_mib, " MiB"));
  }

  // Compiles and loads the kernels that `kernels_` lacks.
  absl::Status CompileAndLoad(const Kernels& needed) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::vector<KernelSource> missing;
    for (const auto& entry : needed) {
      if (!kernels_.contains(entry.first)) missing.push_back(entry.first);
    }
    VLOG(1) << target_.name << ": " << needed.size() << " kernels are needed, of which "
            << missing.size() << " are not loaded";
    ABSL_ASSIGN_OR_RETURN(std::vector<std::string> images, compiler_.Compile(missing));
    if (evidence_ == Evidence::kCompiled) {
      for (const KernelSource& source : missing) kernels_[source] = {};
      return absl::OkStatus();
    }

    ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<const Device> device, device_.get());
    const Device::Scope scope(*device);
    for (size_t i = 0; i < missing.size(); ++i) {
      if (compiler_.makes_ptx() && gpu_ != nullptr)
        images[i] = LabelledForDriver(std::move(images[i]), ProbeMachine().cuda_version);
      ABSL_ASSIGN_OR_RETURN(LoadedKernel kernel,
                            device->LoadKernel({missing[i].name, VariantOf(missing[i]),
                                                std::move(images[i]), needed.at(missing[i])}));
      kernel.starts_early = target_.architecture.dependent_launch;
      kernels_[missing[i]] = std::move(kernel);
    }
    return absl::OkStatus();
  }

  void AttachKernels(LoadedMethod& method) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (KernelLaunch& kernel : method.lowered.kernels) {
      if (method.lowered.kernels.size() > 1)
        method.fingerprint = Fingerprint(method.fingerprint + kernel.source.text);
      // The text is large, and only the name is needed from here on.
      method.kernels.push_back(
          kernels_[std::exchange(kernel.source, {.name = kernel.source.name})]);
    }
  }

  LoadedMethod Load(Method method, const Step& step) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    LoadedMethod loaded{.lowered = std::move(method)};
    loaded.trace_name = absl::StrCat(step.origin, " [", loaded.lowered.path, "]");
    if (loaded.lowered.is_compiled_on_demand && !loaded.lowered.kernels.empty()) {
      loaded.loaded_later = std::make_unique<absl::Notification>();
    } else {
      AttachKernels(loaded);
    }
    return loaded;
  }

  // All steps' kernels together, so that they compile in parallel.
  absl::Status LoadMethodsFor(CudaExecutable& executable, const Bindings& sizes) {
    const TraceRange range("compile");
    const absl::MutexLock lock(mutex_);
    std::vector<LoadedMethod*> waiting;
    Kernels needed;
    for (std::vector<LoadedMethod>& methods : executable.methods) {
      LoadedMethod& method = *std::ranges::find_if(
          methods, [&](const LoadedMethod& each) { return each.lowered.Serves(sizes); });
      if (method.is_loaded()) continue;
      waiting.push_back(&method);
      AddKernelsOf(method.lowered, needed);
    }
    ABSL_RETURN_IF_ERROR(CompileAndLoad(needed));
    for (LoadedMethod* method : waiting) {
      AttachKernels(*method);
      method->loaded_later->Notify();
    }
    return absl::OkStatus();
  }

  // `loader` is made when the first weight needs it.
  absl::StatusOr<std::shared_ptr<const Executable>> Load(std::shared_ptr<const Plan> plan,
                                                         LoweredPlans& lowered,
                                                         std::unique_ptr<Executor>& loader)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    auto executable = std::make_shared<CudaExecutable>(plan);
    for (std::vector<Method>& methods : lowered.methods[plan.get()]) {
      const Step& step = plan->steps[executable->methods.size()];
      std::vector<LoadedMethod>& loaded = executable->methods.emplace_back();
      for (Method& method : methods) loaded.push_back(Load(std::move(method), step));
    }
    executable->load_methods_for = [this, own = executable.get()](const Bindings& sizes) {
      return LoadMethodsFor(*own, sizes);
    };
    executable->copy = kernels_[CopyKernel()];
    const auto prepare = [&](const Weight& weight) {
      mutex_.AssertHeld();
      return Prepare(weight, lowered, loader);
    };
    ABSL_ASSIGN_OR_RETURN(executable->weights, weights_.WeightsOf(*plan, prepare));
    return executable;
  }

  absl::StatusOr<Memory> Prepare(const Weight& weight, LoweredPlans& lowered,
                                 std::unique_ptr<Executor>& loader)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    ABSL_RETURN_IF_ERROR(CheckInterrupt());
    const auto tensor = std::make_shared<Tensor>(weight.tensor);
    if (weight.on_device && reinterpret_cast<uintptr_t>(tensor->data()) % kBufferAlignment == 0)
      return Memory(tensor, tensor->mutable_data());
    if (loader == nullptr) {
      ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<const Device> device, device_.get());
      ABSL_ASSIGN_OR_RETURN(loader, MakeExecutor(*device, {.tuning = settings_.tuning,
                                                           .observer = settings_.observer}));
    }
    if (weight.derivation == nullptr) {
      ABSL_ASSIGN_OR_RETURN(Memory memory, loader->Allocate(tensor->bytes()));
      ABSL_RETURN_IF_ERROR(loader->Copy({tensor->mutable_data(), weight.on_device},
                                        OnDevice(memory.get()), tensor->bytes(), nullptr));
      return memory;
    }
    Call call;
    ABSL_ASSIGN_OR_RETURN(call.executable, Load(weight.derivation, lowered, loader));
    ABSL_ASSIGN_OR_RETURN(
        Memory memory,
        loader->Allocate(BytesOf(weight.derivation->buffers[weight.derivation->outputs[0]], {})));
    call.outputs = {OnDevice(memory.get())};
    ABSL_RETURN_IF_ERROR(loader->Run(call));
    ABSL_RETURN_IF_ERROR(loader->Synchronize());
    return memory;
  }

  // With static shapes, each new size makes new kernels, so unused ones must be dropped.
  void DropUnusedKernels() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    constexpr size_t kMostKernels = 2048;
    if (kernels_.size() > kMostKernels)
      std::erase_if(kernels_,
                    [](const auto& entry) { return entry.second.module.use_count() == 1; });
  }

  const Target target_;
  const ProbedGpu* const gpu_;
  const Evidence evidence_;
  const Capabilities capabilities_;
  const std::shared_ptr<Reporter> reporter_;
  const KernelCompiler compiler_;
  const ExecutorSettings settings_;
  std::shared_future<absl::StatusOr<std::shared_ptr<const Device>>> device_;
  std::future<void> preloading_;

  // Held while kernels compile and load, so that no two plans compile the same one. CaptureLock()
  // and the locks of `weights_` and `reporter_` may be taken under it.
  absl::Mutex mutex_;
  std::map<KernelSource, LoadedKernel> kernels_ ABSL_GUARDED_BY(mutex_);
  WeightCache weights_;
};

}  // namespace

absl::Status CheckRunnable(const Target& target, const ProbedGpu& gpu) {
  constexpr int kOldestCuda = 13000;
  ABSL_RETURN_IF_ERROR(CheckSupported(target));
  if (ProbeMachine().cuda_version < kOldestCuda) {
    return MachineFailure("the NVIDIA driver is ", ProbeMachine().driver_version,
                          ", and CUDA 13 needs release 580 or later");
  }
  return CheckCanEmulate(gpu, target);
}

absl::StatusOr<std::unique_ptr<Backend>> MakeBackend(const Target& target, const ProbedGpu* gpu,
                                                     const Options& options,
                                                     std::shared_ptr<Reporter> reporter,
                                                     StepObserver observer) {
  ABSL_RETURN_IF_ERROR(gpu == nullptr ? CheckSupported(target) : CheckRunnable(target, *gpu));
  return std::make_unique<CudaBackend>(target, gpu, options, std::move(reporter),
                                       std::move(observer));
}

std::vector<LibraryReport> ReportLibraries() {
  const auto report = [](std::string_view name, std::string needed_for,
                         const absl::StatusOr<LibraryInfo>& info) {
    const LibraryInfo found = info.value_or(LibraryInfo());
    return LibraryReport{std::string(name), std::move(needed_for), info.status(), found.version,
                         found.path};
  };
  return {report(kNvrtc, "compiling for any GPU", NvrtcInfo()),
          report(kCublasLt, "matmuls", CublasLtInfo()),
          report("cuDNN", "convolutions", CudnnInfo()),
          report("cuSPARSE", "sparse=csr", CusparseInfo()),
          report("cuSPARSELt", "sparse=2:4", CusparseLtInfo())};
}

}  // namespace gauntlet::cuda
