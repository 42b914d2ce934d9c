// From a request to a run with its planned cells, and from those to one machine's share of the
// jobs.

#ifndef MATRIX_RUNNER_SELECTION_H_
#define MATRIX_RUNNER_SELECTION_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/expand/budget.h"
#include "matrix/runner/runner.h"

namespace gauntlet::matrix {

struct RunRequest {
  std::string tier;
  PlanRequest plan;
  double budget_seconds = 0;  // in place of the tier's
};

struct Selection {
  const Tier* tier = nullptr;
  std::vector<SuitePlan> plans;
  Past past;
  std::optional<BudgetOutcome> budget;
};

// `past` gives durations and failures to the budget and to the estimates. It may be empty.
absl::StatusOr<Selection> SelectCells(const Matrix& matrix, const RunRequest& request,
                                      std::span<const PastCell> past = {});

// What the budget kept and left out, for a person. Empty without a budget.
std::string BudgetReport(const Selection& selection);

// How people start Gauntlet here, for the commands that it prints.
std::string ProgramName();

// A run of `matrix` with no cells yet.
Run EmptyRun(const Matrix& matrix, const Tier& tier, RunKind kind, Revision revision);

// It is the tier's run unless the request narrows it.
Run MakeRun(const Matrix& matrix, const RunRequest& request, const Selection& selection,
            Revision revision);

// With --test or --arg the run is ad hoc, and its repeat commands have them too. False without.
bool NoteTestsAndArguments(const RunnerOptions& options, Run& run);

std::set<std::string> SuitesOf(std::span<const Job> jobs);

// Whether --suite and --set leave the cell. Either may be empty.
bool IsAskedFor(const PlannedCell& planned, std::span<const std::string> suites,
                std::span<const Axis> settings);

struct ShardNumber {
  int index = 0;  // from 0
  int count = 1;
};

// One of `shard.count` parts that take about as long.
std::vector<Job> ShardOf(std::vector<Job> jobs, ShardNumber shard);

}  // namespace gauntlet::matrix

#endif  // MATRIX_RUNNER_SELECTION_H_
