#include "matrix/runner/selection.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"

namespace gauntlet::matrix {
namespace {

constexpr size_t kMostListed = 15;

}  // namespace

absl::StatusOr<Selection> SelectCells(const Matrix& matrix, const RunRequest& request,
                                      std::span<const PastCell> past) {
  ABSL_ASSIGN_OR_RETURN(const Tier* tier, matrix.FindTier(request.tier));
  ABSL_ASSIGN_OR_RETURN(std::vector<SuitePlan> plans, PlanCells(matrix, *tier, request.plan));
  Selection selection{tier, std::move(plans), Past(matrix.axes, past)};
  const bool narrowed = !request.plan.settings.empty();
  const double budget =
      request.budget_seconds > 0 || narrowed ? request.budget_seconds : tier->budget_seconds;
  if (budget > 0) {
    ABSL_ASSIGN_OR_RETURN(selection.budget, FitToBudget(budget, selection.past, selection.plans));
  }
  return selection;
}

std::string BudgetReport(const Selection& selection) {
  if (!selection.budget) return "";
  const BudgetOutcome& budget = *selection.budget;
  size_t kept = 0;
  for (const SuitePlan& plan : selection.plans) kept += plan.rows.size();
  std::string text = absl::StrCat("budget: kept ", Count(static_cast<int64_t>(kept), "cell"),
                                  ", about ", FormatDuration(budget.seconds));
  if (budget.guessed > 0)
    absl::StrAppend(&text, " (", budget.guessed, " with no stored duration, so guessed)");
  absl::StrAppend(&text, "; left out ", Count(std::ssize(budget.left_out), "cell"), "\n");
  for (size_t i = 0; i < std::min(budget.left_out.size(), kMostListed); ++i) {
    absl::StrAppend(&text, "  left out: ", budget.left_out[i].suite, " ",
                    CellText(budget.left_out[i].cell), "\n");
  }
  if (budget.left_out.size() > kMostListed) {
    absl::StrAppend(&text, "  and ", budget.left_out.size() - kMostListed,
                    " more: see `plan --json`\n");
  }
  return text;
}

std::string ProgramName() {
  const char* launcher = getenv("GAUNTLET_LAUNCHER");
  return launcher != nullptr ? launcher : program_invocation_name;
}

Run EmptyRun(const Matrix& matrix, const Tier& tier, RunKind kind, Revision revision) {
  Run run{.id = NewRunId(),
          .kind = kind,
          .revision = std::move(revision),
          .tier = tier.name,
          .default_tier = &tier == matrix.tiers.data(),
          .created = Now(),
          .axes = matrix.axes,
          .matrix_path = std::filesystem::absolute(matrix.path).lexically_normal(),
          .matrix_text = matrix.text};
  for (const Suite& suite : matrix.suites) {
    run.repeat[suite.name] = {ProgramName(), "run", matrix.path, "--suite", suite.name};
    if (!suite.owner.empty()) run.owners[suite.name] = suite.owner;
  }
  return run;
}

Run MakeRun(const Matrix& matrix, const RunRequest& request, const Selection& selection,
            Revision revision) {
  const PlanRequest& plan = request.plan;
  const bool whole = plan.settings.empty() && plan.suites.empty() &&
                     plan.strength.value_or(kAllCells) >= selection.tier->strength;
  Run run = EmptyRun(matrix, *selection.tier, whole ? RunKind::kTier : RunKind::kAdHoc,
                     std::move(revision));
  run.own_commands = !whole;
  if (selection.budget) run.left_out = static_cast<int>(selection.budget->left_out.size());
  for (const SuitePlan& suite : selection.plans) {
    const int shards = (*matrix.FindSuite(suite.suite))->shards;
    for (size_t index = 0; index < suite.rows.size(); ++index) {
      const Cell cell = suite.CellAt(index);
      run.plan.push_back({.suite = suite.suite,
                          .cell = cell,
                          .shards = shards,
                          .must_run = selection.tier->must_run.MayHold(cell),
                          .estimated_seconds = selection.past.Estimate(suite.suite, cell)});
    }
  }
  return run;
}

bool NoteTestsAndArguments(const RunnerOptions& options, Run& run) {
  if (options.tests.empty() && options.arguments.empty()) return false;
  run.kind = RunKind::kAdHoc;
  run.own_commands = options.arguments.empty();
  for (auto& [suite, command] : run.repeat) {
    for (const std::string& pattern : options.tests) command.push_back("--test=" + pattern);
    for (const std::string& argument : options.arguments) command.push_back("--arg=" + argument);
  }
  return true;
}

std::set<std::string> SuitesOf(std::span<const Job> jobs) {
  std::set<std::string> suites;
  for (const Job& job : jobs) suites.insert(job.suite);
  return suites;
}

bool IsAskedFor(const PlannedCell& planned, std::span<const std::string> suites,
                std::span<const Axis> settings) {
  return (suites.empty() || std::ranges::count(suites, planned.suite) > 0) &&
         std::ranges::all_of(settings, [&](const Axis& setting) {
           return Expression::In(setting.name, setting.values).MayHold(planned.cell);
         });
}

std::vector<Job> ShardOf(std::vector<Job> jobs, ShardNumber shard) {
  if (shard.count == 1) return jobs;
  std::vector<double> seconds;
  for (const Job& job : jobs) seconds.push_back(job.estimated_seconds);
  const std::vector<int> bins = Balance(seconds, shard.count);
  std::vector<Job> part;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (bins[i] == shard.index) part.push_back(std::move(jobs[i]));
  }
  return part;
}

}  // namespace gauntlet::matrix
