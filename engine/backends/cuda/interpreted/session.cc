#include "engine/backends/cuda/interpreted/session.h"

#include <algorithm>
#include <cstring>
#include <list>

namespace gauntlet::cuda::interpreted {
namespace {

thread_local std::list<Session> sessions;

// As a float, it is NaN in every format that has one.
constexpr int kLeftOverByte = 0xFF;

absl::StatusOr<ptx::Region> PreparedRegionOf(const StepBounds::Buffer& buffer) {
  if (buffer.is_fresh) {
    ABSL_RETURN_IF_ERROR(Memory().MarkUnwritten(buffer.data, buffer.bytes));
    std::memset(buffer.data, kLeftOverByte, buffer.bytes);
  }
  char* const end = static_cast<char*>(buffer.data) + buffer.bytes;
  if (buffer.spare_bytes > 0 && !Memory().CheckWritten(end, buffer.spare_bytes).ok()) {
    ABSL_RETURN_IF_ERROR(Memory().MarkWritten(end, buffer.spare_bytes));
    std::memset(end, kLeftOverByte, buffer.spare_bytes);
  }
  return ptx::Region{.data = buffer.data,
                     .bytes = buffer.bytes + buffer.spare_bytes,
                     .is_writable = buffer.is_writable,
                     .name = buffer.name,
                     .is_settled = buffer.is_weight};
}

absl::StatusOr<int64_t> RunStep(const StepBounds& bounds, std::span<const Operation> operations,
                                Allowance allowance) {
  std::vector<ptx::Region> regions;
  for (const StepBounds::Buffer& buffer : bounds.buffers) {
    if (buffer.bytes == 0) continue;
    absl::StatusOr<ptx::Region> region = PreparedRegionOf(buffer);
    ABSL_RETURN_IF_ERROR(At(buffer.name, region.status()));
    regions.push_back(*std::move(region));
  }
  allowance.regions = regions;
  int64_t total = 0;
  for (const Operation& operation : operations) {
    ABSL_ASSIGN_OR_RETURN(const int64_t work, operation(allowance));
    total += work;
    allowance.work = std::max<int64_t>(allowance.work - work, 0);
  }
  return total;
}

}  // namespace

void Session::Begin(int compute_capability, int64_t budget, int threads) {
  Session& session = sessions.emplace_back();
  session.compute_capability_ = compute_capability;
  session.work_left_ = budget;
  session.threads_ = threads;
}

void Session::End() { sessions.pop_back(); }

Session& Session::Current() { return sessions.back(); }

absl::Status Session::Enqueue(CUstream stream, Operation operation) {
  if (std::optional<Recording>& recording = step_ ? step_ : graph_) {
    if (stream != recording->stream)
      return EngineBug("work is put on another stream than that of its call");
    recording->operations.push_back(std::move(operation));
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const int64_t work, operation({.work = work_left_, .threads = threads_}));
  work_left_ = std::max<int64_t>(work_left_ - work, 0);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Operation>> Session::Record(std::optional<Recording>& recording,
                                                       CUstream stream, Device::Enqueuer enqueue) {
  std::vector<Operation>& recorded = recording.emplace(Recording{stream}).operations;
  const absl::Status status = enqueue();
  std::vector<Operation> operations = std::move(recorded);
  recording.reset();
  ABSL_RETURN_IF_ERROR(status);
  return operations;
}

absl::Status Session::Confine(CUstream stream, StepBounds bounds, Device::Enqueuer enqueue) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Operation> operations, Record(step_, stream, enqueue));
  return Enqueue(stream, [bounds = std::move(bounds), operations = std::move(operations),
                          is_in_graph = graph_.has_value()](const Allowance& allowance) {
    absl::StatusOr<int64_t> work = RunStep(bounds, operations, allowance);
    // The executor adds the step's name to an error of a direct launch. It cannot do so inside a
    // graph.
    if (!work.ok() && is_in_graph) work = At(bounds.origin, work.status());
    return work;
  });
}

absl::StatusOr<std::vector<Operation>> Session::Capture(CUstream stream, Device::Enqueuer enqueue) {
  return Record(graph_, stream, enqueue);
}

}  // namespace gauntlet::cuda::interpreted
