// What `run --against BASE` and a bundle with its base do, so that the gate can compare like with
// like.

#ifndef MATRIX_DIAGNOSE_AGAINST_H_
#define MATRIX_DIAGNOSE_AGAINST_H_

#include <string>

#include "matrix/remote/worker.h"
#include "matrix/run/stored_run.h"

namespace gauntlet::matrix {

// For the head's plan. `head_row` is its run's, if that is stored. Call inside Database::Read.
BaseResults FindBaseResults(Database& store, const Run& head, const BaseCommit& base,
                            int64_t head_row = 0);

// After the head's run, on this machine and in a worktree: runs the base in each failing cell that
// it has no result for, and times both sides in turn in each cell that reports a timing.
absl::Status CompareWithBase(Keeper& keeper, const Matrix& matrix, const StoredRun& head,
                             const BaseCommit& base, const Speaker& say);

// The same for a worker's share of an order that has a base. It adds to the worker's result file.
absl::Status CompareWithBundledBase(const WorkOrder& order, const WorkDone& done,
                                    const Speaker& say);

}  // namespace gauntlet::matrix

#endif  // MATRIX_DIAGNOSE_AGAINST_H_
