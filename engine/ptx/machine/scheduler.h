// Runs a block to its end. scheduler.cc has a worked example of a warp that diverges.

#ifndef ENGINE_PTX_MACHINE_SCHEDULER_H_
#define ENGINE_PTX_MACHINE_SCHEDULER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/ptx/machine/block.h"

namespace gauntlet::ptx {

// Each warp in turn runs until it must wait. Returns the work done, and gives up once that is more
// than `most_work`.
absl::StatusOr<int64_t> RunBlock(Block& block, int64_t number, int64_t most_work);

}  // namespace gauntlet::ptx

#endif  // ENGINE_PTX_MACHINE_SCHEDULER_H_
