#include "engine/backends/cuda/interpreted/interpreted_device.h"

#include <atomic>
#include <cstring>

#include "engine/backends/cuda/interpreted/budget.h"
#include "engine/backends/cuda/interpreted/kernels.h"
#include "engine/backends/cuda/interpreted/libraries.h"
#include "engine/backends/cuda/interpreted/session.h"
#include "engine/plan/arena.h"
#include "engine/ptx/machine/tensor_map.h"
#include "engine/threads/cores.h"

namespace gauntlet::cuda {
namespace interpreted {
namespace {

using Graph = std::vector<Operation>;

template <typename Handle, typename Object>
Owned<Handle> NewHandle(Object object) {
  return std::reinterpret_pointer_cast<std::remove_pointer_t<Handle>>(
      std::make_shared<Object>(std::move(object)));
}

template <typename Handle>
Graph& GraphOf(Handle handle) {
  return *reinterpret_cast<Graph*>(handle);
}

absl::Status CopyNow(Argument from, Argument to, int64_t bytes, const Allowance& allowance) {
  if (from.on_device) {
    ABSL_RETURN_IF_ERROR(allowance.Reach("a copy's source", from.data, bytes, false).status());
    ABSL_RETURN_IF_ERROR(At("a copy's source", Memory().CheckWritten(from.data, bytes)));
  }
  if (to.on_device) {
    ABSL_ASSIGN_OR_RETURN(uint8_t* marks, allowance.Reach("a copy's target", to.data, bytes, true));
    std::memset(marks, 1, bytes);
  }
  std::memmove(to.data, from.data, bytes);
  return absl::OkStatus();
}

// Work is done by the time it is enqueued, so streams and events have nothing to order.
class InterpretedDevice : public Device {
 public:
  InterpretedDevice(const Target& target, const InterpreterSettings& settings,
                    std::shared_ptr<Reporter> reporter)
      : Device(target.architecture.compute_capability, std::move(reporter)),
        target_(target),
        budget_(WorkOfSeconds(settings.budget_seconds)),
        threads_(settings.threads > 0 ? std::min(settings.threads, UsableCores()) : UsableCores()) {
  }

  absl::StatusOr<std::shared_ptr<void>> Allocate(int64_t bytes) const override {
    const int64_t room = AlignedBytes(bytes);
    if (room > total_bytes() - allocated_bytes_) return OutOfMemory(room);
    ABSL_ASSIGN_OR_RETURN(void* memory, Memory().Allocate(room));
    // A kernel's last vector may reach into the padding.
    ABSL_RETURN_IF_ERROR(Fill(static_cast<char*>(memory) + bytes, 0xFF, room - bytes, nullptr));
    Account(room);
    return Own(memory, [this, room](void* unused) {
      Memory().Free(unused);
      Account(-room);
    });
  }

  absl::StatusOr<std::shared_ptr<void>> AllocatePinned(int64_t bytes) const override {
    ABSL_ASSIGN_OR_RETURN(void* memory, Memory().Allocate(bytes));
    ABSL_RETURN_IF_ERROR(Fill(memory, 0, bytes, nullptr));
    return Own(memory, [](void* unused) { Memory().Free(unused); });
  }

  std::optional<MemoryInfo> memory_info() const override {
    return MemoryInfo{total_bytes() - allocated_bytes_, total_bytes()};
  }

  absl::Status Copy(Argument from, Argument to, int64_t bytes, CUstream stream) const override {
    if (bytes == 0) return absl::OkStatus();
    return Session::Current().Enqueue(stream,
                                      [=](const Allowance& allowance) -> absl::StatusOr<int64_t> {
                                        ABSL_RETURN_IF_ERROR(CopyNow(from, to, bytes, allowance));
                                        return 0;
                                      });
  }

  absl::Status Fill(void* memory, uint8_t byte, int64_t bytes, CUstream stream) const override {
    if (bytes == 0) return absl::OkStatus();
    return Session::Current().Enqueue(
        stream, [=](const Allowance& allowance) -> absl::StatusOr<int64_t> {
          ABSL_ASSIGN_OR_RETURN(uint8_t* marks, allowance.Reach("a fill", memory, bytes, true));
          std::memset(marks, 1, bytes);
          std::memset(memory, byte, bytes);
          return 0;
        });
  }

  absl::StatusOr<Owned<CUstream>> NewStream() const override { return NewHandle<CUstream>(0); }
  absl::StatusOr<uint64_t> IdOf(CUstream stream) const override {
    return reinterpret_cast<uintptr_t>(stream);
  }
  absl::StatusOr<Owned<CUevent>> NewEvent() const override { return NewHandle<CUevent>(0); }
  absl::Status Record(CUevent /*event*/, CUstream /*stream*/) const override { return {}; }
  absl::Status OrderAfter(CUevent /*event*/, CUstream /*stream*/) const override { return {}; }
  absl::Status Await(CUevent /*event*/) const override { return {}; }
  absl::Status Await(CUstream /*stream*/) const override { return {}; }

  absl::StatusOr<LoadedKernel> LoadKernel(const KernelImage& image) const override {
    return DecodeKernel(image, target_.architecture);
  }

