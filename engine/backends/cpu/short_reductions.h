// A reduction over a few points, as in pooling, would make tiles too small to repay their start.

#ifndef ENGINE_BACKENDS_CPU_SHORT_REDUCTIONS_H_
#define ENGINE_BACKENDS_CPU_SHORT_REDUCTIONS_H_

#include <optional>

#include "engine/plan/kernel.h"
#include "engine/shape/guard.h"

namespace gauntlet::cpu {

// The kernel as an elementwise one over its rows, with each reduced point written out. Nothing
// unless it has many rows of few points.
std::optional<Kernel> WithoutShortReduction(const Kernel& kernel, const Bindings& bindings);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_SHORT_REDUCTIONS_H_
