// What `run --against BASE` does so that the gate can compare like with like.

#ifndef MATRIX_GATE_AGAINST_H_
#define MATRIX_GATE_AGAINST_H_

#include <string>

#include "matrix/run/runs.h"
#include "matrix/run/stored_run.h"

namespace gauntlet::matrix {

// Makes the plan start from the cells of the base's run, or of its nearest ancestor's. Returns a
// line that says which.
absl::StatusOr<std::string> KeepBaseCells(Database& store, const Matrix& matrix,
                                          const std::string& base, RunRequest& request);

// After the head's run, on this machine and in a worktree: runs the base in each failing cell that
// it has no result for, and times both sides in turn in each cell that reports a timing.
absl::Status CompareWithBase(Database& store, const Matrix& matrix, const StoredRun& head,
                             const std::string& base);

}  // namespace gauntlet::matrix

#endif  // MATRIX_GATE_AGAINST_H_