  absl::Status LaunchKernel(const LoadedKernel& kernel, const Grid& grid,
                            std::span<void*> parameters, std::span<const uint32_t> parameter_bytes,
                            CUstream stream) const override {
    ABSL_ASSIGN_OR_RETURN(Operation launch, LaunchOf(kernel, grid, parameters, parameter_bytes));
    return Session::Current().Enqueue(stream, std::move(launch));
  }

  absl::Status EncodeTensorMap(const TiledTensor& tensor, void* address,
                               CUtensorMap& map) const override {
    static_assert(sizeof map == ptx::kTensorMapBytes);
    ptx::TiledTensor tiled{.address = address,
                           .element_bytes = 2,
                           .rank = tensor.rank,
                           .sizes = tensor.sizes,
                           .byte_strides = tensor.byte_strides,
                           .box = tensor.box,
                           .swizzle_bytes = 128};
    for (int axis = 0; tensor.has_windows && axis + 2 < tensor.rank; ++axis) {
      tiled.windows[axis] = {static_cast<int16_t>(tensor.lower[axis]),
                             static_cast<int16_t>(tensor.upper[axis]),
                             static_cast<int16_t>(tensor.steps[axis + 1])};
    }
    return ptx::EncodeTensorMap(tiled, &map);
  }

  absl::StatusOr<Owned<CUgraph>> Capture(CUstream stream, Enqueuer enqueue) const override {
    ABSL_ASSIGN_OR_RETURN(Graph graph, Session::Current().Capture(stream, enqueue));
    return NewHandle<CUgraph>(std::move(graph));
  }

  absl::StatusOr<bool> IsBeingCaptured(CUstream /*stream*/) const override { return false; }

  absl::StatusOr<Owned<CUgraphExec>> Instantiate(CUgraph graph) const override {
    return NewHandle<CUgraphExec>(GraphOf(graph));
  }

  bool Update(CUgraphExec executable, CUgraph graph) const override {
    if (GraphOf(executable).size() != GraphOf(graph).size()) return false;
    GraphOf(executable) = GraphOf(graph);
    return true;
  }

  absl::Status LaunchGraph(CUgraphExec executable, CUstream stream) const override {
    for (const Operation& operation : GraphOf(executable))
      ABSL_RETURN_IF_ERROR(Session::Current().Enqueue(stream, std::cref(operation)));
    return absl::OkStatus();
  }

  // The interpreter's own time, counted and not measured, so that tuning is repeatable.
  absl::StatusOr<double> Time(CUstream /*stream*/, int /*repeats*/,
                              Enqueuer enqueue) const override {
    const int64_t before = Session::Current().work_left();
    ABSL_RETURN_IF_ERROR(enqueue());
    return static_cast<double>(before - Session::Current().work_left()) / ptx::kWorkPerSecond;
  }

  absl::StatusOr<const CublasLt*> cublaslt() const override { return &InterpretedCublasLt(); }
  absl::StatusOr<const Cudnn*> cudnn() const override { return &InterpretedCudnn(); }
  absl::StatusOr<const Cusparse*> cusparse() const override { return &InterpretedCusparse(); }
  absl::StatusOr<const CusparseLt*> cusparselt() const override { return &InterpretedCusparseLt(); }

  absl::Status Admit(const Plan& plan) const override {
    ABSL_RETURN_IF_ERROR(CheckBudget("a call", EstimatedWorkOfCall(plan, plan.hints), budget_));
    return CheckBudget("the making of the weights", EstimatedWorkOfWeights(plan), budget_);
  }

  absl::Status Admit(const Plan& plan, const Call& call) const override {
    if (call.stream != nullptr)
      return BadInput("an interpreted GPU takes no CUDA stream; pass a null one");
    for (const auto& [ids, arguments] :
         {std::pair(&plan.inputs, &call.inputs), std::pair(&plan.outputs, &call.outputs)}) {
      for (size_t i = 0; i < ids->size(); ++i) {
        const Argument& argument = (*arguments)[i];
        const int64_t bytes = BytesOf(plan.buffers[(*ids)[i]], call.bindings);
        if (!argument.on_device || bytes == 0 || Memory().CheckAllocated(argument.data, bytes).ok())
          continue;
        return BadInput(ids == &plan.inputs ? "input " : "output ", i,
                        " is not in an interpreted GPU's memory, which a context's Allocate and "
                        "Upload give");
      }
    }
    return CheckBudget("this call", EstimatedWorkOfCall(plan, call.bindings), budget_);
  }

  absl::Status Confine(CUstream stream, absl::FunctionRef<StepBounds()> bounds,
                       Enqueuer enqueue) const override {
    return Session::Current().Confine(stream, bounds(), enqueue);
  }

 private:
  void Enter() const override { Session::Begin(compute_capability(), budget_, threads_); }
  void Leave() const override { Session::End(); }

  int64_t total_bytes() const { return target_.memory_mib << 20; }

  void Account(int64_t bytes) const {
    allocated_bytes_ += bytes;
    reporter().AddMemory(bytes);
  }

  const Target target_;
  const int64_t budget_;
  const int threads_;
  mutable std::atomic<int64_t> allocated_bytes_ = 0;
};

}  // namespace
}  // namespace interpreted

std::shared_ptr<const Device> NewInterpretedDevice(const Target& target,
                                                   const InterpreterSettings& settings,
                                                   std::shared_ptr<Reporter> reporter) {
  return std::make_shared<interpreted::InterpretedDevice>(target, settings, std::move(reporter));
}

}  // namespace gauntlet::cuda
