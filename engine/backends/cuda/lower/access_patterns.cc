#include "engine/backends/cuda/lower/access_patterns.h"

#include <tuple>

namespace gauntlet::cuda {
namespace {

using Kind = Instruction::Kind;

// In elements. The order in which a smaller one is read matters little.
constexpr int64_t kLargestCachedArray = 4096;

bool HasStride(const Dim& index, int axis, int64_t stride) {
  const Dim variable = LoopVariable(axis);
  return !(index - variable * stride).Uses(*variable.symbol());
}

}  // namespace

bool ReducesColumns(const Kernel& kernel) {
  const std::vector<bool> varies = VariesFrom(kernel, kernel.row_axes());
  for (size_t i = 0; i < varies.size(); ++i) {
    const Instruction& instruction = kernel.instructions[i];
    if (instruction.kind != Kind::kLoad || !varies[i]) continue;
    for (int stride = 1; stride <= (kernel.reduced_axes > 1 ? 4 : 1); ++stride) {
      if (HasStride(instruction.index, kernel.row_axes() - 1, stride)) return true;
    }
    return false;
  }
  return false;
}

std::optional<int> TransposedLoop(const Plan& plan, const Kernel& kernel) {
  const int last = static_cast<int>(kernel.extents.size()) - 1;
  std::optional<int> found;
  int64_t largest = kLargestCachedArray;
  for (const Instruction& access : kernel.instructions) {
    if (access.kind != Kind::kLoad && access.kind != Kind::kStore) continue;
    const int64_t size = Evaluate(Product(plan.buffers[access.buffer].shape), plan.hints);
    if (size <= largest || HasStride(access.index, last, 1) || HasStride(access.index, last, 0))
      continue;
    for (int axis = 0; axis < last; ++axis) {
      if (HasStride(access.index, axis, 1)) std::tie(found, largest) = std::pair(axis, size);
    }
  }
  return found;
}

std::optional<int> LoopThatSharesPositions(const Kernel& kernel) {
  const int last = static_cast<int>(kernel.extents.size()) - 1;
  const std::vector<bool> varies = VariesFrom(kernel, last);
  std::vector<bool> is_position(varies.size());
  std::vector<bool> is_shared(last, true);
  bool gathers = false;
  for (auto i = std::ssize(varies) - 1; i >= 0; --i) {
    const Instruction& instruction = kernel.instructions[i];
    if (!varies[i] || (instruction.kind != Kind::kPosition && !is_position[i])) continue;
    gathers = true;
    for (Register read : DependenciesOf(instruction)) is_position[read] = true;
    for (int axis = 0; axis < last; ++axis)
      is_shared[axis] = is_shared[axis] && HasStride(instruction.index, axis, 0);
  }
  for (int axis = last - 1; gathers && axis >= 0; --axis) {
    if (is_shared[axis] && IsMultipleOf(kernel.extents[axis], 2)) return axis;
  }
  return {};
}

}  // namespace gauntlet::cuda
