// Tidies a finished kernel.

#ifndef ENGINE_COMPILER_KERNEL_CLEANUP_H_
#define ENGINE_COMPILER_KERNEL_CLEANUP_H_

#include <vector>

#include "engine/plan/kernel.h"

namespace gauntlet {

// Drops the stores to buffers that are not needed, and all that only they used.
void RemoveDeadInstructions(Kernel& kernel, const std::vector<bool>& is_needed);

// Joins neighbouring loops that every index walks as one. Leaves at least one row loop, and at
// least one reduced loop if there is a reduction.
void MergeLoops(Kernel& kernel);

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_KERNEL_CLEANUP_H_
