// Runs the base of a change for `run --against BASE` and for bundles, so that the gate can compare
// results from one machine.

#ifndef MATRIX_DIAGNOSE_AGAINST_H_
#define MATRIX_DIAGNOSE_AGAINST_H_

#include <string>

#include "matrix/remote/worker.h"
#include "matrix/run/stored_run.h"

namespace gauntlet::matrix {

// What the store has of the base, for the head's plan. `head_row` is the head's run, if that is
// stored. Call inside Database::Read.
BaseResults FindBaseResults(Database& store, const Run& head, const BaseCommit& base,
                            int64_t head_row = 0);

// Call this after the head's run. In a worktree on this machine, it runs the base in each failing
// cell that has no base result. In each cell that reports a timing, it then times both sides in
// turn.
absl::Status CompareWithBase(Keeper& keeper, const Matrix& matrix, const StoredRun& head,
                             const BaseCommit& base, const Speaker& say);

// The same for a worker's share of an order that has a base. It adds to the worker's result file.
absl::Status CompareWithBundledBase(const WorkOrder& order, const WorkDone& done,
                                    const Speaker& say);

}  // namespace gauntlet::matrix

#endif  // MATRIX_DIAGNOSE_AGAINST_H_
