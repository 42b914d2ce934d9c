#ifndef TOOLS_FUZZ_PLANS_H_
#define TOOLS_FUZZ_PLANS_H_

#include "matrix/spec/matrix.h"

namespace gauntlet::fuzz {

// Plans each tier of a small matrix, and aborts if a planned cell is excluded.
absl::Status TryPlans(const absl::StatusOr<matrix::Matrix>& matrix);

}  // namespace gauntlet::fuzz

#endif  // TOOLS_FUZZ_PLANS_H_
