#include "tools/cli/json_output.h"

#include "matrix/result/json.h"
#include "nlohmann/json.hpp"

namespace gauntlet::cli {
namespace {

matrix::Json TrendJson(const matrix::Trend& trend, matrix::Json more) {
  more.update({{"suite", trend.suite},
               {"cell", matrix::ToJson(trend.cell)},
               {"test", trend.test},
               {"summary", trend.summary}});
  return more;
}

}  // namespace

std::string BisectJson(const matrix::BisectRequest& request,
                       const std::vector<std::string>& suspects) {
  return matrix::Dump(
             {{"first_bad", suspects.size() == 1 ? matrix::Json(suspects[0]) : matrix::Json()},
              {"suspects", suspects},
              {"suite", request.suite},
              {"cell", matrix::ToJson(request.cell)}}) +
         "\n";
}

std::string ExplanationJson(const matrix::Run& run, const matrix::RunExplanation& outcome) {
  using Doubt = matrix::Explanation::Doubt;
  matrix::Json json = {{"causes", matrix::Json::array()},
                       {"flaky", matrix::Json::array()},
                       {"reruns", outcome.reruns},
                       {"out_of_reruns", outcome.out_of_reruns}};
  for (const matrix::SharedCause& cause : outcome.causes) {
    matrix::Json entry = {{"suite", cause.suite},
                          {"tests", cause.tests},
                          {"message", cause.message},
                          {"summary", Sentence(outcome, cause)},
                          {"example", matrix::ToJson(cause.example)},
                          {"repeat", run.RepeatCommand(cause.suite, cause.example)}};
    if (cause.doubt != Doubt::kFlaky) {
      entry.update({{"when", matrix::ToJson(cause.when)},
                    {"untried", cause.untried},
                    {"certain", cause.doubt == Doubt::kNone && cause.untried.empty()}});
    }
    json[cause.doubt == Doubt::kFlaky ? "flaky" : "causes"].push_back(std::move(entry));
  }
  return matrix::Dump(json) + "\n";
}

std::string IngestJson(const matrix::IngestTotals& totals, const std::vector<std::string>& errors) {
  const matrix::Counts& counts = totals.counts;
  using enum matrix::Status;
  return matrix::Dump({{"passed", counts[kPassed] + counts[kFlaky] + counts[kXpass]},
                       {"failed", counts[kFailed]},
                       {"skipped", counts[kSkipped] + counts[kXfail] + counts[kRefused]},
                       {"flaky", counts[kFlaky]},
                       {"files", totals.files},
                       {"duplicates", totals.duplicates},
                       {"notes", totals.notes},
                       {"errors", errors}}) +
         "\n";
}

std::string PlanJson(const matrix::Selection& selection) {
  matrix::Json json = {{"tier", selection.tier->name},
                       {"cells", matrix::Json::array()},
                       {"left_out", matrix::Json::array()}};
  for (const matrix::SuitePlan& plan : selection.plans) {
    for (size_t index = 0; index < plan.rows.size(); ++index) {
      const matrix::Cell cell = plan.CellAt(index);
      json["cells"].push_back({{"suite", plan.suite},
                               {"cell", matrix::ToJson(cell)},
                               {"must_run", selection.tier->must_run.MayHold(cell)}});
    }
  }
  for (const auto& [suite, cell] : selection.budget.value_or(matrix::BudgetOutcome()).left_out) {
    json["left_out"].push_back({{"suite", suite}, {"cell", matrix::ToJson(cell)}});
  }
  return matrix::Dump(json) + "\n";
}

std::string TrendsJson(const matrix::Trends& trends) {
  using matrix::Json;
  Json json = {
      {"tier", trends.tier},       {"runs", trends.runs},     {"dirty_runs", trends.dirty_runs},
      {"failures", Json::array()}, {"flakes", Json::array()}, {"regressions", Json::array()}};
  for (const matrix::FailureTrend& failure : trends.failures) {
    Json& entry =
        json["failures"].emplace_back(TrendJson(failure, {{"first_bad", failure.first_bad}}));
    if (failure.last_good) entry["last_good"] = *failure.last_good;
  }
  for (const matrix::FlakeTrend& flake : trends.flakes) {
    json["flakes"].push_back(TrendJson(flake, {{"flakes", flake.flakes},
                                               {"runs", flake.trials},
                                               {"low", flake.rate.low},
                                               {"high", flake.rate.high}}));
  }
  for (const matrix::RegressionTrend& regression : trends.regressions) {
    json["regressions"].push_back(TrendJson(regression, {{"metric", regression.metric},
                                                         {"device", regression.device},
                                                         {"before", regression.change.before},
                                                         {"after", regression.change.after},
                                                         {"first_bad", regression.first_bad},
                                                         {"last_good", regression.last_good}}));
  }
  return matrix::Dump(json) + "\n";
}

}  // namespace gauntlet::cli
