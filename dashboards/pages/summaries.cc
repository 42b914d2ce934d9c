#include <algorithm>

#include "absl/strings/str_replace.h"
#include "dashboards/pages/documents.h"
#include "dashboards/pages/parts.h"
#include "matrix/history/metrics.h"
#include "matrix/history/signature.h"

namespace gauntlet::dashboards {
namespace {

using matrix::TestHistory;
using matrix::Track;

constexpr size_t kMostCauses = 50;
constexpr size_t kMostItemsPerCause = 25;
constexpr size_t kMostHistoryRows = 300;
constexpr size_t kMostEarlierCells = 500;
constexpr int kMostPagesPerCell = 25;

// Things of one kind that happened, grouped by what they have in common.
class Causes {
 public:
  Causes(const TierDigest& tier, Links& links) : tier_(tier), links_(links) {}

  void Add(const std::string& key, const std::string& title, const Track& track, Json item) {
    Group& group = groups_[key];
    if (group.cells.empty()) group.title = title;
    group.cells.push_back(track.latest.cell);
    if (group.items.size() >= kMostItemsPerCause) return;
    links_.insert(track.latest.row);
    item.update(
        {{"suite", track.latest.suite},
         {"cell", matrix::ToJson(track.latest.cell)},
         {"row", track.latest.row},
         {"repeat", tier_.timeline.header.RepeatCommand(track.latest.suite, track.latest.cell)}});
    group.items.push_back(std::move(item));
  }

  Json ToJson() const {
    std::vector<const Group*> groups;
    size_t total = 0;
    for (const auto& entry : groups_) total += groups.emplace_back(&entry.second)->cells.size();
    std::ranges::stable_sort(groups, std::greater(),
                             [](const Group* group) { return group->cells.size(); });
    Json causes = Json::array();
    for (const Group* group : std::span(groups).first(std::min(groups.size(), kMostCauses))) {
      causes.push_back({{"title", group->title},
                        {"count", group->cells.size()},
                        {"common", matrix::ToJson(matrix::CommonSettings(group->cells))},
                        {"items", group->items}});
    }
    return {{"count", total},
            {"more_causes", groups.size() - causes.size()},
            {"causes", std::move(causes)}};
  }

 private:
  struct Group {
    std::string title;
    std::vector<matrix::Cell> cells;
    Json items = Json::array();
  };

