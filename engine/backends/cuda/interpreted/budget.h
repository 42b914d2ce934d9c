// How long interpreting takes, and the refusal of what would take too long.

#ifndef ENGINE_BACKENDS_CUDA_INTERPRETED_BUDGET_H_
#define ENGINE_BACKENDS_CUDA_INTERPRETED_BUDGET_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "engine/plan/plan.h"

namespace gauntlet::cuda::interpreted {

// All work is in the units of ptx::Run, so the same call is refused on every machine.
int64_t WorkOfSeconds(double seconds);
double WorkOfLibraryCall(double multiply_adds, double elements);

// These estimates err on the low side. A call that slips through is refused while it runs.
double EstimatedWorkOfCall(const Plan& plan, const Bindings& sizes);
double EstimatedWorkOfWeights(const Plan& plan);

// Refuses, with the estimate, if `work` is more than `budget`.
absl::Status CheckBudget(std::string_view what, double work, int64_t budget);

// Whether this is such a refusal, or that of a kernel which ran past the budget.
bool IsOverBudget(const absl::Status& status);

}  // namespace gauntlet::cuda::interpreted

#endif  // ENGINE_BACKENDS_CUDA_INTERPRETED_BUDGET_H_
