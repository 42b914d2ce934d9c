#include "engine/backends/cuda/lower/runs.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace gauntlet::cuda {
namespace {

using Kind = Instruction::Kind;
using Run = std::vector<Register>;

constexpr int64_t kMostRunBytes = 128;
constexpr int64_t kMostRunElements = 32;
// Reading a few elements too many costs less than starting another run.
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

std::vector<Run> RunsOf(const Kernel& kernel) {
  const auto offset_of = [&](Register i) { return kernel.instructions[i].index.constant(); };
  std::map<std::tuple<Kind, BufferId, std::string>, Run> rows;
  for (Register i = 0; i < std::ssize(kernel.instructions); ++i) {
    const Instruction& access = kernel.instructions[i];
    if ((access.kind == Kind::kLoad || access.kind == Kind::kStore) &&
        access.predicate == kAlways && IsStrided(kernel, access))
      rows[{access.kind, access.buffer, (access.index - offset_of(i)).ToString()}].push_back(i);
  }
  std::vector<Run> runs;
  for (auto& [key, row] : rows) {
    std::ranges::stable_sort(row, {}, offset_of);
    const Instruction& access = kernel.instructions[row[0]];
    const int64_t longest = std::min(kMostRunElements, kMostRunBytes / ElementBytes(access.dtype));
    const int64_t widest_gap = access.kind == Kind::kLoad ? kWidestLoadGap : 1;
    for (Register i : row) {
      if (i == row[0] || offset_of(i) - offset_of(runs.back().front()) >= longest ||
          offset_of(i) - offset_of(runs.back().back()) > widest_gap)
        runs.emplace_back();
      runs.back().push_back(i);
    }
  }
  return runs;
}

}  // namespace

std::vector<Run> InRuns(const Kernel& kernel) {
  const std::vector<Instruction>& instructions = kernel.instructions;
  std::vector<Run> at(instructions.size());
  for (Register i = 0; i < std::ssize(instructions); ++i) at[i] = {i};
  // A run is loaded when its first element is needed, and stored when its last is known.
  for (const Run& run : RunsOf(kernel)) {
    for (Register i : run) at[i].clear();
    at[instructions[run[0]].kind == Kind::kLoad ? std::ranges::min(run) : std::ranges::max(run)] =
        run;
  }
  std::erase(at, Run());
  if (std::ranges::count(instructions, Kind::kLoad, &Instruction::kind) <= kMostEarlyLoads) {
    std::ranges::stable_partition(at, [&](const Run& run) {
      return instructions[run[0]].kind == Kind::kLoad &&
             DependenciesOf(instructions[run[0]]).empty();
    });
  }
  return at;
}

}  // namespace gauntlet::cuda
