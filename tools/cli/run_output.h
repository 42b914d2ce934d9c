// How the commands that run cells speak, and how they end.

#ifndef TOOLS_CLI_RUN_OUTPUT_H_
#define TOOLS_CLI_RUN_OUTPUT_H_

#include <span>
#include <string>
#include <vector>

#include "matrix/result/result.h"
#include "tools/cli/command.h"

namespace gauntlet::cli {

bool UseColour();

// Prints a line on standard error.
void Say(const std::string& line);

// Prints the grid or its JSON. Red if any test failed, or was listed and never ran.
Verdict PrintRun(const matrix::Run& run, std::span<const matrix::CellResult> cells, bool json);
Verdict VerdictOf(std::span<const matrix::CellResult> cells);

// After a run with --test: drops the cells that ran and had no such test. It fails if none is left.
absl::Status KeepCellsWithMatches(const std::vector<std::string>& patterns,
                                  std::vector<matrix::CellResult>& cells);

}  // namespace gauntlet::cli

#endif  // TOOLS_CLI_RUN_OUTPUT_H_
