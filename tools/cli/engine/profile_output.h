// A profiled call as a table, as JSON and as a Chrome trace.

#ifndef TOOLS_CLI_ENGINE_PROFILE_OUTPUT_H_
#define TOOLS_CLI_ENGINE_PROFILE_OUTPUT_H_

#include <optional>
#include <span>
#include <string>

#include "engine/check/roofline.h"
#include "tools/cli/engine/report_output.h"

namespace gauntlet::cli {

// Steps that do the same work are one row, the costliest first.
std::string ProfileTable(std::span<const StepProfile> steps,
                         const std::optional<Roofline>& roofline);
Json JsonOf(std::span<const StepProfile> steps, const std::optional<Roofline>& roofline = {});
Json JsonOf(const Roofline& roofline);
absl::Status WriteChromeTrace(std::span<const StepProfile> steps, const std::string& path);

}  // namespace gauntlet::cli

#endif  // TOOLS_CLI_ENGINE_PROFILE_OUTPUT_H_
