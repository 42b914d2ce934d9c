// Runs a block's warps on one host thread.
//
// An instruction runs for up to 32 lanes at once, under a mask. When a branch splits the lanes, the
// warp becomes several *paths*. A path is a set of lanes and their next instruction:
//
//                                    paths afterwards, as {next: lanes}
//   0        setp.lt %p, %t, 8       {1: 0-31}
//   1        @%p bra LOW             {2: 8-31} {4: 0-7}
//   2        mov %x, 200             {3: 8-31} {4: 0-7}
//   3        bra JOIN                {4: 0-7}  {5: 8-31}
//   4  LOW:  mov %x, 100             {5: 0-31}
//   5  JOIN: shfl %x from lane 0     {6: 0-31}, and every %x is 100
//
// 1. The path that is earliest in the code runs first. It stops when it reaches the next path, and
//    the two merge. So lanes meet again with no analysis of the control flow.
// 2. An instruction that must wait, such as a barrier, does nothing and returns false. The warp's
//    other paths then get their turn, and after them the next warp.
// 3. If a whole round over the warps does no work, the block is deadlocked.
//
// The order is fixed, so a race would give the same result every time. ordering.h finds races by
// vector clocks instead.

#include "engine/ptx/machine/scheduler.h"

#include <algorithm>
#include <limits>
#include <set>

#include "absl/strings/str_join.h"
#include "engine/types/status.h"

namespace gauntlet::ptx {
namespace {

using Kind = Instruction::Kind;

std::string IndexText(const std::array<uint32_t, 3>& index, const std::array<uint32_t, 3>& sizes) {
  if (sizes[1] == 1 && sizes[2] == 1) return absl::StrCat(index[0]);
  return absl::StrCat("(", absl::StrJoin(index, ", "), ")");
}

// Lanes that reach the same instruction go on together.
void Add(Warp& warp, Path path) {
  if (path.lanes == 0) return;
  const auto later = std::ranges::lower_bound(warp.paths, path.next, {}, &Path::next);
  if (later != warp.paths.end() && later->next == path.next) {
    later->lanes |= path.lanes;
  } else {
    warp.paths.insert(later, path);
  }
}

class Scheduler {
 public:
  Scheduler(Block& block, int64_t most_work)
      : block_(block), kernel_(block.grid.kernel), most_work_(most_work) {}

  absl::StatusOr<int64_t> Run() {
    for (bool is_done = false; !is_done;) {
      const int64_t work_before = work_;
      is_done = true;
      for (Warp& warp : block_.warps) {
        try {
          Advance(warp);
        } catch (const Fault& fault) {
          return Failure(Where(*current_, warp.time.warp, fault.lane), fault.what);
        }
        if (work_ > most_work_) return work_;
        is_done &= warp.alive == 0;
      }
      if (!is_done && work_ == work_before) return Deadlock();
    }
    if (const std::optional<Stamp> arrival = block_.barriers.Unfinished()) {
      return Failure(Where(arrival->place, arrival->agent, 0),
                     "this barrier cannot complete, as the block has ended");
    }
    return work_;
  }

 private:
  // The path that is earliest in the code runs first, so it catches up with the others.
  void Advance(Warp& warp) {
    for (size_t i = 0; i < warp.paths.size() && work_ <= most_work_;) {
      const Path path = warp.paths[i];
      warp.paths.erase(warp.paths.begin() + i);
      const int64_t work_before = work_;
      Follow(warp, path,
             i < warp.paths.size() ? warp.paths[i].next : std::numeric_limits<uint32_t>::max());
      i = work_ == work_before ? i + 1 : 0;
    }
  }

  // Until the path waits, splits, ends or reaches `meeting`.
  void Follow(Warp& warp, Path path, uint32_t meeting) {
    while (path.next < meeting) {
      const Instruction& instruction = *(current_ = &kernel_.instructions[path.next]);
      LaneMask lanes = path.lanes;
      if (instruction.guard) {
        const LaneMask where_true = warp.WhereTrue(*instruction.guard);
        lanes &= instruction.guard_is_negated ? ~where_true : where_true;
      }
      if (lanes != 0 && instruction.action) {
        if (kernel_.has_warpgroup_products && instruction.kind != Kind::kWarpgroupProduct)
          warp.products.Observe(instruction, std::countr_zero(lanes));
        if (!instruction.action(warp, instruction, lanes)) break;
      }
      work_ += instruction.work;
      block_.places_run[instruction.place] = 1;
      ++path.next;
      if (lanes == 0 || instruction.kind < Kind::kBranch) continue;
      if (instruction.kind == Kind::kExit) {
        warp.alive &= ~lanes;
        if (warp.alive == 0) block_.barriers.WarpEnded();
      } else if (lanes == path.lanes && work_ <= most_work_) {
        path.next = instruction.target;
        continue;
      } else {
        Add(warp, {instruction.target, lanes});
      }
      path.lanes &= ~lanes;
      break;
    }
    Add(warp, path);
  }

  absl::Status Deadlock() const {
    std::set<uint32_t> seen;
    std::vector<std::string> waits;
    for (const Warp& warp : block_.warps) {
      for (const Path& path : warp.paths) {
        if (!seen.insert(path.next).second) continue;
        waits.push_back(
            Where(kernel_.instructions[path.next], warp.time.warp, std::countr_zero(path.lanes)));
      }
    }
    std::string what = "this barrier cannot complete, as every thread is waiting or has ended";
    for (size_t i = 1; i < waits.size(); ++i) absl::StrAppend(&what, "; also waiting ", waits[i]);
    return Failure(waits.front(), what);
  }

  std::string Where(uint32_t place, int warp, int lane) const {
    return absl::StrCat("at ", kernel_.Describe(static_cast<int>(place)), ", thread ",
                        IndexText(block_.IndexOfThread(warp, lane), block_.grid.threads),
                        " of block ", IndexText(block_.index, block_.grid.blocks));
  }

  std::string Where(const Instruction& instruction, int warp, int lane) const {
    return absl::StrCat(Where(instruction.place, warp, lane), ", in ",
                        kernel_.opcodes[instruction.opcode]);
  }

  absl::Status Failure(std::string_view where, std::string_view what) const {
    return EngineBug("the kernel ", kernel_.name, " ", where, ": ", what);
  }

  Block& block_;
  const Kernel& kernel_;
  const int64_t most_work_;
  int64_t work_ = 0;
  const Instruction* current_ = nullptr;
};

}  // namespace

absl::StatusOr<int64_t> RunBlock(Block& block, int64_t number, int64_t most_work) {
  block.Start(number);
  return Scheduler(block, most_work).Run();
}

}  // namespace gauntlet::ptx
