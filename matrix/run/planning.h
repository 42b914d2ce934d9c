// Plans a run with what a store knows.

#ifndef MATRIX_RUN_PLANNING_H_
#define MATRIX_RUN_PLANNING_H_

#include <string>

#include "absl/status/statusor.h"
#include "matrix/history/base_run.h"
#include "matrix/runner/selection.h"
#include "matrix/store/database.h"

namespace gauntlet::matrix {

// Makes the plan start from the cells of the base's run, or of its nearest ancestor's. Returns a
// line that says which.
absl::StatusOr<std::string> KeepBaseCells(Database& store, const Matrix& matrix,
                                          const BaseCommit& base, const std::string& change,
                                          RunRequest& request);

// Whether a run's results may be merged into an earlier run of its commit, as a bundle's are.
enum class Joining { kMayJoin, kOnItsOwn };

// Whether a stored run belongs where a new run of `origin` would.
bool IsOfOrigin(const RunInfo& run, const Origin& origin);

// If `run` may join the commit's latest run of the tier and has the same plan, returns that run's
// generation. Otherwise returns a new one. Call this inside a transaction.
int GenerationOf(Database& store, Joining joining, const Run& run);

// Gives each sharded suite the stored durations of its tests. A run that may join another copies
// that one's durations, so that both cut their shards alike.
absl::Status AddTestDurations(Database& store, Joining joining, Run& run);

// Selects with the stored durations and failures, and rotates by how often the tier has run.
absl::StatusOr<Selection> SelectCells(Database& store, const Matrix& matrix, RunRequest request);

}  // namespace gauntlet::matrix

#endif  // MATRIX_RUN_PLANNING_H_
