#include "engine/backends/cuda/exec/executor.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "engine/backends/cuda/device/trace_range.h"
#include "engine/backends/cuda/exec/download.h"
#include "engine/backends/cuda/exec/graph_cache.h"
#include "engine/backends/cuda/exec/prepared_calls.h"
#include "engine/backends/cuda/exec/step_bounds.h"
#include "engine/backends/cuda/exec/step_preparer.h"
#include "engine/plan/arithmetic.h"

namespace gauntlet::cuda {
namespace {

// A smaller buffer of the caller's is copied through the arena, so that a graph stays valid when
// the buffer moves. For a larger one the copy would cost more than updating the graph.
constexpr int64_t kSmallestDirectBuffer = 1 << 20;

// A graph saves a few microseconds per launch, which is nothing beside steps that take longer than
// this on a large GPU.
constexpr double kLongStepSeconds = 200e-6;
constexpr double kFlopsPerSecond = 4e14;
constexpr double kBytesPerSecond = 2e12;
// With a full cache, a size must come this often before it may evict a graph. Otherwise sizes that
// take turns would evict each other at every call.
constexpr int kCallsToEvictFor = 8;

bool IsOnDevice(const Argument& argument) { return argument.on_device; }

bool IsAllOnDevice(const Call& call) {
  return std::ranges::all_of(call.inputs, IsOnDevice) &&
         std::ranges::all_of(call.outputs, IsOnDevice);
}

const CudaExecutable& ExecutableOf(const Call& call) {
  return static_cast<const CudaExecutable&>(*call.executable);
}

class CudaExecutor : public Executor {
 public:
  CudaExecutor(const Device& device, ExecutorSettings settings, Owned<CUstream> stream,
               Owned<CUevent> done, std::shared_ptr<int> error_flag)
      : keeps_device_(device.shared_from_this()),
        device_(device),
        settings_(std::move(settings)),
        stream_(std::move(stream)),
        done_(std::move(done)),
        error_flag_(std::move(error_flag)),
        preparer_(device, settings_.tuning),
        calls_(settings_.remembered_calls),
        graphs_(device, settings_.graph_cache_size) {}

  ~CudaExecutor() override { Wait().IgnoreError(); }

  absl::Status Run(const Call& call) override {
    const TraceRange range("call");
    const Device::Scope scope(device_);
    return BlamingMemoryIfFull(Execute(call));
  }

  absl::Status Synchronize() override {
    ABSL_RETURN_IF_ERROR(Wait());
    return TakeIndexError();
  }

  absl::StatusOr<std::shared_ptr<void>> Allocate(int64_t bytes) override {
    const Device::Scope scope(device_);
    return device_.Allocate(bytes);
  }

  absl::Status Copy(Argument from, Argument to, int64_t bytes, void* stream) override {
    const Device::Scope scope(device_);
    ABSL_RETURN_IF_ERROR(Synchronize());
    ABSL_RETURN_IF_ERROR(device_.Copy(from, to, bytes, static_cast<CUstream>(stream)));
    return device_.Await(static_cast<CUstream>(stream));
  }

  absl::Status Clear(void* memory, int64_t bytes) override {
    const Device::Scope scope(device_);
    ABSL_RETURN_IF_ERROR(Wait());
    ABSL_RETURN_IF_ERROR(device_.Fill(memory, 0, bytes, stream_.get()));
    return device_.Await(stream_.get());
  }

  absl::Status StartDownload(const void* from, void* to, int64_t bytes) override {
    const Device::Scope scope(device_);
    ABSL_RETURN_IF_ERROR(OrderAfterPreviousCall(nullptr));
    return download_.Start(device_, from, to, bytes, nullptr);
  }

  absl::Status FinishDownload() override {
    const Device::Scope scope(device_);
    ABSL_RETURN_IF_ERROR(download_.Finish(device_));
    return TakeIndexError();
  }

  bool is_asynchronous() const override { return true; }

