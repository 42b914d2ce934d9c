#include "matrix/diagnose/against.h"

#include <algorithm>

#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/diagnose/comparison.h"
#include "matrix/history/base_run.h"
#include "matrix/remote/relocation.h"
#include "matrix/result/result_file.h"
#include "matrix/result/timings.h"
#include "matrix/spec/matrix_file.h"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

bool HasTiming(const CaseResult& result) {
  return std::ranges::any_of(result.metrics,
                             [](const auto& metric) { return IsTiming(metric.first); });
}

void SayWhatWasCompared(const std::string& base_commit, const Compared& compared,
                        const Speaker& say) {
  std::map<RunKind, int64_t> cells;
  for (const auto& [run, jobs] : compared.companions) cells[run.kind] += std::ssize(jobs);
  say(absl::StrCat("The base ", ShortName(base_commit), " was run in ",
                   Count(cells[RunKind::kBaseline], "cell"), ", and timed against the head in ",
                   Count(cells[RunKind::kHeadTiming], "cell"), "; `gauntlet gate` compares them."));
  if (compared.untimed.empty()) return;
  say(absl::StrCat("Speed will not be judged in ", Count(std::ssize(compared.untimed), "cell"),
                   " that this machine cannot run, such as ", compared.untimed[0],
                   ". `gauntlet bundle --against` times both sides on another machine."));
}

}  // namespace

BaseResults FindBaseResults(Database& store, const Run& head, const BaseCommit& base,
                            int64_t head_row) {
  const std::optional<RunInfo> run =
      FindBaseRun(store, base, head.tier, head.origin.Change(), head_row);
  BaseResults known{.has_clean_run = run && run->revision.changes.empty()};
  // An ancestor's pass does not show that the base itself would pass.
  if (!known.has_clean_run || run->revision.commit != ResolveCommit(store, base.commit))
    return known;
  for (const PlannedCell& planned : head.plan) {
    const std::optional<CellResult> before =
        CellAt(store, FindCell(store, run->row, planned.suite, planned.cell).value_or(0));
    if (before && !before->incomplete)
      known.evidence[planned.suite][planned.cell] = before->evidence;
  }
  return known;
}

absl::Status CompareWithBase(Keeper& keeper, const Matrix& matrix, const StoredRun& head,
                             const BaseCommit& base, const Speaker& say) {
  Database& store = keeper.database();
  ABSL_ASSIGN_OR_RETURN(const Tier* tier, matrix.FindTier(head.header().tier));
  ComparisonRequest request{head.header(), *tier};
  ABSL_RETURN_IF_ERROR(store.Read([&] {
    request.base_commit = ResolveCommit(store, base.commit);
    const BaseResults known = FindBaseResults(store, head.header(), base, head.row());
    for (const CellResult& cell : CellsOfRun(store, head.row())) {
      bool has_timing = false;
      ForEachMetric(store, cell.row, [&](int64_t, const std::string& metric, const auto&) {
        has_timing |= IsTiming(metric);
      });
      request.needs.Consider(cell, has_timing && tier->timing_rounds > 0, known);
    }
    return absl::OkStatus();
  }));
  if (request.needs.empty()) return absl::OkStatus();

  Checkout own(matrix);
  Checkout other(matrix);
  const absl::Status moved =
      Repository(FolderOf(matrix)).Resolve(request.base_commit)
          ? other.MoveTo(request.base_commit)
          : absl::NotFoundError(request.base_commit + " is not a git commit");
  if (absl::IsNotFound(moved)) {
    say(absl::StrCat("The base cannot be run: ", moved.message()));
    return absl::OkStatus();
  }
  ABSL_RETURN_IF_ERROR(moved);
  Compared compared = CompareSides(request, own, other);
  if (compared.status.ok()) SayWhatWasCompared(request.base_commit, compared, say);
  for (auto& [run, jobs] : compared.companions)
    ABSL_RETURN_IF_ERROR(StoreFinishedRun(keeper, std::move(run), std::move(jobs)).status());
  // A refusal is stored, so that the gate does not pass what could not be compared.
  if (absl::IsFailedPrecondition(compared.status)) {
    ABSL_RETURN_IF_ERROR(StoredRun::Add(keeper, compared.refusal).status());
  }
  return compared.status;
}

absl::Status CompareWithBundledBase(const WorkOrder& order, const WorkDone& done,
                                    const Speaker& say) {
  const BundledBase& base = *order.base;
  ABSL_ASSIGN_OR_RETURN(const Matrix matrix,
                        ParseMatrix(done.run.matrix_text, done.run.matrix_path));
  ABSL_ASSIGN_OR_RETURN(const Tier* tier, matrix.FindTier(done.run.tier));
  ComparisonRequest request{done.run, *tier, base.commit, {}, base.lacking};
  for (const CellResult& cell : done.cells) {
    request.needs.Consider(
        cell, tier->timing_rounds > 0 && std::ranges::any_of(cell.cases, HasTiming), base.results);
  }
  if (request.needs.empty()) {
    say("The base was not run, as no cell here is to be timed or needs a result of it.");
    return absl::OkStatus();
  }

  ABSL_ASSIGN_OR_RETURN(Matrix base_matrix, ParseMatrix(base.matrix_text, matrix.path));
  Checkout own(matrix, matrix, order.launches, std::nullopt);
  if (!base.failure.empty()) {
    // Missing baselines need no refusal, as the gate notices them. Missing timings do.
    request.needs.baselines.clear();
    Checkout unbuilt(matrix, std::move(base_matrix), {}, std::nullopt);
    Run refusal = RefusalUntilCompared(request, own, unbuilt);
    if (refusal.plan.empty()) {
      say("The base was not run: " + base.failure);
      return absl::OkStatus();
    }
    refusal.refusal = base.failure;
    ABSL_RETURN_IF_ERROR(AppendToFile(done.file, HeaderLine(refusal)));
    return absl::FailedPreconditionError("the base cannot be timed: " + base.failure);
  }
  ABSL_RETURN_IF_ERROR(Relocate(base.tree));
  std::vector<Isolation::Mirror> mirrors = {{base.tree.origin, base.tree.files}};
  if (order.tree.origin == base.tree.origin) mirrors.push_back({order.tree.files, base.tree.files});
  ABSL_ASSIGN_OR_RETURN(Isolation isolation, Isolation::Make(mirrors));
  Checkout other(matrix, std::move(base_matrix), base.launches, std::move(isolation));
  // Whoever runs the gate may never see this command's exit code.
  const Run unfinished = RefusalUntilCompared(request, own, other);
  if (unfinished.plan.empty()) {
    say("The base was not run, as it has none of these cells.");
    return absl::OkStatus();
  }
  ABSL_RETURN_IF_ERROR(AppendToFile(done.file, HeaderLine(unfinished)));
  const Compared compared = CompareSides(request, own, other);

  // In one piece, so that no side is there without the other.
  std::string lines;
  for (const auto& [run, jobs] : compared.companions) {
    lines += HeaderLine(run);
    for (const JobResult& job : jobs) lines += JobLine(job);
  }
  if (!compared.status.ok()) lines += HeaderLine(compared.refusal);
  ABSL_RETURN_IF_ERROR(AppendToFile(done.file, lines));
  if (compared.status.ok()) SayWhatWasCompared(base.commit, compared, say);
  return compared.status;
}

}  // namespace gauntlet::matrix
