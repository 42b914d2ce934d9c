// The runs that serve a head's: its baselines, and the two sides of its timings. Each machine that
// runs a bundle makes its own. Call these inside Database::Read.

#ifndef MATRIX_GATE_COMPANIONS_H_
#define MATRIX_GATE_COMPANIONS_H_

#include <span>
#include <string>
#include <vector>

#include "matrix/store/reader.h"

namespace gauntlet::matrix {

// Those that were made at `commit`, the latest first: for `head`, or for another attempt at its
// commit and tier. So running a commit again forgets no comparison.
std::vector<RunInfo> CompanionsOf(Database& store, const std::string& commit, const RunInfo& head);

// The latest first. Those of a machine that could do less than the head's are left out.
std::vector<CellResult> BaselineCells(Database& store, const std::string& base_commit,
                                      const RunInfo& head, std::span<const CellResult> head_cells);

struct TimedCell {
  CellResult base;
  CellResult head;
};

// Each time that a cell was timed against that base, the latest first.
std::vector<TimedCell> TimedCells(Database& store, const std::string& base_commit,
                                  const RunInfo& head);

// Why some cell could not be compared, unless a later try has compared it.
std::string RefusalOf(Database& store, const std::string& base_commit, const RunInfo& head);

}  // namespace gauntlet::matrix

#endif  // MATRIX_GATE_COMPANIONS_H_
