#include "tools/cli/run_output.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "matrix/base/status.h"
#include "matrix/result/grid.h"
#include "matrix/result/run_json.h"

namespace gauntlet::cli {

bool UseColour() { return isatty(STDOUT_FILENO) != 0 && getenv("NO_COLOR") == nullptr; }

absl::StatusOr<Verdict> PrintRun(const matrix::StoredRun& run, bool json) {
  ABSL_ASSIGN_OR_RETURN(std::vector<matrix::CellResult> cells, run.Cells(matrix::Cases::kNotable));
  int64_t cases = 0;
  for (const matrix::CellResult& cell : cells) cases += cell.counts.Total();
  // A small run's grid also shows errors, latencies and reasons.
  if (json || cases <= 20'000) {
    ABSL_ASSIGN_OR_RETURN(cells, run.Cells(matrix::Cases::kAll));
  }
  std::cout << (json ? RunJson(run.header(), cells) : RunReport(run.header(), cells, UseColour()));
  return std::ranges::count(cells, matrix::Status::kFailed, &matrix::CellResult::status) > 0
             ? Verdict::kRed
             : Verdict::kGreen;
}

}  // namespace gauntlet::cli
