// Runs a fused kernel on the host, an instruction at a time over tiles of its loops.

#ifndef ENGINE_BACKENDS_CPU_INTERPRETER_H_
#define ENGINE_BACKENDS_CPU_INTERPRETER_H_

#include "engine/backends/cpu/step_context.h"
#include "engine/backends/cpu/tiled_kernel.h"

namespace gauntlet::cpu {

// Returns false if a gathered index was out of range.
bool Interpret(const TiledKernel& kernel, const StepContext& context);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_INTERPRETER_H_
