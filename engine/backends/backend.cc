#include "engine/backends/backend.h"

#include <algorithm>
#include <cstring>

#include "engine/types/status.h"

namespace gauntlet {

bool OverlapsAnInput(const Plan& plan, const Call& call, BufferId output) {
  struct AddressRange {
    uintptr_t begin;
    uintptr_t end;
  };
  const auto range_of = [&](BufferId id, const std::vector<Argument>& arguments) {
    const auto begin = reinterpret_cast<uintptr_t>(arguments[plan.buffers[id].index].data);
    return AddressRange{begin, begin + BytesOf(plan.buffers[id], call.bindings)};
  };
  const AddressRange written = range_of(output, call.outputs);
  return std::ranges::any_of(plan.inputs, [&](BufferId input) {
    if (std::ranges::any_of(plan.in_place, [&](const InPlace& pair) {
          return pair.input == input && pair.output == output && IsAliased(plan, call, pair);
        }))
      return false;
    const AddressRange read = range_of(input, call.inputs);
    return std::max(read.begin, written.begin) < std::min(read.end, written.end);
  });
}

bool IsAliased(const Plan& plan, const Call& call, const InPlace& pair) {
  return call.inputs[plan.buffers[pair.input].index].data ==
         call.outputs[plan.buffers[pair.output].index].data;
}

absl::StatusOr<std::shared_ptr<void>> Executor::Allocate(int64_t bytes) {
  ABSL_ASSIGN_OR_RETURN(Tensor memory, Tensor::Zeros(DType::kU8, {bytes}));
  auto owner = std::make_shared<Tensor>(std::move(memory));
  return std::shared_ptr<void>(owner, owner->mutable_data());
}

absl::Status Executor::Copy(Argument from, Argument to, int64_t bytes, void* /*stream*/) {
  if (bytes > 0) std::memmove(to.data, from.data, bytes);
  return absl::OkStatus();
}

absl::Status Executor::Clear(void* memory, int64_t bytes) {
  if (bytes > 0) std::memset(memory, 0, bytes);
  return absl::OkStatus();
}

absl::Status Executor::StartDownload(const void* from, void* to, int64_t bytes) {
  if (bytes > 0) std::memcpy(to, from, bytes);
  return absl::OkStatus();
}

}  // namespace gauntlet