 private:
  absl::Status Execute(const Call& call) {
    ABSL_RETURN_IF_ERROR(At("an earlier call", TakeIndexError()));
    ABSL_RETURN_IF_ERROR(device_.Admit(*ExecutableOf(call).plan, call));
    auto* const callers_stream = static_cast<CUstream>(call.stream);
    ABSL_ASSIGN_OR_RETURN(const bool caller_captures, device_.IsBeingCaptured(callers_stream));
    if (caller_captures) return EnqueueIntoCallersGraph(call, callers_stream);
    const bool is_all_on_host = std::ranges::none_of(call.inputs, IsOnDevice) &&
                                std::ranges::none_of(call.outputs, IsOnDevice);
    const bool uses_own_stream =
        (is_all_on_host && call.stream == nullptr) || call.profile != nullptr;
    CUstream stream = uses_own_stream ? stream_.get() : callers_stream;
    if (call.profile != nullptr) {
      ABSL_RETURN_IF_ERROR(device_.Await(callers_stream));
    }

    ABSL_ASSIGN_OR_RETURN(PreparedCall * prepared, Prepare(call));
    ABSL_RETURN_IF_ERROR(Reserve(prepared->arena_bytes()));
    ABSL_RETURN_IF_ERROR(OrderAfterPreviousCall(stream));
    absl::Status status = Enqueue(call, *prepared, stream, call.may_capture);
    status.Update(device_.Record(done_.get(), stream));
    ABSL_RETURN_IF_ERROR(status);
    // The caller may reuse its host memory as soon as this returns.
    return IsAllOnDevice(call) && call.profile == nullptr ? absl::OkStatus() : Synchronize();
  }

  // Calls share the arena, so one on another stream must wait for the previous call.
  absl::Status OrderAfterPreviousCall(CUstream stream) {
    ABSL_ASSIGN_OR_RETURN(const uint64_t id, device_.IdOf(stream));
    if (std::exchange(last_stream_id_, id) == id) return absl::OkStatus();
    return device_.OrderAfter(done_.get(), stream);
  }

  // A capture allows no allocation and no waiting, so all must be ready.
  absl::Status EnqueueIntoCallersGraph(const Call& call, CUstream stream) {
    PreparedCall* const prepared = calls_.Find(KeyOf(call));
    if (!IsAllOnDevice(call) || prepared == nullptr || prepared->arena_bytes() > arena_bytes_) {
      return BadInput(
          "the stream is being captured, so every buffer must be on the device, and this "
          "context must already have run a call of the same sizes");
    }
    // We cannot know when the caller's graph is destroyed, so the context keeps what it refers to.
    in_callers_graphs_.insert({arena_, call.executable});
    return Enqueue(call, *prepared, stream, /*may_launch_graph=*/false);
  }

  // NVIDIA's libraries have many ways of saying that a handle or a kernel found no room.
  absl::Status BlamingMemoryIfFull(const absl::Status& status) const {
    constexpr int64_t kLeastRoomForLibraries = 256 << 20;
    if (!absl::IsUnavailable(status) && !absl::IsInternal(status)) return status;
    const std::optional<Device::MemoryInfo> memory = device_.memory_info();
    if (!memory || memory->free_bytes >= kLeastRoomForLibraries) return status;
    return absl::ResourceExhaustedError(
        absl::StrCat(status.message(), ", with only ", memory->free_bytes >> 20, " of ",
                     memory->total_bytes >> 20, " MiB of GPU memory free"));
  }

  absl::Status Wait() const {
    const Device::Scope scope(device_);
    return device_.Await(done_.get());
  }

  absl::Status TakeIndexError() {
    volatile int& flag = *error_flag_;
    const int step_number = flag;
    if (step_number == 0) return absl::OkStatus();
    flag = 0;
    const Step* step = calls_.StepNumbered(step_number);
    return step != nullptr ? IndexOutOfRange(*step) : BadInput("an index is out of range");
  }

  static const Argument& ArgumentOf(const Call& call, const Buffer& buffer) {
    return (buffer.kind == Buffer::Kind::kInput ? call.inputs : call.outputs)[buffer.index];
  }

