// `check --reduce`.

#ifndef TOOLS_CLI_ENGINE_REDUCE_FAILURE_H_
#define TOOLS_CLI_ENGINE_REDUCE_FAILURE_H_

#include <optional>
#include <string>

#include "tools/cli/engine/model_checker.h"

namespace gauntlet::cli {

// Writes a small case that fails under these options as the checker's model does, and describes it.
absl::StatusOr<std::string> ReduceFailure(const std::string& path, bool random_weights,
                                          const ModelChecker& checker, const Options& options,
                                          std::optional<double> tolerance,
                                          const std::string& folder);

}  // namespace gauntlet::cli

#endif  // TOOLS_CLI_ENGINE_REDUCE_FAILURE_H_
