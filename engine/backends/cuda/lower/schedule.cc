#include "engine/backends/cuda/lower/schedule.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "engine/backends/cuda/lower/access_patterns.h"

namespace gauntlet::cuda {
namespace {

using Kind = Instruction::Kind;

// With fewer points than this, time goes to the latency of one thread, not to bandwidth.
constexpr int64_t kFewPoints = 1 << 18;
// Each lane's instructions are written out, and compile time grows with them.
constexpr int kMostUnrolledInstructions = 1600;
constexpr int kMostResidentChunks = 8;
// To keep a large GPU's memory busy.
constexpr int64_t kEnoughThreads = 1 << 16;
constexpr int64_t kFewRows = 128;
// More would not fit in the registers of a multiprocessor.
constexpr int kMostChunksOfBlock = 2048;

bool IsLarge(const Plan& plan, BufferId buffer, int64_t points) {
  return Evaluate(Product(plan.buffers[buffer].shape), plan.hints) * 4 >= points;
}

bool StoresWholeRows(const Plan& plan, const Kernel& kernel, int64_t points) {
  return std::ranges::any_of(kernel.instructions, [&](const Instruction& instruction) {
    return instruction.kind == Kind::kStore && IsLarge(plan, instruction.buffer, points);
  });
}

int LanesOf(const Plan& plan, const Kernel& kernel, const Dim& extent, int64_t points) {
  int64_t widest = 2;
  for (const Instruction& instruction : kernel.instructions) {
    if (instruction.kind != Kind::kLoad && instruction.kind != Kind::kStore) continue;
    if (IsLarge(plan, instruction.buffer, points))
      widest = std::max(widest, ElementBytes(instruction.dtype));
  }
  int lanes = std::min(static_cast<int>(16 / widest), points < kFewPoints ? 4 : 8);
  while (lanes > 1 && (!IsMultipleOf(extent, lanes) ||
                       lanes * std::ssize(kernel.instructions) > kMostUnrolledInstructions / 2)) {
    lanes /= 2;
  }
  return lanes;
}

Schedule WithLines(const Plan& plan, const Kernel& kernel, int64_t points, Schedule schedule) {
  const auto is_long = [&](const Dim& extent) { return Evaluate(extent, plan.hints) >= 8; };
  if (points < kFewPoints / 4 || !is_long(kernel.extents.back())) return schedule;
  const std::optional<int> transposed = TransposedLoop(plan, kernel);
  const std::optional<int> axis = transposed ? transposed : LoopThatSharesPositions(kernel);
  if (!axis || !is_long(kernel.extents[*axis])) return schedule;
  schedule.line_axis = *axis;
  schedule.lines =
      std::min(LanesOf(plan, kernel, kernel.extents[*axis], points), transposed ? 8 : 4);
  while (schedule.lanes * schedule.lines * std::ssize(kernel.instructions) >
             kMostUnrolledInstructions / 2 &&
         schedule.lines > 1)
    (schedule.lanes > schedule.lines ? schedule.lanes : schedule.lines) /= 2;
  if (transposed)
    schedule.line_threads = schedule.lines >= schedule.lanes || schedule.lines >= 4 ? 4 : 8;
  return schedule;
}

void ChooseResidentShape(int64_t chunks, int64_t points, int most_resident, bool stores_rows,
                         Schedule& schedule) {
  double least = std::numeric_limits<double>::infinity();
  for (int threads = 1; threads <= 1024; threads += std::min(threads, 32)) {
    const int64_t resident = (chunks + threads - 1) / threads;
    if (resident > most_resident || resident * threads > kMostChunksOfBlock ||
        (threads < 4 && resident > 1))
      continue;
    const double idle = 1 - static_cast<double>(chunks) / static_cast<double>(resident * threads);
    const double serial = points < kFewPoints ? 0.15 * static_cast<double>(resident)
                                              : 0.04 * std::abs(static_cast<double>(resident) - 3);
    // Too few threads write a row in pieces too short for the memory. Too many wait long at
    // barriers.
    const double misfit = (stores_rows && threads < 16 && resident > 1 ? 0.2 : 0) +
                          (threads > 32 ? 0.06 : 0) +
                          (threads > 256 && points >= kFewPoints ? 0.3 : 0);
    const double cost = idle + serial + misfit;
    if (cost < least) {
      least = cost;
      schedule.row_threads = threads;
      schedule.resident_chunks = static_cast<int>(resident);
    }
  }
}

// A row gets more threads only while the GPU has too few, or while that lets it stay in registers.
Schedule ColumnSchedule(const Plan& plan, const Kernel& kernel, const Dim& length, int64_t points) {
  const int64_t typical = Evaluate(length, plan.hints);
  const Dim& columns = kernel.extents[kernel.row_axes() - 1];
  Schedule schedule{.lanes = LanesOf(plan, kernel, columns, points),
                    .block_threads = 128,
                    .reduces_columns = true};
  const int64_t chunks = points / typical / schedule.lanes;
  const int64_t affordable = std::max<int64_t>(
      2 * kMostUnrolledInstructions / (schedule.lanes * std::ssize(kernel.instructions)), 1);
  const auto reductions =
      std::ranges::count(kernel.instructions, Kind::kReduce, &Instruction::kind);
  const int64_t most_resident =
      std::min<int64_t>(affordable, reductions > 1 ? kMostResidentChunks : 32);
  // A block reads whole lines of the cache, if the rows are that many.
  const int side_by_side = static_cast<int>(
      std::min<uint64_t>(std::min(64 / schedule.lanes, 32),
                         std::bit_ceil<uint64_t>(Evaluate(columns, plan.hints) / schedule.lanes)));
  // Each reduction takes shared memory for each warp, if there are several.
  const int most_threads = (reductions > 8 ? 32 : reductions > 4 ? 128 : 512) / side_by_side;
  int threads = 1;
  while (
      threads < most_threads && 4 * threads <= typical &&
      (chunks * threads < kEnoughThreads || (reductions > 1 && typical > most_resident * threads)))
    threads *= 2;
  if (threads > 1 && typical > 16) {
    schedule.block_threads = std::max(threads * side_by_side, 32);
    schedule.row_threads = threads;
  }
  const int64_t resident = CeilDiv(typical, schedule.row_threads).constant();
  if (length.is_constant() && resident <= most_resident)
    schedule.resident_chunks = static_cast<int>(resident);
  return schedule;
}

}  // namespace

Schedule ScheduleOf(const Plan& plan, const Kernel& kernel) {
  const int64_t points = Evaluate(Product(kernel.extents), plan.hints);
  if (kernel.is_unrolled) return {.block_threads = 64, .longest_store_bytes = 640};
  Schedule schedule{.lanes = LanesOf(plan, kernel, kernel.extents.back(), points),
                    .block_threads = points < kFewPoints ? 128 : 256};
  if (kernel.reduced_axes == 0) return WithLines(plan, kernel, points, schedule);

  schedule.block_threads = 128;
  const Dim length = Product(std::span(kernel.extents).last(kernel.reduced_axes));
  const int64_t typical = Evaluate(length, plan.hints);
  if (typical > 0 && ReducesColumns(kernel)) return ColumnSchedule(plan, kernel, length, points);
  if (length.is_constant() && typical > 0) {
    const int affordable = kMostUnrolledInstructions * (points < kFewPoints ? 1 : 2) /
                           (schedule.lanes * static_cast<int>(kernel.instructions.size()));
    ChooseResidentShape(typical / schedule.lanes, points,
                        std::clamp(affordable, 1, kMostResidentChunks),
                        StoresWholeRows(plan, kernel, points), schedule);
  }
  if (schedule.resident_chunks == 0) {
    schedule.row_threads = typical <= 1024 ? 32 : 256;
    if (typical >= 8192 && points / typical <= kFewRows) schedule.row_threads = 1024;
  }
  if (schedule.row_threads > 32) schedule.block_threads = schedule.row_threads;
  return schedule;
}

std::vector<Schedule> SchedulesToTime(const Plan& plan, const Kernel& kernel) {
  const Schedule likely = ScheduleOf(plan, kernel);
  std::vector<Schedule> schedules = {likely};
  const auto add = [&](const Schedule& schedule) {
    if (std::ranges::count(schedules, schedule) == 0) schedules.push_back(schedule);
  };
  const auto add_rows = [&](int row_threads, int resident_chunks) {
    add({likely.lanes, row_threads > 32 ? row_threads : 128, row_threads, resident_chunks});
  };
  if (kernel.is_unrolled) {
    for (const int bytes : {128, 320}) add({.block_threads = 64, .longest_store_bytes = bytes});
  } else if (kernel.reduced_axes == 0) {
    for (Schedule other = likely; const int threads : {64, 128, 256}) {
      other.block_threads = threads;
      add(other);
    }
    if (likely.lanes > 1) add({likely.lanes / 2, likely.block_threads});
  } else if (likely.reduces_columns) {
    Schedule looped = likely;
    looped.resident_chunks = 0;
    add(looped);
  } else if (likely.resident_chunks > 0) {
    const int64_t chunks =
        Product(std::span(kernel.extents).last(kernel.reduced_axes)).constant() / likely.lanes;
    for (const int64_t resident : {1, 2, 3, 4, 6, 8}) {
      const auto least = static_cast<uint64_t>((chunks + resident - 1) / resident);
      const auto threads =
          static_cast<int>(least <= 32 ? std::bit_ceil(least) : (least + 31) / 32 * 32);
      if (least <= 1024 && resident * likely.lanes * std::ssize(kernel.instructions) <=
                               int64_t{2} * kMostUnrolledInstructions)
        add_rows(threads, static_cast<int>((chunks + threads - 1) / threads));
    }
  } else if (likely.row_threads > 1) {
    for (const int threads : {32, 128, 256, 1024}) add_rows(threads, 0);
  }
  return schedules;
}

}  // namespace gauntlet::cuda
