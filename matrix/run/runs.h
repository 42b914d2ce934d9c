// Runs as the commands see them: planned from a request, with what a store knows.

#ifndef MATRIX_RUN_RUNS_H_
#define MATRIX_RUN_RUNS_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/expand/budget.h"
#include "matrix/run/runner.h"
#include "matrix/store/reader.h"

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

// Plans with what the store knows: durations, failures, and how often the tier has run.
absl::StatusOr<Selection> SelectCells(Database& store, const Matrix& matrix, RunRequest request);

// What the budget kept and left out, for a person. Empty without a budget.
std::string BudgetReport(const Selection& selection);

// How people start Gauntlet here, for the commands that it prints.
std::string ProgramName();

// A run of `matrix` with no cells yet.
Run EmptyRun(const Matrix& matrix, const Tier& tier, RunKind kind, Revision revision);

// It is the tier's run unless the request narrows it.
Run MakeRun(const Matrix& matrix, const RunRequest& request, const Selection& selection,
            Revision revision);

std::set<std::string> SuitesOf(std::span<const Job> jobs);

// Part `index` of `count`, such that the parts take about as long.
std::vector<Job> ShardOf(std::span<const Job> jobs, int index, int count);

}  // namespace gauntlet::matrix

#endif  // MATRIX_RUN_RUNS_H_
