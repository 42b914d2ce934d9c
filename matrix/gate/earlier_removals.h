// Removals that a slow tier sees late. A test goes at noon, and the pull request's gate judges
// that. The night's base is the night before, which still has the test, so it would be judged
// again.

#ifndef MATRIX_GATE_EARLIER_REMOVALS_H_
#define MATRIX_GATE_EARLIER_REMOVALS_H_

#include "absl/status/status.h"
#include "matrix/gate/gate_input.h"

namespace gauntlet::matrix {

// Lets go the tests that the tier `query.allow_removed_in` has lost on the main line since the run
// that stands for the base. A test which that tier never ran must still not vanish.
// Call this inside Database::Read.
absl::Status AllowEarlierRemovals(Database& store, const GateQuery& query, const Head& head,
                                  GateInput& input);

}  // namespace gauntlet::matrix

#endif  // MATRIX_GATE_EARLIER_REMOVALS_H_
