#include "dashboards/pages/parts.h"

namespace gauntlet::dashboards {

Json PerformanceDocument(matrix::Database& store, const TierDigest& tier,
                         std::set<std::string>& details) {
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

}  // namespace gauntlet::dashboards
