// How the points of a fused kernel are dealt to threads.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_SCHEDULE_H_
#define ENGINE_BACKENDS_CUDA_LOWER_SCHEDULE_H_

#include "engine/plan/plan.h"

namespace gauntlet::cuda {

// A chunk is `lanes` neighbouring points along the last loop, which one thread takes together.
struct Schedule {
  int lanes = 1;
  int block_threads = 256;

  // For reductions.
  int row_threads = 1;
  // The chunks of a row that each thread keeps in registers between reductions. Zero if the row
  // is too long, or of unknown length: it is then read again for each reduction.
  int resident_chunks = 0;
  // Set if neighbouring rows are neighbours in memory. A chunk is then one point from each of
  // `lanes` rows, and neighbouring threads take different rows.
  bool reduces_columns = false;

  // For an elementwise kernel that also needs locality along a second loop, as a transpose does. A
  // chunk is then `lines` runs of lanes, side by side along the loop `line_axis`. `line_threads`
  // neighbouring threads lie along it too, so that a warp reads and writes whole sectors.
  int line_axis = 0;
  int lines = 1;
  int line_threads = 1;

  // For an unrolled kernel. Long segments use memory well, but short ones let more warps be
  // resident.
  int longest_store_bytes = 0;

  bool operator==(const Schedule&) const = default;
};

// Right for any sizes, and quick near the plan's hints.
Schedule ScheduleOf(const Plan& plan, const Kernel& kernel);

// That one, and then the others that are worth timing.
std::vector<Schedule> SchedulesToTime(const Plan& plan, const Kernel& kernel);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_SCHEDULE_H_
