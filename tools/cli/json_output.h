// What the commands print for --json, each ending in a newline. They share a file because the JSON
// library is slow to compile.

#ifndef TOOLS_CLI_JSON_OUTPUT_H_
#define TOOLS_CLI_JSON_OUTPUT_H_

#include <string>
#include <vector>

#include "matrix/diagnose/bisect.h"
#include "matrix/diagnose/explain_run.h"
#include "matrix/history/trends.h"
#include "matrix/ingest/ingest.h"
#include "matrix/runner/selection.h"

namespace gauntlet::cli {

std::string BisectJson(const matrix::BisectRequest& request,
                       const std::vector<std::string>& suspects);
std::string ExplanationJson(const matrix::Run& run, const matrix::RunExplanation& outcome);
std::string IngestJson(const matrix::IngestTotals& totals, const std::vector<std::string>& errors);
std::string PlanJson(const matrix::Selection& selection);
std::string TrendsJson(const matrix::Trends& trends);

}  // namespace gauntlet::cli

#endif  // TOOLS_CLI_JSON_OUTPUT_H_
