#include "engine/backends/cuda/lower/segments.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

namespace gauntlet::cuda {
namespace {

using Kind = Instruction::Kind;

// A segment that is loaded goes to registers all at once.
constexpr int64_t kLongestLoadBytes = 128;
constexpr int64_t kMostLoadedElements = 32;
constexpr int64_t kVectorBytes = 16;
// Reading a few elements too many costs less than starting another segment.
constexpr int64_t kWidestLoadGap = 8;
// These fit in registers, and so can all be on their way before the first is used.
constexpr int64_t kMostEarlyLoads = 64;

// Whether neighbouring threads would touch elements that are far apart.
bool IsStrided(const Kernel& kernel, const Instruction& access) {
  const Dim last = LoopVariable(static_cast<int>(kernel.extents.size()) - 1);
  const bool is_gathered = access.kind == Kind::kLoad && !DependenciesOf(access).empty();
  return access.index.Uses(*last.symbol()) ? (access.index - last).Uses(*last.symbol())
                                           : is_gathered;
}

Segment SegmentOf(const Kernel& kernel, std::vector<Register> members) {
  const Instruction& first = kernel.instructions[members.front()];
  const int64_t elements = (kernel.instructions[members.back()].index - first.index).constant() + 1;
  const int64_t element_bytes = ElementBytes(first.dtype);
  int64_t size = first.kind == Kind::kStore ? kVectorBytes / element_bytes : 1;
  while (elements % size != 0 || !IsMultipleOf(first.index, size)) size /= 2;
  return {std::move(members), elements / size, static_cast<int>(size),
          32 * (elements / size | 1) * size * element_bytes};
}

std::vector<Segment> SegmentsOf(const Kernel& kernel, int64_t longest_store_bytes) {
  const auto offset_of = [&](Register i) { return kernel.instructions[i].index.constant(); };
  std::map<std::tuple<Kind, BufferId, std::string>, std::vector<Register>> rows;
  for (Register i = 0; i < std::ssize(kernel.instructions); ++i) {
    const Instruction& access = kernel.instructions[i];
    if ((access.kind == Kind::kLoad || access.kind == Kind::kStore) &&
        access.predicate == kAlways && IsStrided(kernel, access))
      rows[{access.kind, access.buffer, (access.index - offset_of(i)).ToString()}].push_back(i);
  }
  std::vector<Segment> segments;
  for (auto& [key, row] : rows) {
    std::ranges::stable_sort(row, {}, offset_of);
    const Instruction& access = kernel.instructions[row[0]];
    const bool loads = access.kind == Kind::kLoad;
    const int64_t longest =
        loads ? std::min(kMostLoadedElements, kLongestLoadBytes / ElementBytes(access.dtype))
              : longest_store_bytes / ElementBytes(access.dtype);
    for (auto first = row.begin(); first != row.end();) {
      auto last = first + 1;
      while (last != row.end() && offset_of(*last) - offset_of(*first) < longest &&
             offset_of(*last) - offset_of(last[-1]) <= (loads ? kWidestLoadGap : 1))
        ++last;
      if (last - first > 1) segments.push_back(SegmentOf(kernel, {first, last}));
      first = last;
    }
  }
  return segments;
}

}  // namespace

SegmentLayout FindSegments(const Kernel& kernel, int64_t longest_store_bytes) {
  const std::vector<Instruction>& instructions = kernel.instructions;
  SegmentLayout layout{.order = std::vector<Register>(instructions.size()),
                       .segments = SegmentsOf(kernel, longest_store_bytes),
                       .segment_of = std::vector<int>(instructions.size(), -1)};
  std::iota(layout.order.begin(), layout.order.end(), 0);
  if (std::ranges::count(instructions, Kind::kLoad, &Instruction::kind) <= kMostEarlyLoads) {
    std::ranges::stable_partition(layout.order, [&](Register i) {
      return instructions[i].kind == Kind::kLoad && DependenciesOf(instructions[i]).empty();
    });
  }
  for (int segment = 0; segment < std::ssize(layout.segments); ++segment) {
    for (Register i : layout.segments[segment].members) layout.segment_of[i] = segment;
  }
  // Pending stores occupy their staging memory, so only loads that come before every store can
  // share it.
  int64_t store_bytes = 0;
  for (Register i : layout.order) {
    if (layout.segment_of[i] < 0) continue;
    const int64_t bytes = layout.segments[layout.segment_of[i]].staging_bytes;
    if (instructions[i].kind == Kind::kStore) {
      store_bytes = std::max(store_bytes, bytes);
    } else if (store_bytes > 0) {
      layout.store_offset = std::max(layout.store_offset, bytes);
    }
    layout.warp_bytes = std::max({layout.warp_bytes, bytes, layout.store_offset + store_bytes});
  }
  return layout;
}

}  // namespace gauntlet::cuda
