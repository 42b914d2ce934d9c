#include "tools/cli/ad_hoc.h"

#include <cmath>

#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/run/runs.h"
#include "matrix/store/store.h"
#include "tools/cli/run_output.h"

namespace gauntlet::cli {

absl::StatusOr<Verdict> FinishAdHocRun(std::span<const matrix::Axis> axes,
                                       std::vector<AdHocCell> cells, const AdHocOptions& options) {
  matrix::Run run{.id = matrix::NewRunId(),
                  .revision = matrix::Repository(".").Describe(options.commit),
                  .created = matrix::Now(),
                  .axes = {axes.begin(), axes.end()}};
  const std::string host = matrix::Machine::Probed().host;
  std::vector<matrix::JobResult> jobs;
  for (AdHocCell& cell : cells) {
    cell.repeat.insert(cell.repeat.begin(), matrix::ProgramName());
    run.repeat[cell.suite] = cell.repeat;
    for (matrix::CaseResult& result : cell.cases) {
      for (auto& metric : result.metrics)
        std::erase_if(metric.second, [](double sample) { return !std::isfinite(sample); });
    }
    jobs.push_back({.suite = cell.suite,
                    .cell = cell.cell,
                    .reach = matrix::Evidence::kRan,
                    .started = run.created,
                    .host = host,
                    .cases = std::move(cell.cases)});
  }
  // The outcome is printed from a copy in memory, so that a store that fails does not lose it.
  ABSL_ASSIGN_OR_RETURN(const auto memory, matrix::OpenStoreForWriting(matrix::kInMemory));
  ABSL_ASSIGN_OR_RETURN(const matrix::StoredRun shown, StoreFinishedRun(*memory, run, jobs));
  ABSL_ASSIGN_OR_RETURN(const Verdict verdict, PrintRun(shown, options.json));
  ABSL_ASSIGN_OR_RETURN(const auto store, matrix::OpenStoreForWriting(options.store));
  ABSL_RETURN_IF_ERROR(StoreFinishedRun(*store, run, jobs).status());
  return verdict;
}

}  // namespace gauntlet::cli
