#include "dashboards/digest/digest.h"

#include "absl/strings/str_cat.h"
#include "matrix/base/clock.h"
#include "matrix/base/text.h"

namespace gauntlet::dashboards {
namespace {

using matrix::Evidence;
using matrix::Status;

constexpr size_t kMostTiers = 12;
constexpr size_t kMostBenchmarks = 100'000;
constexpr int kRecentResults = 3;

void SortTests(TierDigest& tier) {
  const int last = tier.timeline.last();
  for (const matrix::TestHistory& test : tier.notable) {
    const std::optional<int> before = test.track->Before(last);
    if (test.first_bad == last) {
      tier.broke.push_back(&test);
    } else if (test.statuses[last] == Status::kFailed) {
      tier.still_failing.push_back(&test);
    } else if (test.statuses[last] == Status::kPassed && before &&
               test.statuses[*before] == Status::kFailed) {
      tier.fixed.push_back(&test);
    }
  }
}

// Empty if nothing was lost.
std::string LossOf(const matrix::Timeline& timeline, const matrix::Track& track) {
  const matrix::Point& now = track.points.back();
  const std::optional<int> earlier = track.Before(timeline.last());
  if (!earlier) return "";
  const matrix::Point& before = track.points[*earlier];
  if (now.row == 0) {
    // A plan may leave a cell out on purpose. Ingested reports have no plan, so a cell that they
    // lack counts as lost.
    const bool expected =
        timeline.runs.back().kind == matrix::RunKind::kIngested && *earlier == timeline.last() - 1;
    return expected ? "no report has arrived" : "";
  }
  if (now.status == Status::kMissing && !track.latest.incomplete)
    return matrix::Count(track.latest.counts[Status::kMissing], "test") + " never ran";
  if (now.status == Status::kMissing)
    return track.latest.note.empty() ? "no result has arrived" : track.latest.note;
  if (now.status == Status::kFailed) return "";
  if (now.status == Status::kSkipped)
    return before.status == Status::kSkipped ? "" : "every test skipped";
  if (now.Strength() < before.Strength())
    return absl::StrCat("evidence fell from ", before.EvidenceInWords(), " to ",
                        now.EvidenceInWords());
  if (now.tests < before.tests && before.status != Status::kFailed)
    return matrix::Count(before.tests - now.tests, "test") + " fewer than before";
  return "";
}

void AddBenchmarks(matrix::Database& store, const matrix::Track& track, TierDigest& tier) {
  if (tier.benchmarks.size() >= kMostBenchmarks) return;
  for (const matrix::Series& series : SeriesOf(store, tier.timeline, track)) {
    tier.benchmarks.push_back({&track, series.test, series.metric, series.device,
                               series.values.back().run, series.values.back().median});
    if (const matrix::ChangePoint* change = series.Regression()) {
      tier.benchmarks.back().regression = {
          series.values[change->index].run, change->before, change->after,
          change->index + kRecentResults >= std::ssize(series.values) &&
              series.values.back().run == tier.timeline.last()};
    }
  }
}

void FindRunners(matrix::Database& store, Digest& digest) {
  struct Sighting {
    auto operator<=>(const Sighting&) const = default;

    double position = 0;
    int64_t cell = 0;
  };
  std::map<std::string, Sighting> latest;  // by GPU
  for (const TierDigest& tier : digest.tiers) {
    if (tier.timeline.name == matrix::kAdHocTimeline) continue;
    for (const auto& [identity, track] : tier.timeline.tracks) {
      const std::string gpu(matrix::ValueOf(track.latest.cell, matrix::kGpuAxis));
      for (int run = 0; !gpu.empty() && run <= tier.timeline.last(); ++run) {
        if (track.points[run].evidence != Evidence::kRan) continue;
        latest[gpu] = std::max(latest[gpu],
                               Sighting{tier.timeline.runs[run].position, track.points[run].row});
      }
    }
  }
  for (const auto& [gpu, where] : latest) {
    const matrix::CellResult cell = CellAt(store, where.cell).value_or(matrix::CellResult());
    digest.runners[gpu] = {cell.finished, cell.device, cell.driver,
                           digest.now - cell.finished > kQuietSeconds};
  }
}

}  // namespace

void MakeDigest(matrix::Database& store, const std::string& ref, double now, Digest& digest) {
  digest.now = now;
  digest.line = LineOf(store, ref);
  const std::vector<matrix::RunInfo> runs = RunsOfLine(store, digest.line);
  for (const std::string& name : TimelineNames(runs)) {
    if (digest.tiers.size() == kMostTiers) break;
    TierDigest& tier = digest.tiers.emplace_back();
    tier.timeline = LoadTimeline(store, runs, name);
    tier.notable = NotableTests(store, tier.timeline, kMostNotableTests);
    SortTests(tier);
    for (const auto& [identity, track] : tier.timeline.tracks) {
      if (std::string what = LossOf(tier.timeline, track); !what.empty())
        tier.losses.push_back({&track, std::move(what)});
      AddBenchmarks(store, track, tier);
    }
  }
  FindRunners(store, digest);
}

}  // namespace gauntlet::dashboards
