#include "tools/cli/run_output.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "absl/strings/str_join.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/result/grid.h"
#include "matrix/result/run_json.h"

namespace gauntlet::cli {

bool UseColour() { return isatty(STDOUT_FILENO) != 0 && getenv("NO_COLOR") == nullptr; }

void Say(const std::string& line) { std::cerr << matrix::Printable(line) << "\n"; }

Verdict PrintRun(const matrix::Run& run, std::span<const matrix::CellResult> cells, bool json) {
  std::cout << (json ? RunJson(run, cells) : RunReport(run, cells, UseColour()));
  return VerdictOf(cells);
}

absl::Status KeepCellsWithMatches(const std::vector<std::string>& patterns,
                                  std::vector<matrix::CellResult>& cells) {
  if (patterns.empty()) return absl::OkStatus();
  std::erase_if(cells, [](const matrix::CellResult& cell) {
    return cell.counts.Total() == 0 && cell.finished > 0;
  });
  if (!cells.empty()) return absl::OkStatus();
  return matrix::Invalid("--test ", absl::StrJoin(patterns, ", "),
                         ": no test matches; a pattern has * and ?, and must match a whole name");
}

Verdict VerdictOf(std::span<const matrix::CellResult> cells) {
  const auto is_red = [](const matrix::CellResult& cell) {
    return cell.counts[matrix::Status::kFailed] + cell.counts[matrix::Status::kMissing] > 0;
  };
  return std::ranges::any_of(cells, is_red) ? Verdict::kRed : Verdict::kGreen;
}

}  // namespace gauntlet::cli
