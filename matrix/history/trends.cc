#include "matrix/history/trends.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "matrix/history/metrics.h"

namespace gauntlet::matrix {
namespace {

constexpr size_t kMostTests = 2000;

Trend TrendOf(const Track& track, int64_t test, std::string id, std::string summary) {
  return {track.latest.suite, track.latest.cell, std::move(id), std::move(summary), test};
}

FailureTrend FailureOf(const Timeline& timeline, const TestHistory& test) {
  const Revision& first_bad = timeline.runs[*test.first_bad].revision;
  const Revision* last_good = test.last_good ? &timeline.runs[*test.last_good].revision : nullptr;
  const std::string summary = absl::StrCat(
      "first bad ", ShortName(first_bad), ", ",
      last_good != nullptr ? "last good " + ShortName(*last_good) : "never seen to pass", ": ",
      test.headline);
  return {TrendOf(*test.track, test.test, test.id, summary), first_bad.commit,
          last_good != nullptr ? std::optional(last_good->commit) : std::nullopt, test.headline};
}

FlakeTrend FlakeOf(const TestHistory& test) {
  const std::string summary = absl::StrFormat(
      "%d of %d runs; the rate is %.0f%% to %.0f%% with 95%% confidence", test.flakes, test.trials,
      100 * test.flake_rate.low, 100 * test.flake_rate.high);
  return {TrendOf(*test.track, test.test, test.id, summary), test.flakes, test.trials,
          test.flake_rate};
}

}  // namespace

int CountDirtyRuns(std::span<const RunInfo> line, const std::string& tier) {
  int clean = 0;
  int dirty = 0;
  for (const RunInfo& run : line) {
    if (clean < kTimelineRuns && run.SpeaksForCommit() && run.tier == tier)
      ++(run.revision.changes.empty() ? clean : dirty);
  }
  return dirty;
}

Trends FindTrends(Database& store, const Timeline& timeline) {
  Trends trends{.tier = timeline.name, .runs = static_cast<int>(timeline.runs.size())};
  std::vector<TestHistory> tests = NotableTests(store, timeline, kMostTests);
  std::ranges::stable_sort(tests, std::greater(),
                           [](const TestHistory& test) { return test.flake_rate.low; });
  for (const TestHistory& test : tests) {
    if (test.first_bad) trends.failures.push_back(FailureOf(timeline, test));
    if (test.flakes > 0) trends.flakes.push_back(FlakeOf(test));
  }
  for (const auto& [identity, track] : timeline.tracks) {
    for (const Series& series : SeriesOf(store, timeline, track)) {
      const ChangePoint* change = series.Regression();
      if (change == nullptr) continue;
      const Revision& first_bad = timeline.runs[series.values[change->index].run].revision;
      const Revision& last_good = timeline.runs[series.values[change->index - 1].run].revision;
      const std::string summary =
          absl::StrCat(DescribeChange(series.metric, change->before, change->after), " since ",
                       ShortName(first_bad));
      trends.regressions.push_back(
          {TrendOf(track, series.test, TestIdAt(store, series.test), summary), series.metric,
           series.device, *change, first_bad.commit, last_good.commit});
    }
  }
  return trends;
}

}  // namespace gauntlet::matrix
