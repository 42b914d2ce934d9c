#include "engine/check/oracle.h"

#include <algorithm>
#include <cmath>

#include "engine/api/model_access.h"
#include "engine/base/elements.h"
#include "engine/check/definition.h"
#include "engine/check/own_overflow.h"
#include "engine/check/tolerance.h"
#include "engine/reference/run_reference.h"
#include "engine/types/dtype.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

constexpr char kAccuracyLevelAdvice[] =
    "\nthe cause may be the model's accuracy_level: ONNX Runtime rounds the inputs of such layers, "
    "and the engine does not. To tell, make the expected outputs with accuracy_level 0 on each "
    "MatMulNBits; to accept the difference, give --tolerance";

bool IsAllNan(const Tensor& tensor) {
  return tensor.size() > 0 && std::ranges::all_of(ToVector<float>(tensor),
                                                  [](float value) { return std::isnan(value); });
}

bool HasNonFinite(const Tensor& tensor) {
  return std::ranges::any_of(ToVector<double>(tensor),
                             [](double value) { return !std::isfinite(value); });
}

}  // namespace

Oracle::Oracle(std::shared_ptr<const Program> program, DataSets data_sets, Criteria criteria)
    : program_(std::move(program)),
      model_(ModelAccess::FromProgram(program_)),
      data_sets_(std::move(data_sets)),
      criteria_(std::move(criteria)) {}

void Oracle::UseDeviceOf(const Options& trial) {
  if (plain_.gpu == "cpu") plain_ = PlainOptionsOf(trial);
}

absl::StatusOr<const Survey*> Oracle::SurveyOf(size_t data_set) {
  if (!surveys_.contains(data_set)) {
    ABSL_ASSIGN_OR_RETURN(const DataSet data, data_sets_.Read(data_set));
    absl::StatusOr<Survey> survey = SurveyModel(*program_, data.inputs, plain_);
    ABSL_RETURN_IF_ERROR(At(data.path, survey.status()));
    if (!survey->allowance.empty() && !criteria_.tolerance) caveats_.insert(survey->allowance);
    survey->tolerance = std::max(survey->tolerance, criteria_.least_tolerance);
    surveys_[data_set] = *std::move(survey);
  }
  return &surveys_[data_set];
}

double Oracle::ToleranceOf(size_t data_set, size_t output, DType dtype) const {
  const Survey& survey = surveys_.at(data_set);
  if (wider_tolerances_.contains({data_set, output}))
    return wider_tolerances_.at({data_set, output});
  return criteria_.tolerance.value_or(IsFloat(dtype) || survey.is_rounded[output] ? survey.tolerance
                                                                                  : 0);
}

bool Oracle::CanMeasureNoise(size_t data_set) const {
  const Survey& survey = surveys_.at(data_set);
  return !criteria_.tolerance && survey.work <= kMostReferenceWork &&
         survey.tolerance <= ToleranceOfRounding(DType::kF32);
}

absl::StatusOr<RoundingNoise> Oracle::NoiseOf(size_t data_set, const DataSet& data, size_t output) {
  if (!noise_.contains(data_set)) {
    auto noise = MeasureRoundingNoise(*program_, data.inputs, data.outputs);
    ABSL_RETURN_IF_ERROR(At(data.path, noise.status()));
    noise_[data_set] = *std::move(noise);
  }
  return noise_[data_set][output];
}

