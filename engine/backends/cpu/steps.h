// Runs one step of a plan on the host.

#ifndef ENGINE_BACKENDS_CPU_STEPS_H_
#define ENGINE_BACKENDS_CPU_STEPS_H_

#include <span>
#include <string>

#include "absl/status/status.h"
#include "engine/plan/plan.h"

namespace gauntlet::cpu {

// `addresses` is indexed by buffer.
absl::Status RunStep(const Step& step, const Bindings& bindings, std::span<char* const> addresses);

// Names the way that the step runs, such as "blas:f32".
std::string PathOf(const Step& step);

std::string BlasVersion();

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_STEPS_H_
