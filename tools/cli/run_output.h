// How the commands that run cells end.

#ifndef TOOLS_CLI_RUN_OUTPUT_H_
#define TOOLS_CLI_RUN_OUTPUT_H_

#include "matrix/run/stored_run.h"
#include "tools/cli/command.h"

namespace gauntlet::cli {

bool UseColour();

// Prints the grid or its JSON. Red if any case failed.
absl::StatusOr<Verdict> PrintRun(const matrix::StoredRun& run, bool json);

}  // namespace gauntlet::cli

#endif  // TOOLS_CLI_RUN_OUTPUT_H_
