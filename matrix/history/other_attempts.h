// Nothing is forgotten: running a commit again does not undo what failed in it before.

#ifndef MATRIX_HISTORY_OTHER_ATTEMPTS_H_
#define MATRIX_HISTORY_OTHER_ATTEMPTS_H_

#include <span>
#include <vector>

#include "matrix/store/reader.h"

namespace gauntlet::matrix {

// The other runs of the same commit, tree and matrix file that count for `run`, newest first.
std::vector<RunInfo> OtherRuns(Database& store, const RunInfo& run);

// Merges into `cells`, which are of `run`, what failed in those cells in the other runs of the same
// commit, tree and matrix file. A cell gains those of its cases that this changes. A test that
// passes here and failed there is flaky. Ad hoc runs count too, unless they changed the commands.
// Call this inside Database::Read.
void AddOtherAttempts(Database& store, const RunInfo& run, std::span<CellResult> cells);

// Adds cells from the other runs of the same tier. It takes a cell that has stronger evidence
// there, and a cell that only a run made without knowledge of this one has. The cells have no cases
// yet.
void AddOtherCells(Database& store, const RunInfo& run, std::vector<CellResult>& cells);

}  // namespace gauntlet::matrix

#endif  // MATRIX_HISTORY_OTHER_ATTEMPTS_H_