absl::Status Oracle::AllowForCancellation(size_t data_set, const DataSet& data) {
  for (size_t i = 0; i < data.outputs.size() && CanMeasureNoise(data_set); ++i) {
    if (!IsTiny(data.outputs[i])) continue;
    ABSL_ASSIGN_OR_RETURN(const RoundingNoise noise, NoiseOf(data_set, data, i));
    if (noise.of_all <= surveys_.at(data_set).tolerance) continue;
    wider_tolerances_[{data_set, i}] = noise.of_all;
    caveats_.insert(absl::StrCat("output '", program_->outputs()[i].name,
                                 "' is so small that rounding sets its tolerance"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> Oracle::DescribeLostSmallValues(size_t data_set,
                                                                           const DataSet& data,
                                                                           size_t output,
                                                                           const Tensor& actual) {
  if (!CanMeasureNoise(data_set)) return std::nullopt;
  Deviation small = ErrorOfSmallValues(actual, data.outputs[output]);
  if (small.error <= kRuinOfSmallValues) return std::nullopt;
  ABSL_ASSIGN_OR_RETURN(const RoundingNoise noise, NoiseOf(data_set, data, output));
  const double limit = std::max(kRuinOfSmallValues, noise.of_small_values);
  if (small.error <= limit) return std::nullopt;
  return "among its small values, " + DescribeExcess(program_->outputs()[output].name,
                                                     {small.error, std::move(small.detail)},
                                                     "tolerance", limit);
}

absl::StatusOr<std::vector<Tensor>> Oracle::RunUnfused(const DataSet& data, Options options) {
  options.shapes = ShapeMode::kStatic;
  // A recipe names layers as they are once merged.
  options.fusion = options.fusion && !options.quant.layers.empty();
  options.layout = Layout::kChannelsFirst;
  ABSL_ASSIGN_OR_RETURN(const CompiledModel model, model_.Compile(options));
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, model.NewContext().Run(data.inputs));
  caveats_.insert(absl::StrCat("too large for the reference, so compared with the ",
                               options.fusion ? "static" : "unfused", " plan on ",
                               model.report().device));
  return outputs;
}

absl::StatusOr<DataSet> Oracle::Read(size_t data_set) {
  ABSL_ASSIGN_OR_RETURN(const Survey* survey, SurveyOf(data_set));
  ABSL_ASSIGN_OR_RETURN(DataSet data, data_sets_.Read(data_set));
  has_expected_outputs_ |= !data.outputs.empty();
  if (const std::vector<Tensor>* kept = expected_.Find(data_set)) data.outputs = *kept;
  if (!data.outputs.empty()) {
    ABSL_RETURN_IF_ERROR(AllowForCancellation(data_set, data));
    return data;
  }
  absl::StatusOr<std::vector<Tensor>> outputs = survey->work > kMostReferenceWork
                                                    ? RunUnfused(data, plain_)
                                                    : RunReference(*program_, data.inputs);
  ABSL_RETURN_IF_ERROR(At(data.path, outputs.status()));
  data.outputs = *std::move(outputs);
  expected_.Offer(data_set, data.outputs);
  ABSL_RETURN_IF_ERROR(AllowForCancellation(data_set, data));
  // Buffers start as NaN, so such an output matches even if nothing computed it.
  for (size_t i = 0; i < data.outputs.size(); ++i) {
    if (!IsAllNan(data.outputs[i])) continue;
    caveats_.insert(absl::StrCat("output '", program_->outputs()[i].name, "' is all NaN on ",
                                 data_sets_.NameOf(data_set), ", so its values are unchecked"));
  }
  return data;
}

absl::StatusOr<std::optional<Failure>> Oracle::FailureOfModel(size_t data_set, const DataSet& data,
                                                              std::span<const Tensor> outputs) {
  ABSL_RETURN_IF_ERROR(AllowForCancellation(data_set, data));
  for (size_t i = 0; i < outputs.size(); ++i) {
    Deviation deviation = ErrorOf(outputs[i], data.outputs[i]);
    const double tolerance = ToleranceOf(data_set, i, data.outputs[i].dtype());
    std::optional<std::string> excess;
    if (deviation.error <= tolerance) {
      ABSL_ASSIGN_OR_RETURN(excess, DescribeLostSmallValues(data_set, data, i, outputs[i]));
    } else {
      excess =
          DescribeExcess(program_->outputs()[i].name,
                         {deviation.error, std::move(deviation.detail)}, "tolerance", tolerance);
    }
    if (!excess) continue;
    if (!surveys_.at(data_set).allowance.empty() && std::isfinite(deviation.error))
      *excess += kAccuracyLevelAdvice;
    return Failure(
        Failure::Part::kModel, data_set,
        absl::StrCat(data_sets_.NameOf(data_set), ": unquantized and in its own types, ", *excess));
  }
  return std::nullopt;
}

// The engine is far quicker than the reference, and it is enough that either gives the outputs.
absl::StatusOr<std::optional<Failure>> Oracle::JudgeModelOn(
    size_t data_set, std::map<std::string, Context>& contexts) {
  ABSL_ASSIGN_OR_RETURN(const DataSet data, data_sets_.Read(data_set));
  if (data.outputs.empty()) return std::nullopt;
  has_expected_outputs_ = true;
  ABSL_ASSIGN_OR_RETURN(const Survey* survey, SurveyOf(data_set));
  const bool has_reference = survey->work <= kMostReferenceWork;
  Options options = plain_;
  if (has_reference) options.gpu = "cpu";
  absl::StatusOr<std::vector<Tensor>> outputs = Refusal("it is too large for the CPU");
  if (options.gpu != "cpu" || survey->work <= kMostCpuWork) {
    if (!contexts.contains(options.gpu)) {
      ABSL_ASSIGN_OR_RETURN(const CompiledModel model, model_.Compile(options));
      contexts.emplace(options.gpu, model.NewContext());
    }
    outputs = contexts.at(options.gpu).Run(data.inputs);
  }
  if (outputs.ok()) {
    ABSL_ASSIGN_OR_RETURN(std::optional<Failure> failure, FailureOfModel(data_set, data, *outputs));
    if (failure && !has_reference)
      failure->message +=
          "; the model is too large for the reference, so the engine may be at fault";
    if (!failure || !has_reference) return failure;
  } else if (!has_reference) {
    caveats_.insert(
        absl::StrCat("the model was not checked in its own types: ", outputs.status().message()));
    return std::nullopt;
  }
  outputs = RunReference(*program_, data.inputs);
  ABSL_RETURN_IF_ERROR(At(data.path, outputs.status()));
  ABSL_ASSIGN_OR_RETURN(std::optional<Failure> failure, FailureOfModel(data_set, data, *outputs));
  if (failure && !survey->allowance.empty() && !criteria_.tolerance) {
    ABSL_ASSIGN_OR_RETURN(
        const std::vector<Tensor> rounded,
        Definition(*program_, Options()).Outputs(data.inputs, {.uses_accuracy_levels = true}));
    ABSL_ASSIGN_OR_RETURN(const std::optional<Failure> remains,
                          FailureOfModel(data_set, data, rounded));
    if (!remains) {
      caveats_.insert(
          "the expected outputs are within the tolerance only of a reference that rounds as "
          "accuracy_level allows; make them with accuracy_level 0 for a closer check");
      return std::nullopt;
    }
  }
  if (failure && std::ranges::any_of(*outputs, HasNonFinite)) {
    ABSL_ASSIGN_OR_RETURN(const std::optional<std::string> overflow,
                          DescribeOwnOverflow(*program_, data.inputs));
    if (overflow) absl::StrAppend(&failure->message, "\n", *overflow);
  }
  return failure;
}

absl::StatusOr<std::optional<Failure>> Oracle::JudgeModel(const ShowActivity& show) {
  std::map<std::string, Context> contexts;
  for (size_t i = 0; i < data_sets_.size() && !is_model_judged_ && !model_failure_; ++i) {
    show("the model in its own types, on " + data_sets_.NameOf(i));
    ABSL_ASSIGN_OR_RETURN(model_failure_, JudgeModelOn(i, contexts));
  }
  is_model_judged_ = true;
  return model_failure_;
}

}  // namespace gauntlet
