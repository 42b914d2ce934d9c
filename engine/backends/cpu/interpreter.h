// Runs a fused kernel on the host, an instruction at a time over tiles of its loops.

#ifndef ENGINE_BACKENDS_CPU_INTERPRETER_H_
#define ENGINE_BACKENDS_CPU_INTERPRETER_H_

#include <span>

#include "engine/plan/plan.h"

namespace gauntlet::cpu {

// `addresses` is indexed by buffer. Returns false if a gathered index was out of range.
bool Interpret(const Kernel& kernel, const Bindings& bindings, std::span<char* const> addresses);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_INTERPRETER_H_
