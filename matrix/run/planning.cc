#include "matrix/run/planning.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "matrix/base/status.h"
#include "matrix/history/excerpt.h"
#include "matrix/store/reader.h"
#include "matrix/store/records.h"
#include "matrix/store/run_writer.h"

namespace gauntlet::matrix {

namespace {

// They go into the run's header, which must stay small.
constexpr size_t kMostDurations = 2000;

TestDurations DurationsIn(Database& store, std::span<const int64_t> cells) {
  std::map<std::string, double> means;
  for (const int64_t cell : cells) {
    ForEachCase(store, cell, Cases::kAll, [&](const CaseResult& result) {
      if (result.name != kProcessCase && result.status != Status::kMissing)
        means[result.UnitId()] += result.seconds / static_cast<double>(cells.size());
    });
  }
  struct Timed {
    double seconds;
    std::string id;
  };
  std::vector<Timed> tests;
  // Every test gets some duration, even if its report rounds that to zero.
  for (const auto& [id, seconds] : means)
    tests.push_back({std::ceil(seconds * 1e3 + 0.5) / 1e3, id});
  std::ranges::stable_sort(tests, std::greater(), &Timed::seconds);
  TestDurations durations;
  const size_t listed = std::min(tests.size(), kMostDurations);
  for (const Timed& test : std::span(tests).first(listed))
    durations.seconds[TestDurations::KeyOf(test.id)] = test.seconds;
  // The typical one of those that are left, or else of all, stands for a new test.
  if (!tests.empty())
    durations.others =
        tests[listed < tests.size() ? (listed + tests.size()) / 2 : listed / 2].seconds;
  return durations;
}

}  // namespace

bool IsOfOrigin(const RunInfo& run, const Origin& origin) {
  return run.change == origin.Change() &&
         (!run.change.empty() || run.ref == origin.ref || run.ref.empty());
}

int GenerationOf(Database& store, Joining joining, const Run& run) {
  for (const RunInfo& latest : RunsOfCommit(store, run.revision.commit)) {
    if (latest.kind != run.kind || latest.tier != run.tier ||
        !latest.CountsFor(run.origin.Change()))
      continue;
    const bool joins = joining == Joining::kMayJoin && IsOfOrigin(latest, run.origin) &&
                       latest.revision.changes == run.revision.changes &&
                       PlanDigest(RecordOfRun(store, latest.row)) == PlanDigest(run);
    return latest.generation + (joins ? 0 : 1);
  }
  return 0;
}

absl::Status AddTestDurations(Database& store, Joining joining, Run& run) {
  std::set<std::string> suites;
  for (const PlannedCell& planned : run.plan) {
    if (planned.shards > 1) suites.insert(planned.suite);
  }
  if (suites.empty()) return absl::OkStatus();
  return store.Read([&] {
    const std::optional<RunInfo> earlier =
        LatestRun(store, run.revision.commit, {.tier = run.tier, .change = run.origin.Change()});
    if (earlier && joining == Joining::kMayJoin) {
      run.durations = LoadHeader(store, earlier->row).durations;
      return absl::OkStatus();
    }
    const std::vector<CellResult> latest = LatestOfEachCell(store);
    for (const std::string& suite : suites) {
      const std::vector<int64_t> sample = SampleOfSuite(latest, suite);
      if (!sample.empty()) run.durations[suite] = DurationsIn(store, sample);
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<std::string> KeepBaseCells(Database& store, const Matrix& matrix,
                                          const BaseCommit& base, const std::string& change,
                                          RunRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const Tier* tier, matrix.FindTier(request.tier));
  std::string line;
  ABSL_RETURN_IF_ERROR(store.Read([&] {
    const std::string commit = ResolveCommit(store, base.commit);
    const std::optional<RunInfo> run = FindBaseRun(store, base, tier->name, change);
    if (!run && base.commit.hash.empty())
      return Invalid("--against ", base.commit.name,
                     ": neither a git commit nor a label with results");
    if (!run) {
      line = absl::StrCat("Neither ", ShortName(commit), " nor an ancestor has a run of the tier ",
                          tier->name, ", so the plan is new.\n");
      return absl::OkStatus();
    }
    for (CellResult& cell : CellsOfRun(store, run->row))
      request.plan.kept[cell.suite].push_back(std::move(cell.cell));
    line = absl::StrCat(
        "Keeping the cells of ", ShortName(run->revision),
        run->revision.commit == commit ? "" : ", the base's nearest ancestor with results", ".\n");
    return absl::OkStatus();
  }));
  return base.note.empty() ? line : absl::StrCat(base.note, "\n", line);
}

absl::StatusOr<Selection> SelectCells(Database& store, const Matrix& matrix, RunRequest request) {
  ABSL_ASSIGN_OR_RETURN(const Tier* tier, matrix.FindTier(request.tier));
  std::vector<PastCell> past;
  ABSL_RETURN_IF_ERROR(store.Read([&] {
    for (CellResult& cell : LatestOfEachCell(store)) {
      past.push_back({.suite = std::move(cell.suite),
                      .cell = std::move(cell.cell),
                      .seconds = cell.seconds,
                      .finished = cell.finished,
                      .failed = cell.status == Status::kFailed || cell.status == Status::kFlaky,
                      .ran = cell.evidence == Evidence::kRan});
    }
    // The latest run's number keeps growing even when old runs are pruned, as a count would not.
    if (tier->rotate && request.plan.rotation == 0)
      request.plan.rotation = LastRunOfTier(store, tier->name);
    return absl::OkStatus();
  }));
  return SelectCells(matrix, request, past);
}

}  // namespace gauntlet::matrix