  // By buffer: whether the caller's memory is copied to or from the arena, not used in place.
  std::vector<bool> StagedBuffers(const Plan& plan, const Call& call) const {
    std::vector<bool> staged(plan.buffers.size());
    std::vector<bool> is_aliased(plan.buffers.size());
    for (const InPlace& pair : plan.in_place) is_aliased[pair.output] = IsAliased(plan, call, pair);
    for (const std::vector<BufferId>* ids : {&plan.inputs, &plan.outputs}) {
      for (BufferId id : *ids) {
        const Argument& argument = ArgumentOf(call, plan.buffers[id]);
        const int64_t bytes = BytesOf(plan.buffers[id], call.bindings);
        const bool may_move =
            settings_.graphs != GraphMode::kOff && !is_aliased[id] && bytes < kSmallestDirectBuffer;
        const bool is_misaligned =
            reinterpret_cast<uintptr_t>(argument.data) % kBufferAlignment != 0 ||
            bytes % kLargestVectorBytes != 0;
        staged[id] = !argument.on_device || bytes == 0 ||
                     (!argument.is_resident && (may_move || is_misaligned)) ||
                     (ids == &plan.outputs && OverlapsAnInput(plan, call, id));
      }
    }
    for (const InPlace& pair : plan.in_place) staged[pair.input] = false;
    return staged;
  }

  CallKey KeyOf(const Call& call) const {
    const Plan& plan = *ExecutableOf(call).plan;
    CallKey key{.plan = &plan, .staged = StagedBuffers(plan, call)};
    for (const auto& [symbol, size] : call.bindings) key.sizes.push_back(size);
    return key;
  }

  absl::StatusOr<PreparedCall*> Prepare(const Call& call) {
    const CallKey key = KeyOf(call);
    if (PreparedCall* known = calls_.Find(key)) return known;

    const TraceRange range("prepare launches");
    if (calls_.NeedsEviction()) {
      // Check for index errors first: after eviction, the step could no longer be named.
      ABSL_RETURN_IF_ERROR(At("an earlier call", Synchronize()));
      for (const uint64_t id : calls_.Evict()) graphs_.Erase(id);
    }
    const auto executable = std::static_pointer_cast<const CudaExecutable>(call.executable);
    const std::vector<Step>& steps = executable->plan->steps;
    PreparedCall prepared = calls_.Start(executable);
    prepared.layout = executable->arena.LayOut(call.bindings, key.staged);
    for (int index = 0; index < std::ssize(steps); ++index) {
      absl::StatusOr<Launch> launch =
          preparer_.Prepare(*executable, index, call.bindings, prepared.first_step_number + index);
      ABSL_RETURN_IF_ERROR(At(steps[index].origin, launch.status()));
      if (launch->workspace_bytes > 0)
        prepared.workspace_bytes =
            std::max(prepared.workspace_bytes, AlignedBytes(launch->workspace_bytes));
      prepared.launches.push_back(*std::move(launch));
      prepared.methods.push_back(&executable->MethodOf(index, call.bindings));
    }
    ReportLaunches(prepared);
    return &calls_.Insert(key, std::move(prepared));
  }

  void ReportLaunches(const PreparedCall& prepared) const {
    device_.reporter().Update([&](Counters&, Report& report) {
      for (size_t index = 0; index < prepared.launches.size(); ++index) {
        if (prepared.launches[index].enqueue == nullptr) continue;
        const Method& method = prepared.methods[index]->lowered;
        report.launched.insert(method.path);
        if (!method.kernels.empty() && !prepared.launches[index].needs_no_kernel)
          report.launched.insert("kernel:" + method.kernels.front().source.name);
      }
    });
  }

  absl::Status Reserve(int64_t bytes) {
    if (bytes <= arena_bytes_) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(Wait());
    // Sizes that creep up should not move the arena at every call.
    const int64_t spare = arena_bytes_ == 0 ? 0 : std::min(bytes / 2, int64_t{256} << 20);
    arena_ = nullptr;
    arena_bytes_ = 0;
    absl::StatusOr<std::shared_ptr<void>> memory = device_.Allocate(bytes + spare);
    const int64_t granted = memory.ok() ? bytes + spare : bytes;
    if (!memory.ok()) memory = device_.Allocate(bytes);
    ABSL_ASSIGN_OR_RETURN(arena_, std::move(memory));
    arena_bytes_ = granted;
    return absl::OkStatus();
  }

