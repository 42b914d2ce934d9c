// A cell's error may be three times that of its definition, which is the reference with the same
// types and scheme.
//
// One sensitive element can make an error a matter of luck. So before it blames the engine, this
// also tries the definition on the optimized graph, and four runs with disturbed roundings. A lossy
// cell's limit is at least 0.002, or 0.016 in bf16. An output of fewer than 64 elements has a
// higher minimum, from 0.01 for fp16 to 0.7 for nvfp4.

#include "engine/check/judge_engine.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"
#include "engine/check/definition.h"
#include "engine/check/tolerance.h"
#include "engine/types/dtype.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

// Two right ways of rounding have errors of about the same size.
constexpr double kMultiple = 3;
// In fewer elements, the definition's error may be small by luck.
constexpr int64_t kFewestElementsToCompare = 64;
// Tried in turn, until one explains the cell's error. Where one sensitive element dominates an
// output, its error is one random draw, and so it takes several to show how large that can be.
constexpr DefinitionForm kForms[] = {{},
                                     {.is_optimized = true},
                                     {.disturbance = 1},
                                     {.disturbance = 2},
                                     {.disturbance = 3},
                                     {.disturbance = 4}};

class EngineJudge {
 public:
  EngineJudge(Oracle& oracle, const Options& trial, const MeasuredCell& cell,
              const ShowActivity& show)
      : oracle_(oracle),
        options_(trial),
        cell_(cell),
        show_(show),
        definition_(*oracle.program(), options_),
        defined_errors_(oracle.program()->outputs().size()) {}

  // Computing the definition is slow, so it runs only where earlier data sets do not already
  // explain the error. Going from the smallest error up ensures that a worse data set never excuses
  // a better one.
  absl::StatusOr<std::optional<Failure>> Judge() {
    std::vector<size_t> order(cell_.outputs.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t data_set) {
      double error = 0;
      for (const MeasuredOutput& output : cell_.outputs[data_set])
        error = std::max(error, output.loss.error);
      return error;
    });
    for (const size_t data_set : order) {
      overflowing_.clear();
      for (const DefinitionForm& form :
           std::span(kForms).first(IsLossy(options_) ? std::size(kForms) : 1)) {
        if (!FirstUnexplained(data_set)) break;
        ABSL_RETURN_IF_ERROR(Define(data_set, form));
      }
      if (const std::optional<size_t> output = FirstUnexplained(data_set))
        return FailureOf(data_set, *output);
    }
    if (cell_.lost_small_values.empty()) return std::nullopt;
    const auto& [data_set, what] = *cell_.lost_small_values.begin();
    return Failure(Failure::Part::kEngine, data_set,
                   absl::StrCat(oracle_.data_sets().NameOf(data_set), ": ", what));
  }

 private:
  double LimitOf(size_t data_set, size_t output) const {
    const MeasuredOutput& measured = cell_.outputs[data_set][output];
    const double own = oracle_.ToleranceOf(data_set, output, measured.dtype);
    const bool is_exact = own == 0 && !oracle_.criteria().tolerance;
    if (is_exact || (oracle_.criteria().tolerance && !IsLossy(options_))) return own;
    double limit = std::max(own, kMultiple * defined_errors_[output]);
    if (!IsLossy(options_)) return limit;
    if (measured.size < kFewestElementsToCompare) limit = std::max(limit, ToleranceOf(options_));
    // A near tie or two may fall the other way.
    if (!IsFloat(measured.dtype))
      limit += 2.0 / static_cast<double>(std::max<int64_t>(measured.size, 1));
    return std::max(limit, RoundingNoiseOf(options_));
  }

  std::optional<size_t> FirstUnexplained(size_t data_set) const {
    for (size_t i = 0; i < defined_errors_.size(); ++i) {
      if (cell_.outputs[data_set][i].loss.error > LimitOf(data_set, i) && !overflowing_.contains(i))
        return i;
    }
    return std::nullopt;
  }

  // A pass that is wrong must not excuse the cell that it has made wrong.
  absl::StatusOr<bool> ArePassesRight(size_t data_set, const DataSet& data) const {
    const Options passes{.fusion = options_.fusion,
                         .layout = options_.layout,
                         .disabled_passes = options_.disabled_passes};
    ABSL_ASSIGN_OR_RETURN(
        const std::vector<Tensor> outputs,
        Definition(*oracle_.program(), passes).Outputs(data.inputs, {.is_optimized = true}));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (ErrorOf(outputs[i], data.outputs[i]).error >
          kMultiple * oracle_.ToleranceOf(data_set, i, outputs[i].dtype()))
        return false;
    }
    return true;
  }

  absl::Status Define(size_t data_set, const DefinitionForm& form) {
    ABSL_ASSIGN_OR_RETURN(const Survey* survey, oracle_.SurveyOf(data_set));
    const bool has_reference = survey->work <= kMostReferenceWork;
    if (!has_reference && (form.is_optimized || form.disturbance != 0 || !IsLossy(options_)))
      return absl::OkStatus();
    show_("the reference, on " + oracle_.data_sets().NameOf(data_set));
    ABSL_ASSIGN_OR_RETURN(const DataSet data, oracle_.Read(data_set));
    if (form.is_optimized) {
      ABSL_ASSIGN_OR_RETURN(const bool are_right, ArePassesRight(data_set, data));
      if (!are_right) return absl::OkStatus();
    }
    const absl::StatusOr<std::vector<Tensor>> outputs =
        has_reference ? definition_.Outputs(data.inputs, form) : oracle_.RunUnfused(data, options_);
    ABSL_RETURN_IF_ERROR(At(data.path, outputs.status()));
    for (size_t i = 0; i < outputs->size(); ++i) {
      const double error = ErrorOf((*outputs)[i], data.outputs[i]).error;
      if (std::isfinite(error)) {
        defined_errors_[i] = std::max(defined_errors_[i], error);
      } else if (IsLossy(options_)) {
        overflowing_.insert(i);
      }
    }
    return absl::OkStatus();
  }

  Failure FailureOf(size_t data_set, size_t output) const {
    const MeasuredOutput& measured = cell_.outputs[data_set][output];
    std::string what =
        absl::StrCat(oracle_.data_sets().NameOf(data_set), ", call ", measured.call, ": ",
                     DescribeExcess(oracle_.program()->outputs()[output].name, measured.loss,
                                    "tolerance", LimitOf(data_set, output)));
    if (IsLossy(options_)) {
      absl::StrAppendFormat(&what, "; under the same types and scheme the reference has %.3g",
                            defined_errors_[output]);
    }
    return {
        Failure::Part::kEngine, data_set,
        what +
            "\n--reduce finds the node and the pass at fault, and writes a small case to report"};
  }

  Oracle& oracle_;
  const Options options_;
  const MeasuredCell& cell_;
  const ShowActivity& show_;
  Definition definition_;
  std::vector<double> defined_errors_;  // by output: the largest finite one so far
  // The outputs that overflow even in the definition, on this data set. The verdict's third part
  // judges those.
  std::set<size_t> overflowing_;
};

}  // namespace

absl::StatusOr<std::optional<Failure>> JudgeEngine(Oracle& oracle, const Options& trial,
                                                   const MeasuredCell& cell,
                                                   const ShowActivity& show) {
  return EngineJudge(oracle, trial, cell, show).Judge();
}

}  // namespace gauntlet
