// The one way into a store. What it holds afterwards depends on which records came, and not on
// their order, on how often they came, or on their writers' clocks:
//
// - Runs of a tier are one if they agree in commit, tree, ref, change, plan and generation.
// - Reports go to their commit's planned run, whichever of the two comes first.
// - A job is taken once. Of several attempts at it, those with the strongest evidence count.
// - A test that fails in one attempt and passes in another is flaky. But if the store already had
//   the pass when the failing attempt was made, the test has failed.

#ifndef MATRIX_STORE_MERGE_H_
#define MATRIX_STORE_MERGE_H_

#include "matrix/store/records.h"

namespace gauntlet::matrix {

// All of the records are stored, or none. `records` is called inside Database::Write.
absl::StatusOr<Receipt> Merge(Database& store, const Records& records);

}  // namespace gauntlet::matrix

#endif  // MATRIX_STORE_MERGE_H_
