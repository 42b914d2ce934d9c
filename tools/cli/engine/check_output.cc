#include "tools/cli/engine/check_output.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "bridge/engine_results.h"
#include "matrix/base/text.h"
#include "matrix/properties.h"
#include "matrix/result/grid.h"
#include "matrix/result/run_json.h"
#include "tools/cli/engine/report_output.h"
#include "tools/cli/run_output.h"

namespace gauntlet::cli {
namespace {

// "model", "engine" or "loss".
constexpr char kFailedPartProperty[] = "gauntlet.failed_part";

std::string SettingsOf(const CheckOutcome& outcome, const CheckedCell& checked) {
  return matrix::CellText(matrix::WithoutDefaults(outcome.cells[checked.cell], outcome.run.axes));
}

// What the table does not show. Each note on a model stands once, under the first cell that has it.
std::string NotesOnModels(const CheckOutcome& outcome) {
  std::string text;
  std::set<std::string> seen;
  for (const CheckedCell& checked : outcome.checked) {
    const Report& report = checked.result.report;
    const std::string notes = NotesOf({.fallbacks = report.fallbacks,
                                       .decisions = report.decisions,
                                       .graph_breaks = report.graph_breaks});
    if (!notes.empty() && seen.insert(checked.path + notes).second)
      absl::StrAppend(&text, matrix::Printable(checked.path), " ", SettingsOf(outcome, checked),
                      ":\n", notes, "\n");
  }
  return text;
}

// The report has each failure's first line, and this has the rest.
std::string AdviceOnFailures(const CheckOutcome& outcome) {
  std::string text;
  for (const CheckedCell& checked : outcome.checked) {
    const std::string message = CaseResultOf(checked).message;
    const size_t rest = message.find('\n');
    if (checked.result.verdict != CheckResult::Verdict::kFailed || rest == std::string::npos)
      continue;
    absl::StrAppend(&text, "\n", checked.path, " ", SettingsOf(outcome, checked), ":",
                    absl::StrReplaceAll(message.substr(rest), {{"\n", "\n  "}}), "\n");
  }
  return matrix::Printable(text);
}

std::string TableOf(const CheckOutcome& outcome) {
  std::map<std::pair<std::string, matrix::Cell>, const CheckResult*> results;
  for (const CheckedCell& checked : outcome.checked)
    results[{checked.path, outcome.cells[checked.cell]}] = &checked.result;
  std::vector<matrix::Column> columns;
  const auto add = [&](std::string title, std::function<std::string(const CheckResult&)> text) {
    columns.push_back({std::move(title), [&results, text](const matrix::CellResult& cell) {
                         return text(*results.at({cell.suite, cell.cell}));
                       }});
  };
  add("failed part", [](const CheckResult& result) {
    return std::string(result.failure ? NameOf(result.failure->part) : "");
  });
  for (size_t i = 0; i < kMetricNames.size(); ++i) {
    const auto metric = static_cast<Metric>(i);
    add(metric == Metric::kError ? "loss: error" : std::string(NameOf(metric)),
        [metric](const CheckResult& result) {
          return result.losses.contains(metric) ? ValueText(metric, result.losses.at(metric)) : "";
        });
  }
  add("latency ms", [](const CheckResult& result) {
    return result.latency_ms ? absl::StrFormat("%.4g", *result.latency_ms) : "";
  });
  add("peak memory", [](const CheckResult& result) {
    return result.counters.peak_memory_bytes > 0 ? BytesText(result.counters.peak_memory_bytes)
                                                 : "";
  });
  return RunReport(outcome.run, outcome.results, UseColour(), columns);
}

// All cells of a model are timed on the same inputs.
std::string WhatWasTimed(const CheckOutcome& outcome) {
  std::string text;
  std::set<std::string> seen;
  for (const CheckedCell& checked : outcome.checked) {
    if (!checked.result.latency_ms || !seen.insert(checked.path).second) continue;
    absl::StrAppend(&text, checked.path, ": timed on ", checked.result.timed_data_set, ", with ",
                    matrix::FirstLine(absl::StrJoin(checked.result.timed_inputs, " "), 100), "\n");
  }
  return matrix::Printable(text);
}

bool WasTimed(const CheckResult& result) {
  return result.latency_ms && result.report.evidence == Evidence::kRan;
}

std::string RecommendationText(const CheckOutcome& outcome, const Recommendation& recommendation) {
  const auto only_compiled =
      std::ranges::count_if(outcome.checked, [&](const CheckedCell& checked) {
        return checked.path == recommendation.path && checked.result.losses.empty() &&
               checked.result.verdict == CheckResult::Verdict::kPassed;
      });
  std::string text = "\n" + recommendation.path + ": ";
  if (recommendation.best == nullptr) {
    text += only_compiled == 0
                ? "no cell meets every requirement, so none can ship.\n"
                : "no cell is shown to meet every requirement, so none can ship yet.\n";
  } else {
    const CheckResult& result = recommendation.best->result;
    absl::StrAppendFormat(
        &text, "the %s cell that meets every requirement is %s (%s, %s).\n  flags:  %s\n",
        WasTimed(result) ? "fastest" : "smallest", SettingsOf(outcome, *recommendation.best),
        WasTimed(result) ? absl::StrFormat("%.4g ms", *result.latency_ms)
                         : absl::StrCat(NameOf(result.report.evidence), ", so of unknown speed"),
        BytesText(result.counters.peak_memory_bytes), matrix::ShellLine(recommendation.flags));
    if (!recommendation.recipe.empty())
      absl::StrAppend(&text, "  recipe: ", recommendation.recipe, "\n");
    absl::StrAppend(&text, "  again:  ", recommendation.command, "\n");
  }
  if (only_compiled > 0) {
    absl::StrAppend(&text,
                    "  Left out, with no values to judge: ", matrix::Count(only_compiled, "cell"),
                    " only compiled.\n");
  }
  return matrix::Printable(text);
}

}  // namespace

matrix::CaseResult CaseResultOf(const CheckedCell& checked) {
  const CheckResult& from = checked.result;
  matrix::CaseResult result{.name = "outputs", .seconds = from.seconds, .message = from.message};
  if (!checked.reduction.empty()) absl::StrAppend(&result.message, "\n", checked.reduction);
  for (const auto& [metric, value] : from.losses) {
    if (std::isfinite(value)) result.metrics[std::string(NameOf(metric))] = {value};
  }
  // Recorded so that the gate notices if a change deletes the expected outputs, after which any
  // model would pass.
  if (from.verdict == CheckResult::Verdict::kPassed)
    result.metrics["without_expected_outputs"] = {from.has_expected_outputs ? 0.0 : 1.0};
  if (from.latency_ms) result.metrics["latency_ms"] = {*from.latency_ms};
  if (from.has_model) {
    result.evidence = LevelOf(from.report.evidence);
    result.properties = PropertiesOf(from.report);
    result.properties[matrix::property::kSeed] = absl::StrCat(kCheckSeed);
    for (const auto& [name, value] : MetricsOf(from.counters)) result.metrics[name] = {value};
  }
  if (from.failure) result.properties[kFailedPartProperty] = NameOf(from.failure->part);
  if (from.verdict == CheckResult::Verdict::kFailed) result.status = matrix::Status::kFailed;
  if (from.verdict == CheckResult::Verdict::kRefused) {
    result.status = matrix::Status::kRefused;
    result.evidence = matrix::Evidence::kNone;
    result.properties[matrix::property::kRefused] = from.message;
  }
  return result;
}

std::string CheckText(const CheckOutcome& outcome) {
  std::string text =
      NotesOnModels(outcome) + TableOf(outcome) + WhatWasTimed(outcome) + AdviceOnFailures(outcome);
  for (const Recommendation& recommendation : outcome.recommendations)
    text += RecommendationText(outcome, recommendation);
  return text;
}

std::string CheckJson(const CheckOutcome& outcome) {
  Json json = Json::parse(RunJson(outcome.run, outcome.results));
  for (size_t i = 0; i < outcome.checked.size(); ++i) {
    const CheckResult& result = outcome.checked[i].result;
    json["results"][i]["decisions"] = result.report.decisions;
    if (result.latency_ms) {
      json["results"][i]["timed_on"] = {{"data_set", result.timed_data_set},
                                        {"inputs", result.timed_inputs}};
    }
  }
  for (const Recommendation& recommendation : outcome.recommendations) {
    Json& entry = json["recommendations"].emplace_back(
        Json{{"model", recommendation.path}, {"cell", nullptr}});
    if (recommendation.best == nullptr) continue;
    entry["cell"] = outcome.cells[recommendation.best->cell];
    entry["evidence"] = NameOf(recommendation.best->result.report.evidence);
    entry["flags"] = recommendation.flags;
    entry["recipe"] = recommendation.recipe;
    entry["repeat"] = recommendation.command;
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace gauntlet::cli
