// A run's outcome, for programs.

#ifndef MATRIX_RESULT_RUN_JSON_H_
#define MATRIX_RESULT_RUN_JSON_H_

#include <span>
#include <string>

#include "matrix/result/result.h"

namespace gauntlet::matrix {

// {"results": [{"cell": {...}, "status": ..., "evidence": ..., "cases": [...]}], ...}
std::string RunJson(const Run& run, std::span<const CellResult> cells);

}  // namespace gauntlet::matrix

#endif  // MATRIX_RESULT_RUN_JSON_H_
