// How much of its weights a plan must read.

#ifndef ENGINE_PLAN_WEIGHTS_READ_H_
#define ENGINE_PLAN_WEIGHTS_READ_H_

#include <cstdint>

#include "engine/plan/plan.h"

namespace gauntlet {

// Each weight counts once. A lookup table, such as an embedding, does not count.
int64_t WeightBytesRead(const Plan& plan, const Bindings& bindings);

}  // namespace gauntlet

#endif  // ENGINE_PLAN_WEIGHTS_READ_H_
