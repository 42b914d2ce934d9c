#include "matrix/diagnose/comparison.h"

#include <algorithm>
#include <array>

#include "matrix/base/clock.h"
#include "matrix/base/progress.h"
#include "matrix/base/status.h"
#include "matrix/gate/speed.h"
#include "matrix/run/stored_run.h"
#include "matrix/runner/selection.h"
#include "support/quantile.h"

namespace gauntlet::matrix {
namespace {

// One side of a cell's timing: a sample per round for each timing of each passing test.
struct Side {
  void Add(const JobResult& round) {
    job.best_evidence = round.best_evidence;
    job.device = round.device;
    job.driver = round.driver;
    job.started = round.started;
    job.seconds += round.seconds;
    for (const CaseResult& test : round.cases) {
      if (test.status != Status::kPassed) continue;
      for (const auto& [metric, samples] : test.metrics) {
        if (!IsTiming(metric)) continue;
        const CaseResult blank{.path = test.path, .name = test.name, .evidence = test.evidence};
        tests.emplace(test.id(), blank).first->second.metrics[metric].push_back(Median(samples));
      }
    }
  }

  Checkout* checkout;
  JobResult job;
  std::map<std::string, CaseResult> tests;
};

bool AnyLooksSlower(const Side& base, const Side& head, const Limits& limits) {
  for (const auto& [id, test] : head.tests) {
    const auto before = base.tests.find(id);
    if (before == base.tests.end()) continue;
    for (const auto& [metric, samples] : test.metrics) {
      const auto earlier = before->second.metrics.find(metric);
      if (earlier != before->second.metrics.end() &&
          LooksSlower({.metric = metric, .base = earlier->second, .head = samples}, limits))
        return true;
    }
  }
  return false;
}

// The first round only warms caches. The order alternates, so that drift favours neither side.
absl::Status TimeInTurn(std::array<Side, 2>& sides, int rounds, const Limits& limits) {
  for (int round = 0; round <= rounds; ++round) {
    for (const int turn : {0, 1}) {
      Side& side = sides[(round + turn) % 2];
      ABSL_ASSIGN_OR_RETURN(const JobResult result,
                            side.checkout->RunCell(side.job.suite, side.job.cell));
      if (round > 0) side.Add(result);
    }
    if (round >= kLeastTimingRounds && !AnyLooksSlower(sides[0], sides[1], limits)) break;
  }
  return absl::OkStatus();
}

std::string TitleOfCell(const CellResult& cell) {
  return absl::StrCat(cell.suite, " ", CellText(cell.cell));
}

class Comparer {
 public:
  Comparer(const ComparisonRequest& request, Checkout& head, Checkout& base)
      : request_(request),
        head_(head),
        base_(base),
        progress_(std::ssize(request.needs.baselines) + std::ssize(request.needs.timings),
                  "cells against the base") {}

  Run Refusal(std::string_view why, std::span<const CellResult> baselines,
              std::span<const CellResult> timings) const {
    Run run = RunOf(RunKind::kBaseline, base_);
    run.refusal = why;
    for (const std::span<const CellResult> cells : {timings, baselines}) {
      for (const CellResult& cell : cells) {
        const std::optional<Cell> own = base_.Counterpart(cell.suite, cell.cell);
        if (own && CanMatch(cell)) run.plan.push_back({.suite = cell.suite, .cell = *own});
      }
      if (!run.plan.empty()) break;
    }
    return run;
  }

  Compared Compare() {
    const ComparisonNeeds& needs = request_.needs;
    std::span<const CellResult> baselines = needs.baselines;
    std::span<const CellResult> timings = needs.timings;
    Compared compared;
    for (const CellResult& cell : timings) {
      if (!CanMatch(cell)) compared.untimed.push_back(TitleOfCell(cell));
    }
    while (!baselines.empty() && (compared.status = RunBase(baselines.front())).ok())
      baselines = baselines.subspan(1);
    while (compared.status.ok() && !timings.empty() &&
           (compared.status = Time(timings.front())).ok())
      timings = timings.subspan(1);
    for (auto& [kind, jobs] : jobs_) {
      Run run = RunOf(kind, kind == RunKind::kHeadTiming ? head_ : base_);
      run.plan = PlanOf(jobs);
      compared.companions.push_back({std::move(run), std::move(jobs)});
    }
    compared.refusal = Refusal(compared.status.message(), baselines, timings);
    return compared;
  }

