#include "engine/check/check_models.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/cases/case_dir.h"
#include "engine/reduce/reducer.h"
#include "engine/tune/trials.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

using Verdict = CheckResult::Verdict;

// A failure may need the calls before it, but hardly more than these.
constexpr size_t kMostDataSetsReduced = 8;

// Writes a small case that fails as the checker's model does, and describes it.
absl::StatusOr<std::string> ReduceFailure(const CheckRequest& request, const CheckedCell& checked,
                                          Oracle& oracle, const std::string& folder) {
  const std::optional<Failure>& failure = checked.result.failure;
  ModelCase failing{oracle.program()};
  const size_t end = std::min(oracle.data_sets().size(),
                              std::max(kMostDataSetsReduced, failure ? failure->data_set + 1 : 0));
  for (size_t i = end - std::min(end, kMostDataSetsReduced); i < end; ++i) {
    ABSL_ASSIGN_OR_RETURN(failing.data_sets.emplace_back(), oracle.data_sets().Read(i));
  }
  Criteria criteria = request.criteria;
  ABSL_ASSIGN_OR_RETURN(const Survey* survey, oracle.SurveyOf(0));
  criteria.least_tolerance = survey->tolerance;
  const bool is_engine_wrong = failure && failure->part == Failure::Part::kEngine;
  const StillFails still_fails = [&](const ModelCase& candidate,
                                     const std::vector<std::string>& disabled) {
    Options trial = checked.result.options;
    trial.disabled_passes.insert(trial.disabled_passes.end(), disabled.begin(), disabled.end());
    const absl::StatusOr<CheckResult> result =
        ModelChecker(candidate.program, DataSets(candidate.data_sets), DataSets(), criteria)
            .Check(trial, {.diagnoses = false, .measures_latency = false}, [](std::string_view) {});
    return result.ok() && result->verdict == Verdict::kFailed &&
           !(is_engine_wrong && result->failure && result->failure->part == Failure::Part::kLoss);
  };
  ABSL_ASSIGN_OR_RETURN(const std::string model, ModelPathOf(checked.path));
  ABSL_ASSIGN_OR_RETURN(const Reduced reduced,
                        ReduceModel(model, request.data.load, failing, still_fails));
  ABSL_RETURN_IF_ERROR(WriteReduced(reduced, folder));
  return absl::StrCat(reduced.Summary(), "; the case is in ", folder);
}

// A requirement with a misspelt output would otherwise be met by any model.
absl::Status CheckRequirementsApply(const CheckRequest& request) {
  std::vector<Requirement> unmatched = request.criteria.requirements;
  std::set<std::string> names;
  for (const std::vector<std::string>* paths : {&request.paths, &request.peers}) {
    for (const std::string& path : *paths) {
      if (unmatched.empty()) return absl::OkStatus();
      const auto program = LoadForDataSets(path, {}, request.data.load);
      if (!program.ok() && paths == &request.paths) return program.status();
      if (!program.ok()) continue;
      for (const DeclaredTensor& output : (*program)->outputs()) {
        names.insert(output.name);
        std::erase_if(unmatched,
                      [&](const Requirement& each) { return each.AppliesTo(output.name); });
      }
    }
  }
  if (unmatched.empty()) return absl::OkStatus();
  return BadInput("the requirement '", unmatched.front().ToString(),
                  "' matches no output; there are ", absl::StrJoin(names, ", "));
}

absl::StatusOr<ModelChecker> LoadChecker(const CheckRequest& request, const std::string& path,
                                         CheckObserver& observer) {
  observer.OnLoad(path);
  ABSL_ASSIGN_OR_RETURN(ModelData data, LoadModelData(path, request.data));
  for (const std::string& note : data.notes) observer.OnNote(note);
  const bool tunes =
      request.effort.finds_wide_layers ||
      std::ranges::any_of(request.cells, [](const Options& cell) { return cell.quant.automatic; });
  if (!data.samples.empty() && !tunes) {
    observer.OnNote(
        absl::StrCat("--samples is not used: ", path,
                     " has other data, and no cell has quant=auto or --keep-fp32 auto"));
  }
  ABSL_ASSIGN_OR_RETURN(const DataSet first, data.data_sets.Read(0));
  if (first.outputs.empty()) {
    observer.OnNote(
        absl::StrCat(path, ": there are no expected outputs for ", data.data_sets.NameOf(0),
                     ", so the reference stands in, and the model itself is not checked"));
  }
  return absl::StatusOr<ModelChecker>(std::in_place, data.program, std::move(data.data_sets),
                                      std::move(data.samples), request.criteria);
}

}  // namespace

std::map<std::string, std::vector<std::string>> DefaultGrid(bool has_gpu) {
  std::map<std::string, std::vector<std::string>> grid = {{"shapes", {"static", "dynamic"}},
                                                          {"fusion", {"on", "off"}}};
  if (has_gpu) grid["cudagraph"] = {"on", "off"};
  return grid;
}

absl::StatusOr<std::vector<CheckedCell>> CheckModels(const CheckRequest& request,
                                                     CheckObserver& observer) {
  ABSL_RETURN_IF_ERROR(CheckRequirementsApply(request));
  const ShowActivity show = [&](std::string_view activity) { observer.OnActivity(activity); };
  std::vector<CheckedCell> all;
  std::set<std::string> seen;
  std::optional<std::string> reduced_folder = request.reduced_folder;
  for (const std::string& path : request.paths) {
    if (!seen.insert(path).second) continue;
    absl::StatusOr<ModelChecker> checker = LoadChecker(request, path, observer);
    ABSL_RETURN_IF_ERROR(checker.status());
    for (size_t cell = 0; cell < request.cells.size(); ++cell) {
      observer.OnCheck(path, cell);
      CheckedCell checked{.path = path, .cell = cell};
      ABSL_ASSIGN_OR_RETURN(checked.result,
                            checker->Check(request.cells[cell], request.effort, show));
      if (reduced_folder && checked.result.verdict == Verdict::kFailed) {
        show("reducing");
        const absl::StatusOr<std::string> summary =
            ReduceFailure(request, checked, checker->oracle(), *reduced_folder);
        checked.reduction =
            summary.ok() ? *summary : absl::StrCat("not reduced: ", summary.status().message());
        if (summary.ok()) reduced_folder.reset();
      }
      observer.OnResult(checked);
      all.push_back(std::move(checked));
    }
  }
  return all;
}

const CheckedCell* BestCellOf(std::span<const CheckedCell> of_one_model) {
  const auto cost = [](const CheckedCell& cell) {
    const CheckResult& result = cell.result;
    const bool has_run = result.report.evidence == Evidence::kRan;
    return std::tuple(QuantizesNothing(result.options, result.report),
                      has_run ? result.latency_ms.value_or(HUGE_VAL) : HUGE_VAL,
                      result.counters.peak_memory_bytes);
  };
  const CheckedCell* best = nullptr;
  for (const CheckedCell& cell : of_one_model) {
    if (cell.result.verdict != Verdict::kPassed || cell.result.losses.empty()) continue;
    if (best == nullptr || cost(cell) < cost(*best)) best = &cell;
  }
  return best;
}

absl::Status RefusalIfAllRefused(std::span<const CheckedCell> checked) {
  const auto is_refused = [](const CheckedCell& cell) {
    return cell.result.verdict == Verdict::kRefused;
  };
  if (checked.empty() || !std::ranges::all_of(checked, is_refused)) return absl::OkStatus();
  return Refusal(checked.front().result.message);
}

}  // namespace gauntlet
