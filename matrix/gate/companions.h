// A head's *companions* are the runs made for comparison with it: its baselines, and the two sides
// of its timings. Each machine that runs a bundle makes its own. Call these inside Database::Read.

#ifndef MATRIX_GATE_COMPANIONS_H_
#define MATRIX_GATE_COMPANIONS_H_

#include <span>
#include <string>
#include <vector>

#include "matrix/store/reader.h"

namespace gauntlet::matrix {

// The companions at `commit`, latest first. Those of earlier runs of the head's commit and tier
// count too, so running a commit again forgets no comparison.
std::vector<RunInfo> CompanionsOf(Database& store, const std::string& commit, const RunInfo& head);

// Latest first. Cells from a machine with weaker evidence than the head's are left out.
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