  // By buffer, and then the workspace.
  std::vector<char*> AddressesOf(const Call& call, const PreparedCall& prepared) const {
    char* const arena = static_cast<char*>(arena_.get());
    std::vector<char*> addresses;
    addresses.reserve(prepared.layout.offsets.size() + 1);
    for (const Buffer& buffer : prepared.plan->buffers) {
      const int64_t offset = prepared.layout.offsets[addresses.size()];
      void* address = offset >= 0 ? arena + prepared.workspace_bytes + offset : nullptr;
      if (buffer.kind == Buffer::Kind::kWeight)
        address = ExecutableOf(call).weights[buffer.index].get();
      if (offset < 0 &&
          (buffer.kind == Buffer::Kind::kInput || buffer.kind == Buffer::Kind::kOutput))
        address = ArgumentOf(call, buffer).data;
      addresses.push_back(static_cast<char*>(address));
    }
    // An input that is updated in place is copied to its output. Using the output's address keeps a
    // graph valid when the input moves.
    for (const auto [input, output] : prepared.plan->in_place) addresses[input] = addresses[output];
    addresses.push_back(arena);
    return addresses;
  }

  absl::Status Enqueue(const Call& call, PreparedCall& prepared, CUstream stream,
                       bool may_launch_graph) {
    const Plan& plan = *prepared.plan;
    const std::vector<char*> addresses = AddressesOf(call, prepared);
    const LaunchContext context{stream, addresses, arena_.get(), error_flag_.get()};
    if (settings_.poison_buffers) {
      ABSL_RETURN_IF_ERROR(device_.Fill(arena_.get(), 0xFF, prepared.arena_bytes(), stream));
      for (BufferId id : plan.outputs) {
        if (std::ranges::count(plan.in_place, id, &InPlace::output) > 0) continue;
        ABSL_RETURN_IF_ERROR(
            device_.Fill(addresses[id], 0xFF, BytesOf(plan.buffers[id], call.bindings), stream));
      }
    }
    ABSL_RETURN_IF_ERROR(CopyStaged(call, prepared, plan.inputs, context));
    if (call.profile != nullptr) {
      ABSL_RETURN_IF_ERROR(Profile(call, prepared, context));
    } else if (CUgraphExec graph =
                   may_launch_graph ? GraphFor(call, prepared, addresses) : nullptr) {
      const TraceRange range("launch graph");
      ABSL_RETURN_IF_ERROR(device_.LaunchGraph(graph, stream));
    } else {
      ABSL_RETURN_IF_ERROR(LaunchAll(call, prepared, context));
    }
    return CopyStaged(call, prepared, plan.outputs, context);
  }

  absl::Status CopyStaged(const Call& call, const PreparedCall& prepared,
                          const std::vector<BufferId>& ids, const LaunchContext& context) const {
    std::vector<BlockCopy> within_device;
    for (BufferId id : ids) {
      const Buffer& buffer = prepared.plan->buffers[id];
      Argument from = ArgumentOf(call, buffer);
      Argument to = OnDevice(context.addresses[id]);
      const int64_t bytes = from.data == to.data ? 0 : BytesOf(buffer, call.bindings);
      if (bytes == 0) continue;
      if (buffer.kind == Buffer::Kind::kOutput) std::swap(from, to);
      if (from.on_device && to.on_device) {
        within_device.push_back({from.data, to.data, bytes});
      } else {
        ABSL_RETURN_IF_ERROR(device_.Copy(from, to, bytes, context.stream));
      }
    }
    return device_.Confine(
        context.stream, [&] { return BoundsOf(within_device); },
        [&] {
          return CopyBlocks(device_, ExecutableOf(call).copy, within_device, context.stream);
        });
  }

  absl::Status LaunchStep(const Call& call, const PreparedCall& prepared, size_t index,
                          const LaunchContext& context) const {
    const Launch& launch = prepared.launches[index];
    const auto bounds = [&] {
      return BoundsOf(ExecutableOf(call), index, call.bindings, launch, context);
    };
    ABSL_RETURN_IF_ERROR(
        device_.Confine(context.stream, bounds, [&] { return launch.enqueue(context); }));
    return settings_.observer ? settings_.observer(device_, context.stream, bounds())
                              : absl::OkStatus();
  }

  absl::Status LaunchAll(const Call& call, const PreparedCall& prepared,
                         const LaunchContext& context) const {
    for (size_t index = 0; index < prepared.launches.size(); ++index) {
      if (prepared.launches[index].enqueue == nullptr) continue;
      const TraceRange range(prepared.methods[index]->trace_name.c_str());
      ABSL_RETURN_IF_ERROR(
          At(prepared.plan->steps[index].origin, LaunchStep(call, prepared, index, context)));
    }
    return absl::OkStatus();
  }

