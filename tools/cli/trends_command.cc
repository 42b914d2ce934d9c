#include <algorithm>
#include <iostream>

#include "absl/strings/str_format.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/history/metrics.h"
#include "matrix/history/timeline.h"
#include "matrix/result/json.h"
#include "matrix/store/store.h"
#include "tools/cli/command.h"

namespace gauntlet::cli {
namespace {

using matrix::Json;

constexpr size_t kMostTests = 2000;
constexpr size_t kMostShown = 20;

Json Entry(const matrix::Track& track, const std::string& test, const std::string& summary) {
  return {{"suite", track.latest.suite},
          {"cell", matrix::ToJson(track.latest.cell)},
          {"test", test},
          {"summary", summary}};
}

Json Trends(matrix::Database& store, const matrix::Timeline& timeline) {
  Json json = {{"tier", timeline.name},
               {"runs", timeline.runs.size()},
               {"failures", Json::array()},
               {"flakes", Json::array()},
               {"regressions", Json::array()}};
  const auto revision = [&](int run) { return timeline.runs[run].revision; };
  std::vector<matrix::TestHistory> tests = TroubledTests(store, timeline, kMostTests);
  std::ranges::stable_sort(tests, std::greater(),
                           [](const matrix::TestHistory& test) { return test.flake_rate.low; });
  for (const matrix::TestHistory& test : tests) {
    if (test.first_bad) {
      const std::string before = test.last_good
                                     ? "last good " + ShortName(revision(*test.last_good))
                                     : "never seen to pass";
      Json& entry = json["failures"].emplace_back(
          Entry(*test.track, test.id,
                absl::StrCat("first bad ", ShortName(revision(*test.first_bad)), ", ", before, ": ",
                             test.headline)));
      entry["first_bad"] = revision(*test.first_bad).commit;
      if (test.last_good) entry["last_good"] = revision(*test.last_good).commit;
    }
    if (test.flakes == 0) continue;
    json["flakes"]
        .emplace_back(Entry(
            *test.track, test.id,
            absl::StrFormat("%d of %d runs; the rate is %.0f%% to %.0f%% with 95%% confidence",
                            test.flakes, test.trials, 100 * test.flake_rate.low,
                            100 * test.flake_rate.high)))
        .update({{"flakes", test.flakes},
                 {"runs", test.trials},
                 {"low", test.flake_rate.low},
                 {"high", test.flake_rate.high}});
  }
  for (const auto& [identity, track] : timeline.tracks) {
    for (const matrix::Series& series : SeriesOf(store, timeline, track)) {
      const matrix::ChangePoint* change = series.Regression();
      if (change == nullptr) continue;
      const matrix::Revision first_bad = revision(series.values[change->index].run);
      json["regressions"]
          .emplace_back(Entry(
              track, TestIdAt(store, series.test),
              absl::StrCat(matrix::DescribeChange(series.metric, change->before, change->after),
                           " since ", ShortName(first_bad))))
          .update({{"metric", series.metric},
                   {"device", series.device},
                   {"before", change->before},
                   {"after", change->after},
                   {"first_bad", first_bad.commit},
                   {"last_good", revision(series.values[change->index - 1].run).commit}});
    }
  }
  return json;
}

void PrintSection(std::string_view title, const Json& entries) {
  std::cout << "\n"
            << title << ": " << (entries.empty() ? "none" : absl::StrCat(entries.size())) << "\n";
  for (size_t i = 0; i < std::min(entries.size(), kMostShown); ++i) {
    const Json& entry = entries[i];
    std::cout << matrix::Printable(
        absl::StrCat("  ", entry.value("suite", ""), " ", entry.value("test", ""), " [",
                     matrix::CellText(entry["cell"]), "]\n    ", entry.value("summary", ""), "\n"));
  }
  if (entries.size() > kMostShown)
    std::cout << "  and " << entries.size() - kMostShown << " more: see --json\n";
}

class TrendsCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{"--tier", &tier_, "The tier; by default nightly, or else the one that ran last", "T"},
            StoreFlag(&store_),
            JsonFlag(&json_)};
  }

  absl::StatusOr<Verdict> Run() override {
    ABSL_ASSIGN_OR_RETURN(const auto store, matrix::OpenStoreForReading(store_));
    Json trends;
    ABSL_RETURN_IF_ERROR(store->Read([&] {
      const std::vector<std::string> names = TimelineNames(AllRuns(*store));
      if (names.empty()) return matrix::Invalid(store_, " has no runs");
      const std::optional<int> index = tier_.empty() ? 0 : matrix::FindName(tier_, names);
      if (!index) return matrix::Invalid(store_, ": ", matrix::Unknown("tier", tier_, names));
      trends = Trends(*store, LoadTimeline(*store, names[*index]));
      return absl::OkStatus();
    }));
    if (json_) {
      std::cout << matrix::Dump(trends) << "\n";
      return Verdict::kGreen;
    }
    std::cout << "The last " << matrix::Count(trends["runs"], "run") << " of the tier "
              << matrix::Printable(trends.value("tier", "")) << "\n";
    PrintSection("Failing", trends["failures"]);
    PrintSection("Regressed", trends["regressions"]);
    PrintSection("Flaky", trends["flakes"]);
    return Verdict::kGreen;
  }

 private:
  std::string tier_;
  std::string store_;
  bool json_ = false;
};

const Registration<TrendsCommand> kRegistration(
    {.name = "trends",
     .group = "Verdicts",
     .summary = "First bad commits, change points and flake rates of a tier's history",
     .example = "gauntlet trends --tier nightly"});

}  // namespace
}  // namespace gauntlet::cli
