// A run's outcome, for a terminal.

#ifndef MATRIX_RESULT_GRID_H_
#define MATRIX_RESULT_GRID_H_

#include <span>
#include <string>
#include <vector>

#include "matrix/result/result.h"

namespace gauntlet::matrix {

// Columns padded to one width. The first row is the header.
std::string Table(const std::vector<std::vector<std::string>>& rows);

// The grid, then each failure with the command that repeats it, then the totals. Failures come
// from the cells' `cases`.
std::string RunReport(const Run& run, std::span<const CellResult> cells, bool colour);

}  // namespace gauntlet::matrix

#endif  // MATRIX_RESULT_GRID_H_
