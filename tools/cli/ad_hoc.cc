#include "tools/cli/ad_hoc.h"

#include <cmath>

#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/store/store.h"
#include "tools/cli/shared_flags.h"

namespace gauntlet::cli {
namespace {

absl::StatusOr<matrix::StoredRun> Store(matrix::Database& store, const matrix::Run& run,
                                        const std::vector<AdHocCell>& cells) {
  ABSL_ASSIGN_OR_RETURN(matrix::StoredRun stored, matrix::StoredRun::Add(store, run));
  const std::string host = matrix::Machine::Probed().host;
  for (const AdHocCell& cell : cells) {
    ABSL_RETURN_IF_ERROR(stored.Keep({.suite = cell.suite,
                                      .cell = cell.cell,
                                      .reach = matrix::Evidence::kRan,
                                      .started = run.created,
                                      .host = host,
                                      .cases = cell.cases}));
  }
  return stored;
}

}  // namespace

absl::StatusOr<Verdict> FinishAdHocRun(std::span<const matrix::Axis> axes,
                                       std::vector<AdHocCell> cells, const AdHocOptions& options) {
  matrix::Run run{.id = matrix::NewRunId(),
                  .revision = matrix::Repository(".").Describe(options.commit),
                  .created = matrix::Now(),
                  .axes = {axes.begin(), axes.end()}};
  for (AdHocCell& cell : cells) {
    run.plan.push_back({cell.suite, cell.cell});
    cell.repeat.insert(cell.repeat.begin(), matrix::ProgramName());
    run.repeat[cell.suite] = cell.repeat;
    for (matrix::CaseResult& result : cell.cases) {
      for (auto& metric : result.metrics)
        std::erase_if(metric.second, [](double sample) { return !std::isfinite(sample); });
    }
  }
  // The outcome is printed from a copy in memory, so that a store that fails does not lose it.
  ABSL_ASSIGN_OR_RETURN(const auto memory, matrix::OpenStoreForWriting(matrix::kInMemory));
  ABSL_ASSIGN_OR_RETURN(const matrix::StoredRun shown, Store(*memory, run, cells));
  ABSL_ASSIGN_OR_RETURN(const Verdict verdict, PrintRun(shown, options.json));
  ABSL_ASSIGN_OR_RETURN(const auto store, matrix::OpenStoreForWriting(options.store));
  ABSL_RETURN_IF_ERROR(Store(*store, run, cells).status());
  return verdict;
}

}  // namespace gauntlet::cli
