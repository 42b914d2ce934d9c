#include "engine/backends/cuda/exec/step_bounds.h"

#include <algorithm>
#include <set>
#include <utility>

#include "engine/types/dtype.h"

namespace gauntlet::cuda {
namespace {

// As in "output 0, f32[2,3]".
std::string NameOf(const Plan& plan, BufferId id, const Bindings& sizes) {
  constexpr std::string_view kKinds[] = {"input", "output", "weight", "temporary"};
  const Buffer& buffer = plan.buffers[id];
  return absl::StrCat(kKinds[static_cast<int>(buffer.kind)], " ",
                      buffer.kind == Buffer::Kind::kTemporary ? id : buffer.index, ", ",
                      TypeText(buffer.dtype, Evaluate(buffer.shape, sizes)));
}

bool LoadsFrom(const Kernel* kernel, BufferId id) {
  return kernel != nullptr &&
         std::ranges::any_of(kernel->instructions, [&](const Instruction& each) {
           return each.kind == Instruction::Kind::kLoad && each.buffer == id;
         });
}

}  // namespace

StepBounds BoundsOf(const CudaExecutable& executable, size_t index, const Bindings& sizes,
                    const Launch& launch, const LaunchContext& context) {
  const Plan& plan = *executable.plan;
  const Step& step = plan.steps[index];
  const std::vector<BufferId> touched = BuffersOf(step);
  const std::vector<BufferId> written = BuffersWrittenBy(step);
  StepBounds bounds{.origin = step.origin,
                    .path = executable.MethodOf(static_cast<int>(index), sizes).lowered.path};
  for (const BufferId id : std::set(touched.begin(), touched.end())) {
    const bool is_writable = std::ranges::count(written, id) > 0;
    const int64_t bytes = BytesOf(plan.buffers[id], sizes);
    const bool is_read_in_vectors = !is_writable && LoadsFrom(KernelOf(step), id);
    bounds.buffers.push_back(
        {.name = NameOf(plan, id, sizes),
         .data = context.addresses[id],
         .dtype = plan.buffers[id].dtype,
         .bytes = bytes,
         .spare_bytes = is_read_in_vectors ? -bytes & (kLargestVectorBytes - 1) : 0,
         .is_writable = is_writable,
         .is_weight = plan.buffers[id].kind == Buffer::Kind::kWeight && !is_writable,
         .is_fresh = is_writable && std::cmp_equal(executable.arena.FirstUseOf(id), index)});
  }
  if (launch.workspace_bytes > 0) {
    bounds.buffers.push_back({.name = "the workspace",
                              .data = context.workspace,
                              .bytes = launch.workspace_bytes,
                              .is_writable = true,
                              .is_fresh = true});
  }
  bounds.buffers.push_back({.name = "the error flag",
                            .data = context.error_flag,
                            .bytes = sizeof(int),
                            .is_writable = true});
  return bounds;
}

StepBounds BoundsOf(std::span<const BlockCopy> copies) {
  StepBounds bounds{.origin = "copying"};
  for (const BlockCopy& copy : copies) {
    bounds.buffers.push_back(
        {.name = "a copy's source", .data = const_cast<void*>(copy.from), .bytes = copy.bytes});
    bounds.buffers.push_back(
        {.name = "a copy's target", .data = copy.to, .bytes = copy.bytes, .is_writable = true});
  }
  return bounds;
}

}  // namespace gauntlet::cuda
