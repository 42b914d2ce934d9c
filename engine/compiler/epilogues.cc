#include "engine/compiler/epilogues.h"

#include <algorithm>
#include <set>

namespace gauntlet {
namespace {

using Kind = Instruction::Kind;

// A back end writes an epilogue out many times.
constexpr size_t kMostInstructions = 64;

// A kernel that may find an index out of range stays a step, so that the error names its node.
bool CanBeEpilogue(const Kernel& kernel) {
  return kernel.reduced_axes == 0 && !kernel.is_unrolled &&
         kernel.instructions.size() <= kMostInstructions &&
         std::ranges::count(kernel.instructions, Kind::kPosition, &Instruction::kind) == 0;
}

bool ReadsInOrder(const Kernel& kernel, const View& result) {
  const Dim point = PointNumber(kernel);
  return Product(kernel.extents) == Product(result.shape) && result.offset == 0 &&
         result.strides == ContiguousStrides(result.shape) &&
         std::ranges::all_of(kernel.instructions, [&](const Instruction& instruction) {
           if (instruction.kind == Kind::kStore) return instruction.buffer != result.buffer;
           return instruction.kind != Kind::kLoad || instruction.buffer != result.buffer ||
                  (instruction.index == point && instruction.predicate == kAlways);
         });
}

}  // namespace

// The product moves down to the kernel's place, where all that the kernel reads is ready.
void AttachEpilogues(Plan& plan, const Capabilities& capabilities) {
  if (!capabilities.takes_epilogue) return;
  std::vector<Step>& steps = plan.steps;
  std::vector<std::set<size_t>> users(plan.buffers.size());
  std::vector<size_t> last_writer(plan.buffers.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    for (BufferId buffer : BuffersOf(steps[i])) users[buffer].insert(i);
    for (BufferId buffer : BuffersWrittenBy(steps[i])) last_writer[buffer] = i;
  }
  // Goes backwards, so that a kernel which adds two products becomes the epilogue of the later one.
  for (size_t i = steps.size(); i-- > 0;) {
    const View* result = ProductOf(steps[i]);
    if (result == nullptr || plan.buffers[result->buffer].kind != Buffer::Kind::kTemporary ||
        users[result->buffer].size() != 2)
      continue;
    const size_t reader = *users[result->buffer].rbegin();
    const auto* kernel = std::get_if<Kernel>(&steps[reader].work);
    const auto changes_later = [&](BufferId buffer) { return last_writer[buffer] > i; };
    if (kernel == nullptr || !CanBeEpilogue(*kernel) || !ReadsInOrder(*kernel, *result) ||
        std::ranges::any_of(BuffersOf(steps[i]), changes_later))
      continue;
    Step fused = steps[i];
    fused.epilogue = *kernel;
    if (!capabilities.takes_epilogue(plan, fused)) continue;
    steps[reader] = std::move(fused);
    steps[i] = {};
  }
  std::erase_if(steps, [](const Step& step) {
    const auto* kernel = std::get_if<Kernel>(&step.work);
    return kernel != nullptr && kernel->instructions.empty();
  });
}

}  // namespace gauntlet