  const TierDigest& tier_;
  Links& links_;
  std::map<std::string, Group> groups_;
};

Json RunOrNull(std::optional<int> run) { return run ? Json(*run) : Json(); }

Json TestCauses(const TierDigest& tier, const std::vector<const TestHistory*>& tests,
                Links& links) {
  Causes causes(tier, links);
  for (const TestHistory* test : tests) {
    causes.Add(matrix::CauseKey(test->headline, tier.timeline.header.axes), test->headline,
               *test->track,
               {{"test", test->test},
                {"id", test->id},
                {"first_bad", RunOrNull(test->first_bad)},
                {"last_good", RunOrNull(test->last_good)}});
  }
  return causes.ToJson();
}

Json Overview(matrix::Database& store, const TierDigest& tier, Links& links) {
  Causes slowed(tier, links);
  for (const Benchmark& benchmark : tier.benchmarks) {
    if (!benchmark.regression || !benchmark.regression->recent) continue;
    const Benchmark::Regression& change = *benchmark.regression;
    const std::string title =
        absl::StrCat(benchmark.metric, " got worse at ",
                     ShortName(tier.timeline.runs[change.first_bad].revision));
    slowed.Add(title, title, *benchmark.track,
               {{"test", benchmark.test},
                {"id", TestIdAt(store, benchmark.test)},
                {"identity", benchmark.track->latest.identity},
                {"metric", benchmark.metric},
                {"device", benchmark.device},
                {"before", change.before},
                {"after", change.after}});
  }
  Causes lost(tier, links);
  for (const Loss& loss : tier.losses) lost.Add(loss.what, loss.what, *loss.track, Json::object());
  matrix::Counts cells;
  matrix::Counts cases;
  std::map<std::string, int> evidence;
  for (const auto& [identity, track] : tier.timeline.tracks) {
    if (track.points.back().row == 0) continue;
    ++cells[track.latest.status];
    cases += track.latest.counts;
    if (track.latest.status == matrix::Status::kPassed)
      ++evidence[std::string(NameOf(track.latest.evidence))];
  }
  return {{"broke", TestCauses(tier, tier.broke, links)},
          {"still_failing", TestCauses(tier, tier.still_failing, links)},
          {"fixed", TestCauses(tier, tier.fixed, links)},
          {"slowed", slowed.ToJson()},
          {"lost", lost.ToJson()},
          {"cells", ToJson(cells)},
          {"cases", ToJson(cases)},
          {"passed_by_evidence", evidence},
          {"capped", tier.broke.size() + tier.still_failing.size() >= kMostTroubledTests}};
}

// For each suite and GPU, the most alarming status among its cells in each run.
Json SuiteRows(const matrix::Timeline& timeline) {
  std::map<std::pair<std::string, std::string>, std::vector<const matrix::Point*>> worst;
  for (const auto& [identity, track] : timeline.tracks) {
    auto& row = worst[{track.latest.suite,
                       std::string(matrix::ValueOf(track.latest.cell, matrix::kGpuAxis))}];
    row.resize(timeline.runs.size());
    const auto alarm = [](const matrix::Point& point) {
      return std::pair(point.status, -static_cast<int>(point.evidence));
    };
    for (size_t run = 0; run < row.size(); ++run) {
      const matrix::Point& point = track.points[run];
      if (point.row != 0 && (row[run] == nullptr || alarm(point) > alarm(*row[run])))
        row[run] = &point;
    }
  }
  Json rows = Json::array();
  for (const auto& [key, points] : worst) {
    if (rows.size() == kMostHistoryRows) break;
    Json marks = Json::array();
    for (const matrix::Point* point : points) {
      marks.push_back(point == nullptr ? Json()
                                       : Json::array({NameOf(point->status),
                                                      NameOf(point->evidence), point->row}));
    }
    rows.push_back({{"suite", key.first}, {"gpu", key.second}, {"marks", std::move(marks)}});
  }
  return rows;
}

Json TestRow(const TestHistory& test, Links& earlier) {
  Json marks = Json::array();
  for (size_t run = test.statuses.size(); run-- > 0;) {
    const matrix::Point& point = test.track->points[run];
    const std::optional<matrix::Status> status = test.statuses[run];
    marks.insert(
        marks.begin(),
        status ? Json::array({NameOf(*status), NameOf(point.evidence), point.row}) : Json());
    if (status > matrix::Status::kPassed && earlier.size() < kMostEarlierCells)
      earlier.insert(point.row);
  }
  return {{"suite", test.track->latest.suite},
          {"cell", matrix::ToJson(test.track->latest.cell)},
          {"test", test.test},
          {"id", test.id},
          {"headline", test.headline},
          {"marks", std::move(marks)},
          {"first_bad", RunOrNull(test.first_bad)},
          {"last_good", RunOrNull(test.last_good)},
          {"flakes", test.flakes},
          {"trials", test.trials},
          {"flake_low", test.flake_rate.low},
          {"flake_high", test.flake_rate.high}};
}

Json History(const TierDigest& tier, Links& links) {
  Links earlier;
  Json json = {{"suites", SuiteRows(tier.timeline)},
               {"tests", Json::array()},
               {"flakiest", Json::array()},
               {"waivers", Json::array()},
               {"troubled", tier.troubled.size()}};
  std::vector<const TestHistory*> flaky;
  for (const TestHistory& test : tier.troubled) {
    if (json["tests"].size() < kMostHistoryRows) json["tests"].push_back(TestRow(test, earlier));
    if (test.flakes > 0) flaky.push_back(&test);
  }
  std::ranges::stable_sort(flaky, std::greater(),
                           [](const TestHistory* test) { return test->flake_rate.low; });
  for (size_t i = 0; i < std::min<size_t>(flaky.size(), 20); ++i)
    json["flakiest"].push_back(TestRow(*flaky[i], earlier));
  for (const matrix::Expectation& waiver : tier.timeline.matrix.waivers) {
    json["waivers"].push_back({{"test", waiver.test},
                               {"when", waiver.when_text},
                               {"reason", waiver.reason},
                               {"owner", waiver.owner},
                               {"expires", waiver.expires}});
  }
  links.merge(earlier);
  return json;
}

Json Performance(matrix::Database& store, const TierDigest& tier, std::set<std::string>& details) {
  Json json = {{"cells", Json::object()}, {"tests", Json::object()}, {"series", Json::array()}};
  for (const Benchmark& benchmark : tier.benchmarks) {
    const matrix::CellResult& cell = benchmark.track->latest;
    if (Json& entry = json["cells"][absl::StrCat(cell.identity)]; entry.is_null()) {
      entry = {{"suite", cell.suite}, {"cell", matrix::ToJson(cell.cell)}, {"row", cell.row}};
    }
    if (Json& name = json["tests"][absl::StrCat(benchmark.test)]; name.is_null())
      name = TestIdAt(store, benchmark.test);
    Json series = {cell.identity, benchmark.test, benchmark.metric, benchmark.device,
                   Rounded(benchmark.value)};
    if (const auto& change = benchmark.regression)
      series.push_back({change->first_bad, Rounded(change->before), Rounded(change->after)});
    json["series"].push_back(std::move(series));
    details.insert(absl::StrCat("series-", TierKey(tier.timeline.name), "-", cell.identity, "-",
                                benchmark.test / kTestsPerSeriesDocument));
  }
  for (const matrix::RunInfo& run : tier.timeline.runs) {
    if (!tier.benchmarks.empty()) details.insert(absl::StrCat("metrics-", run.row));
  }
  return json;
}

Json Index(const Digest& digest) {
  Json json = {{"version", 1},
               {"generated", digest.now},
               {"cases_per_page", kCasesPerPage},
               {"tests_per_series", kTestsPerSeriesDocument},
               {"tiers", Json::array()},
               {"runners", Json::array()}};
  for (const TierDigest& tier : digest.tiers) {
    Json runs = Json::array();
    for (const matrix::RunInfo& run : tier.timeline.runs) runs.push_back(RunJson(run));
    json["tiers"].push_back({{"name", tier.timeline.name},
                             {"key", TierKey(tier.timeline.name)},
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

std::string HtmlRow(std::initializer_list<std::string_view> texts) {
  std::string row = "<tr>";
  for (const std::string_view text : texts) {
    absl::StrAppend(
        &row, "<td>",
        absl::StrReplaceAll(
            matrix::FirstLine(text, 400),
            {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}}),
        "</td>");
  }
  return row + "</tr>\n";
}

std::string PlainHtml(const Digest& digest) {
  if (digest.tiers.empty()) return "<p>No results yet.</p>";
  const TierDigest& tier = digest.tiers.front();
  std::string html = "<table>\n" + HtmlRow({"Tier " + tier.timeline.name,
                                            ShortName(tier.timeline.runs.back().revision)});
  int rows = 0;
  for (const auto* tests : {&tier.broke, &tier.still_failing}) {
    for (const TestHistory* test : *tests) {
      if (++rows <= 100)
        html += HtmlRow(
            {test->id, matrix::CellText(test->track->latest.cell), "failed", test->headline});
    }
  }
  for (const auto& [identity, track] : tier.timeline.tracks) {
    const matrix::CellResult& cell = track.latest;
    if (track.points.back().row != 0 && ++rows <= 600)
      html += HtmlRow(
          {cell.suite, matrix::CellText(cell.cell), NameOf(cell.status), NameOf(cell.evidence)});
  }
  return html + "</table>";
}

}  // namespace

Summaries Summarize(matrix::Database& store, const Digest& digest) {
  Summaries summaries{.plain_html = PlainHtml(digest)};
  Links links;
  summaries.documents["index"] = matrix::Dump(Index(digest));
  summaries.documents["grid"] = matrix::Dump(GridDocument(store, digest, links));
  for (const TierDigest& tier : digest.tiers) {
    const std::string key = TierKey(tier.timeline.name);
    summaries.documents["overview-" + key] = matrix::Dump(Overview(store, tier, links));
    summaries.documents["history-" + key] = matrix::Dump(History(tier, links));
    summaries.documents["performance-" + key] =
        matrix::Dump(Performance(store, tier, summaries.links));
    summaries.documents["coverage-" + key] = matrix::Dump(CoverageDocument(tier));
    for (const auto& [identity, track] : tier.timeline.tracks) {
      if (track.points.back().row != 0) links.insert(track.latest.row);
    }
  }
  for (const int64_t row : links) {
    const int64_t cases = CellAt(store, row).value_or(matrix::CellResult()).counts.Total();
    for (int page = 0; page == 0 || (page < kMostPagesPerCell && page * kCasesPerPage < cases);
         ++page) {
      summaries.links.insert(absl::StrCat("cell-", row, "-", page));
    }
  }
  return summaries;
}

}  // namespace gauntlet::dashboards