  bool WantsGraph(const Call& call, PreparedCall& prepared) {
    if (settings_.graphs == GraphMode::kOff || prepared.cannot_be_captured) return false;
    if (settings_.graphs == GraphMode::kOn || graphs_.Has(prepared.id)) return true;
    if (prepared.direct_runs == 1)
      prepared.gains_from_graph = GainsFromGraph(*prepared.plan, call.bindings);
    if (!prepared.gains_from_graph ||
        prepared.direct_runs < (graphs_.is_full() ? kCallsToEvictFor : 1)) {
      prepared.direct_runs = std::min(prepared.direct_runs + 1, kCallsToEvictFor);
      return false;
    }
    prepared.direct_runs = 0;
    return true;
  }

  bool GainsFromGraph(const Plan& plan, const Bindings& bindings) const {
    const auto short_steps = std::ranges::count_if(plan.steps, [&](const Step& step) {
      const StepCost cost = CostOf(plan, step, bindings);
      return std::max(cost.flops / kFlopsPerSecond, cost.bytes / kBytesPerSecond) <
             kLongStepSeconds;
    });
    if (short_steps < 2)
      device_.reporter().Note(
          &Report::decisions,
          "cudagraph=auto: not captured, as fewer than two steps are short enough to gain");
    return short_steps >= 2;
  }

  // Null to launch the steps directly.
  CUgraphExec GraphFor(const Call& call, PreparedCall& prepared,
                       const std::vector<char*>& addresses) {
    if (!WantsGraph(call, prepared)) return nullptr;
    const absl::StatusOr<CUgraphExec> graph =
        graphs_.Get(prepared.id, addresses, stream_.get(), [&] {
          return LaunchAll(call, prepared,
                           {stream_.get(), addresses, arena_.get(), error_flag_.get()});
        });
    if (graph.ok()) return *graph;
    prepared.cannot_be_captured = true;
    device_.reporter().Note(&Report::fallbacks, absl::StrCat("not captured in a CUDA graph: ",
                                                             graph.status().message()));
    return nullptr;
  }

  absl::Status Profile(const Call& call, const PreparedCall& prepared,
                       const LaunchContext& context) const {
    const Plan& plan = *prepared.plan;
    for (size_t index = 0; index < plan.steps.size(); ++index) {
      const Step& step = plan.steps[index];
      if (prepared.launches[index].enqueue == nullptr) continue;
      const TraceRange range(prepared.methods[index]->trace_name.c_str());
      // Only a scatter reads what it writes, and so cannot be repeated.
      const int repeats = std::holds_alternative<ScatterStep>(step.work) ? 1 : kTimedRepeats;
      ABSL_ASSIGN_OR_RETURN(const double seconds, device_.Time(context.stream, repeats, [&] {
        return LaunchStep(call, prepared, index, context);
      }));
      const StepCost cost = CostOf(plan, step, call.bindings);
      call.profile->push_back({step.origin, prepared.methods[index]->lowered.path, seconds,
                               cost.flops, cost.bytes, ArithmeticOf(step)});
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<const Device> keeps_device_;
  const Device& device_;
  const ExecutorSettings settings_;
  const Owned<CUstream> stream_;           // for captures, and for calls that name none
  const Owned<CUevent> done_;              // ends the latest call
  const std::shared_ptr<int> error_flag_;  // host memory that kernels can write
  StepPreparer preparer_;
  std::shared_ptr<void> arena_;
  int64_t arena_bytes_ = 0;
  PreparedCalls calls_;
  GraphCache graphs_;
  Download download_;
  std::optional<uint64_t> last_stream_id_;
  std::set<std::shared_ptr<const void>> in_callers_graphs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Executor>> MakeExecutor(const Device& device,
                                                       const ExecutorSettings& settings) {
  const Device::Scope scope(device);
  ABSL_ASSIGN_OR_RETURN(Owned<CUstream> stream, device.NewStream());
  ABSL_ASSIGN_OR_RETURN(Owned<CUevent> done, device.NewEvent());
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> error_flag, device.AllocatePinned(sizeof(int)));
  return std::make_unique<CudaExecutor>(device, settings, std::move(stream), std::move(done),
                                        std::static_pointer_cast<int>(error_flag));
}

}  // namespace gauntlet::cuda
