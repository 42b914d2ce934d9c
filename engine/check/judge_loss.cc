#include "engine/check/judge_loss.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "engine/tune/layer_costs.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

constexpr size_t kMostLayersNamed = 3;
// A layer is named only if its error is at least this share of the costliest layer's.
constexpr double kLeastShareNamed = 0.05;

// The first of the data sets that have the worst value.
size_t WorstDataSet(const MeasuredCell& cell, size_t output, Metric metric) {
  const auto badness = [&](const std::vector<MeasuredOutput>& outputs) {
    const Loss& loss = outputs[output].loss;
    return std::pair(!std::isfinite(loss.error),
                     (IsBetterWhenHigher(metric) ? -1 : 1) * loss.Of(metric));
  };
  return std::ranges::max_element(cell.outputs, {}, badness) - cell.outputs.begin();
}

std::string DescribeMiss(const std::string& output, const Requirement& requirement,
                         const Loss& pooled, const Loss& worst, size_t data_sets) {
  const bool is_mean = requirement.metric == Metric::kTop1 || requirement.metric == Metric::kKl;
  std::string text = absl::StrFormat("output '%s' has ", output);
  if (requirement.metric != Metric::kError)
    absl::StrAppendFormat(&text, "error %.3g and ", worst.error);
  absl::StrAppend(&text, NameOf(requirement.metric), " ",
                  ValueText(requirement.metric, pooled.Of(requirement.metric)),
                  is_mean && data_sets > 1 ? " over all data sets" : "", ", outside the limit ",
                  requirement.ToString(), worst.detail.empty() ? "" : "; ", worst.detail);
  return text;
}

std::string_view WhatOverflows(const Options& options) {
  if (options.dtype == Precision::kFp16) return "fp16";
  return options.dtype == Precision::kBf16 ? "bf16" : "the scheme";
}

std::string ShellWord(const std::string& text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

}  // namespace

std::optional<Failure> JudgeLoss(const Oracle& oracle, const Goal& goal, const MeasuredCell& cell) {
  for (size_t output = 0; output < oracle.program()->outputs().size(); ++output) {
    const Loss pooled = cell.PooledLoss(output);
    for (const Requirement& requirement : goal.Of(output)) {
      if (requirement.IsMetBy(pooled)) continue;
      const size_t data_set = WorstDataSet(cell, output, requirement.metric);
      const Loss& worst = cell.outputs[data_set][output].loss;
      const std::string& name = goal.NameOf(output);
      const std::string what =
          requirement.is_default
              ? DescribeExcess(name, worst,
                               oracle.criteria().tolerance ? "tolerance" : "default limit",
                               requirement.limit)
              : DescribeMiss(name, requirement, pooled, worst, cell.outputs.size());
      return Failure(Failure::Part::kLoss, data_set,
                     absl::StrCat(oracle.data_sets().NameOf(data_set), ": ", what));
    }
  }
  return std::nullopt;
}

absl::StatusOr<std::vector<std::string>> DiagnoseLoss(Oracle& oracle, const Goal& goal,
                                                      const Options& trial, size_t data_set,
                                                      const ShowActivity& show) {
  ABSL_ASSIGN_OR_RETURN(const Survey* survey, oracle.SurveyOf(data_set));
  ABSL_ASSIGN_OR_RETURN(DataSet data, oracle.Read(data_set));
  const DataSets sample({std::move(data)});
  Trials trials(oracle.model(), sample, goal, PlainOptionsOf(trial),
                [&](std::string_view activity) {
                  show(absl::StrCat("finding the layers at fault: ", activity));
                });
  ABSL_ASSIGN_OR_RETURN(LayerCosts costs, LayerCosts::Start(trials, trial, survey->layers, 0));
  std::vector<std::string> lines;
  std::string to_keep;
  if (costs.overflows() && !survey->layers.empty()) {
    ABSL_ASSIGN_OR_RETURN(to_keep, costs.FirstOverflow());
    lines.push_back(
        absl::StrCat(WhatOverflows(trial), " overflows first in layer '", to_keep, "'"));
  }
  std::vector<LayerCost> costliest;
  while (costliest.size() < kMostLayersNamed) {
    ABSL_ASSIGN_OR_RETURN(std::optional<LayerCost> next, costs.Next());
    if (!next || (!costliest.empty() && next->error < kLeastShareNamed * costliest[0].error)) break;
    costliest.push_back(*std::move(next));
  }
  std::ranges::stable_sort(costliest, std::greater(), &LayerCost::error);
  if (!costliest.empty()) {
    lines.push_back("the layers that cost most, with the error that each causes alone: " +
                    absl::StrJoin(costliest, ", ", [](std::string* out, const LayerCost& cost) {
                      absl::StrAppendFormat(out, "'%s' %.3g", cost.layer, cost.error);
                    }));
    if (to_keep.empty()) to_keep = costliest.front().layer;
  }
  if (!to_keep.empty()) {
    lines.push_back(absl::StrCat("try --keep-fp32 ", ShellWord(to_keep), ", or --keep-fp32 auto",
                                 costs.overflows() && trial.dtype == Precision::kFp16
                                     ? ", or dtype=bf16, which has the range of fp32"
                                     : ""));
  }
  return lines;
}

}  // namespace gauntlet