 private:
  absl::Status RunBase(const CellResult& cell) {
    const std::optional<Cell> counterpart = AnnounceAndMatch(cell, "running the base in ");
    if (!counterpart) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(JobResult result, base_.RunCell(cell.suite, *counterpart));
    // If the base lacks its build outputs, its failures mean nothing. Its passes still count.
    const auto failed = [](const CaseResult& test) { return test.status == Status::kFailed; };
    if (!request_.lacking.empty() && std::ranges::any_of(result.cases, failed))
      return absl::OkStatus();
    jobs_[RunKind::kBaseline].push_back(std::move(result));
    return absl::OkStatus();
  }

  absl::Status Time(const CellResult& cell) {
    const std::optional<Cell> counterpart = AnnounceAndMatch(cell, "timing ");
    if (!counterpart) return absl::OkStatus();
    std::array<Side, 2> sides = {Side{&base_, {cell.suite, *counterpart}},
                                 Side{&head_, {cell.suite, cell.cell}}};
    ABSL_RETURN_IF_ERROR(TimeInTurn(sides, request_.tier.timing_rounds, head_.matrix().limits));
    if (sides[0].tests.empty() && !request_.lacking.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the base gave no timing in ", cell.suite, ", and lacks ", request_.lacking,
          ". Give the matrix file a `build` command that makes that in each checkout"));
    }
    for (const RunKind kind : {RunKind::kBaseTiming, RunKind::kHeadTiming}) {
      Side& side = sides[kind == RunKind::kHeadTiming];
      JobResult& job = jobs_[kind].emplace_back(std::move(side.job));
      for (auto& entry : side.tests) job.cases.push_back(std::move(entry.second));
    }
    return absl::OkStatus();
  }

  bool CanMatch(const CellResult& cell) const {
    const Suite& suite = **head_.matrix().FindSuite(cell.suite);
    return head_.machine().BestEvidence(suite, cell.cell) >= cell.evidence;
  }

  // The base's own form of the cell, if it has one and this machine can match the head's evidence.
  std::optional<Cell> AnnounceAndMatch(const CellResult& cell, std::string_view activity) {
    const std::string title = TitleOfCell(cell);
    progress_.Show(absl::StrCat(activity, title));
    progress_.Advance();
    if (!CanMatch(cell)) {
      progress_.Note("This machine cannot run the base in " + title);
      return std::nullopt;
    }
    return base_.Counterpart(cell.suite, cell.cell);
  }

  Run RunOf(RunKind kind, const Checkout& checkout) const {
    Run run = EmptyRun(checkout.matrix(), request_.tier, kind,
                       kind == RunKind::kHeadTiming ? request_.head.revision
                                                    : Revision{.commit = request_.base_commit});
    run.parent = request_.head.id;
    run.origin = request_.head.origin;
    // The gate pairs the runs by this time.
    run.created = started_;
    return run;
  }

  const ComparisonRequest& request_;
  Checkout& head_;
  Checkout& base_;
  Progress progress_;
  const double started_ = Now();
  std::map<RunKind, std::vector<JobResult>> jobs_;
};

}  // namespace

void ComparisonNeeds::Consider(const CellResult& cell, bool has_timing, const BaseResults& known) {
  const auto suite = known.evidence.find(cell.suite);
  const bool has_baseline = suite != known.evidence.end() && suite->second.contains(cell.cell) &&
                            suite->second.at(cell.cell) >= cell.evidence;
  // With no earlier run of a clean tree, only the base itself can show that a test went away.
  const bool may_have_lost_tests = !known.has_clean_run && cell.evidence != Evidence::kNone;
  if ((cell.status == Status::kFailed && !has_baseline) || may_have_lost_tests)
    baselines.push_back(cell);
  if (has_timing && cell.evidence == Evidence::kRan) timings.push_back(cell);
}

Run RefusalUntilCompared(const ComparisonRequest& request, Checkout& head, Checkout& base) {
  return Comparer(request, head, base)
      .Refusal("a runner began to compare the two sides, and did not finish",
               request.needs.baselines, request.needs.timings);
}

Compared CompareSides(const ComparisonRequest& request, Checkout& head, Checkout& base) {
  return Comparer(request, head, base).Compare();
}

}  // namespace gauntlet::matrix
