#include "dashboards/pages/documents.h"
#include "dashboards/pages/parts.h"
#include "matrix/history/trends.h"

namespace gauntlet::dashboards {
namespace {

constexpr int kMostPagesPerCell = 25;
constexpr size_t kMostTestsInReport = 100;
// In hex, a longer name would not do for a file.
constexpr size_t kLongestName = 240;

Json Index(matrix::Database& store, const Digest& digest) {
  const std::vector<matrix::RunInfo> line = RunsOfLine(store, digest.line);
  Json json = {{"version", 1},
               {"generated", digest.now},
               {"ref", digest.line.ref},
               {"is_main", digest.line.is_main},
               {"cases_per_page", kCasesPerPage},
               {"tests_per_series", kTestsPerSeriesDocument},
               {"tiers", Json::array()},
               {"runners", Json::array()}};
  for (const TierDigest& tier : digest.tiers) {
    Json runs = Json::array();
    for (const matrix::RunInfo& run : tier.timeline.runs) runs.push_back(RunJson(run));
    json["tiers"].push_back({{"name", tier.timeline.name},
                             {"key", TierKey(tier.timeline.name)},
                             {"dirty_runs", CountDirtyRuns(line, tier.timeline.name)},
                             {"runs", std::move(runs)}});
  }
  for (const auto& [gpu, runner] : digest.runners) {
    json["runners"].push_back({{"gpu", gpu},
                               {"last_ran", runner.last_ran},
                               {"device", runner.device},
                               {"driver", runner.driver},
                               {"quiet", runner.quiet}});
  }
  return json;
}

}  // namespace

Summaries Summarize(matrix::Database& store, const Digest& digest) {
  Summaries summaries{.plain_html = PlainHtml(digest)};
  Links links;
  summaries.documents["index"] = matrix::Dump(Index(store, digest));
  summaries.documents["grid"] = matrix::Dump(GridDocument(store, digest, links));
  summaries.documents["changes"] = matrix::Dump(ChangesDocument(store, links, summaries.links));
  summaries.documents["runners"] = matrix::Dump(RunnersDocument(store, digest));
  for (const TierDigest& tier : digest.tiers) {
    const std::string key = TierKey(tier.timeline.name);
    summaries.documents["overview-" + key] = matrix::Dump(OverviewDocument(store, tier, links));
    summaries.documents["history-" + key] = matrix::Dump(HistoryDocument(tier, links));
    summaries.documents["performance-" + key] =
        matrix::Dump(PerformanceDocument(store, tier, summaries.links));
    summaries.documents["coverage-" + key] = matrix::Dump(CoverageDocument(tier));
    summaries.documents["slowest-" + key] =
        matrix::Dump(SlowestDocument(store, tier, links, summaries.links));
    for (const matrix::RunInfo& run : tier.timeline.runs)
      summaries.links.insert(DocumentName("commit", run.revision.commit));
    for (const matrix::TestHistory& test :
         std::span(tier.notable).first(std::min(tier.notable.size(), kMostTestsInReport)))
      summaries.links.insert(absl::StrCat("test-", test.test));
    for (const auto& [identity, track] : tier.timeline.tracks) {
      if (track.points.back().row != 0) links.insert(track.latest.row);
    }
  }
  std::erase_if(summaries.links,
                [](const std::string& name) { return name.size() > kLongestName; });
  for (const int64_t row : links) {
    for (std::string& file : ArtifactsOfCell(store, row))
      summaries.artifacts.insert(std::move(file));
    const int64_t cases = CellAt(store, row).value_or(matrix::CellResult()).counts.Total();
    for (int page = 0; page == 0 || (page < kMostPagesPerCell && page * kCasesPerPage < cases);
         ++page) {
      summaries.links.insert(absl::StrCat("cell-", row, "-", page));
    }
  }
  return summaries;
}

}  // namespace gauntlet::dashboards
