#include "engine/check/model_checker.h"

#include <algorithm>
#include <chrono>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_join.h"
#include "engine/backends/cuda/interpreted/budget.h"
#include "engine/check/automatic.h"
#include "engine/check/judge_engine.h"
#include "engine/check/judge_loss.h"
#include "engine/check/latency.h"
#include "engine/check/tolerance.h"
#include "engine/types/dtype.h"
#include "engine/types/refs.h"
#include "engine/types/status.h"
#include "support/quantile.h"

namespace gauntlet {
namespace {

constexpr int kLeastTimedCalls = 5;
constexpr double kTimedSeconds = 0.05;
// Beside a call this long, filling its buffers and copying its tensors hardly count.
constexpr double kLongCallSeconds = 1;

std::map<Metric, double> WorstLossesOf(const Goal& goal, const MeasuredCell& cell) {
  std::map<Metric, double> losses;
  for (size_t output = 0; output < cell.outputs.front().size(); ++output) {
    const Loss pooled = cell.PooledLoss(output);
    const auto add = [&](Metric metric) {
      const double value = pooled.Of(metric);
      double& worst = losses.try_emplace(metric, value).first->second;
      worst = IsBetterWhenHigher(metric) ? std::min(worst, value) : std::max(worst, value);
    };
    add(Metric::kError);
    for (const Requirement& requirement : goal.Of(output)) add(requirement.metric);
  }
  return losses;
}

}  // namespace

// One cell. What it has found stays in the result if a later step fails.
class ModelChecker::Attempt {
 public:
  Attempt(ModelChecker& checker, const Options& cell, const CheckEffort& effort,
          const ShowActivity& show, CheckResult& result)
      : oracle_(checker.oracle_),
        samples_(checker.samples_.empty() ? oracle_.data_sets() : checker.samples_),
        cell_(cell),
        effort_(effort),
        show_(show),
        result_(result) {}

  absl::Status Run() {
    result_.options = cell_;
    ABSL_RETURN_IF_ERROR(WithModel([](const CompiledModel&) { return absl::OkStatus(); }));
    const Evidence evidence = result_.report.evidence;
    oracle_.UseDeviceOf(TrialOptionsOf(cell_, evidence));
    ABSL_RETURN_IF_ERROR(Choose());
    if (evidence == Evidence::kCompiled) {
      ABSL_RETURN_IF_ERROR(
          WithModel([&](const CompiledModel& model) { return PrepareEach(model); }));
      ABSL_ASSIGN_OR_RETURN(result_.failure, oracle_.JudgeModel(show_));
      return absl::OkStatus();
    }
    MeasuredCell measured;
    std::optional<Goal> goal;
    ABSL_RETURN_IF_ERROR(WithModel([&](const CompiledModel& model) -> absl::Status {
      // What is too large to interpret must be refused before the reference spends minutes on it.
      if (evidence == Evidence::kInterpreted) {
        ABSL_RETURN_IF_ERROR(PrepareEach(model));
      }
      ABSL_ASSIGN_OR_RETURN(const Survey* survey, oracle_.SurveyOf(0));
      // The error budget of quant=auto still applies after the quantizers are chosen.
      goal = oracle_.criteria().GoalFor(oracle_.model().output_names(), cell_, survey->tolerance);
      ABSL_ASSIGN_OR_RETURN(measured,
                            MeasureCell(model, oracle_, *goal, IsLossy(result_.options), show_));
      return absl::OkStatus();
    }));
    result_.losses = WorstLossesOf(*goal, measured);
    Options trial = TrialOptionsOf(result_.options, evidence);
    if (trial.dtype == Precision::kTf32 && result_.report.gpu == "cpu")
      trial.dtype = Precision::kFp32;
    ABSL_ASSIGN_OR_RETURN(result_.failure, Judge(trial, *goal, measured));
    if (effort_.measures_latency && evidence != Evidence::kInterpreted) {
      ABSL_RETURN_IF_ERROR(TimeLastDataSet(measured));
    }
    if (effort_.diagnoses && IsLossy(trial) && result_.failure &&
        result_.failure->part == Failure::Part::kLoss)
      Diagnose(trial, *goal, *result_.failure);
    return absl::OkStatus();
  }

 private:
  // The model is dropped afterwards, so that a large one leaves room for the next.
  absl::Status WithModel(absl::FunctionRef<absl::Status(const CompiledModel&)> use) {
    Options options = result_.options;
    options.poison_buffers = true;
    ABSL_ASSIGN_OR_RETURN(const CompiledModel model, oracle_.model().Compile(options));
    const absl::Status status = use(model);
    result_.has_model = true;
    result_.report = model.report();
    result_.report.decisions.insert(decisions_.begin(), decisions_.end());
    result_.counters = model.counters();
    return status;
  }

  absl::Status Choose() {
    if (!cell_.quant.automatic && !effort_.finds_wide_layers) return absl::OkStatus();
    result_.options.quant.automatic = false;
    // No choice could make a wrong model pass.
    ABSL_ASSIGN_OR_RETURN(const std::optional<Failure> wrong_model, oracle_.JudgeModel(show_));
    if (wrong_model) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(Chosen chosen,
                          ChooseOnSamples(oracle_.program(), cell_, effort_.finds_wide_layers,
                                          samples_, oracle_.criteria(), show_));
    result_.options = std::move(chosen.options);
    result_.is_tuned = true;
    decisions_ = std::move(chosen.decisions);
    return absl::OkStatus();
  }

  absl::Status PrepareEach(const CompiledModel& model) const {
    Context context = model.NewContext();
    for (size_t i = 0; i < oracle_.data_sets().size(); ++i) {
      show_("compiling for " + oracle_.data_sets().NameOf(i));
      ABSL_ASSIGN_OR_RETURN(const DataSet data, oracle_.data_sets().Read(i));
      // Prepare would run a model that has graph breaks. With expected outputs, that can wait.
      if (model.report().evidence == Evidence::kInterpreted && !data.outputs.empty()) continue;
      ABSL_RETURN_IF_ERROR(At(data.path, context.Prepare(RefsOf(data.inputs)).status()));
    }
    return absl::OkStatus();
  }

  bool IsWithinOwnTolerance(const MeasuredCell& measured) const {
    for (size_t data_set = 0; data_set < measured.outputs.size(); ++data_set) {
      for (size_t i = 0; const MeasuredOutput& output : measured.outputs[data_set]) {
        if (output.loss.error > oracle_.ToleranceOf(data_set, i++, output.dtype)) return false;
      }
    }
    return measured.lost_small_values.empty();
  }

  absl::StatusOr<std::optional<Failure>> Judge(const Options& trial, const Goal& goal,
                                               const MeasuredCell& measured) {
    const bool is_within = IsWithinOwnTolerance(measured);
    if (is_within && !IsLossy(trial) && trial.dtype == Precision::kModel)
      oracle_.NoteModelIsRight();
    // With --tolerance, only the cell's own error decides. The other parts then just say whose
    // fault it is.
    if (!is_within || !oracle_.criteria().tolerance) {
      ABSL_ASSIGN_OR_RETURN(std::optional<Failure> failure, oracle_.JudgeModel(show_));
      if (failure) return failure;
      ABSL_ASSIGN_OR_RETURN(failure, JudgeEngine(oracle_, trial, measured, show_));
      if (failure) return failure;
    }
    return JudgeLoss(oracle_, goal, measured);
  }

  absl::Status TimeLastDataSet(const MeasuredCell& measured) {
    const size_t last = oracle_.data_sets().size() - 1;
    ABSL_ASSIGN_OR_RETURN(const DataSet data, oracle_.data_sets().Read(last));
    ABSL_ASSIGN_OR_RETURN(result_.latency_ms, LatencyOf(measured, data));
    result_.timed_data_set = oracle_.data_sets().NameOf(last);
    for (const Tensor& input : data.inputs)
      result_.timed_inputs.push_back(TypeText(input.dtype(), input.shape()));
    return absl::OkStatus();
  }

  // As `bench` measures it: with no NaN-filled buffers, and tensors that are on the device.
  absl::StatusOr<double> LatencyOf(const MeasuredCell& measured, const DataSet& data) const {
    if (measured.warm_seconds >= kLongCallSeconds) return measured.warm_seconds * 1e3;
    show_("timing");
    Options options = result_.options;
    options.dump_directory.clear();
    ABSL_ASSIGN_OR_RETURN(const CompiledModel model, oracle_.model().Compile(options));
    Context context = model.NewContext();
    ABSL_ASSIGN_OR_RETURN(const ResidentCall call, ResidentCall::Create(context, data.inputs));
    ABSL_ASSIGN_OR_RETURN(const std::vector<double> times,
                          MeasureLatencies(context, call, kLeastTimedCalls, kTimedSeconds));
    return Median(times);
  }

  // The verdict stands even if this fails, as it may when the model is too large to hold in fp32.
  void Diagnose(const Options& trial, const Goal& goal, Failure& failure) {
    const absl::StatusOr<std::vector<std::string>> lines =
        DiagnoseLoss(oracle_, goal, trial, failure.data_set, show_);
    if (!lines.ok()) {
      absl::StrAppend(&failure.message,
                      "\nthe layers at fault were not found: ", lines.status().message());
    } else if (!lines->empty()) {
      absl::StrAppend(&failure.message, "\n", absl::StrJoin(*lines, "\n"));
    }
  }

  Oracle& oracle_;
  const DataSets& samples_;
  const Options& cell_;
  const CheckEffort& effort_;
  const ShowActivity& show_;
  CheckResult& result_;
  std::vector<std::string> decisions_;
};

absl::StatusOr<CheckResult> ModelChecker::Check(const Options& cell, const CheckEffort& effort,
                                                const ShowActivity& show) {
  const auto start = std::chrono::steady_clock::now();
  CheckResult result;
  const absl::Status status = Attempt(*this, cell, effort, show, result).Run();
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  result.report.fallbacks.insert(oracle_.caveats().begin(), oracle_.caveats().end());
  result.has_expected_outputs = oracle_.has_expected_outputs();
  if (status.ok()) {
    if (result.failure) {
      result.verdict = CheckResult::Verdict::kFailed;
      result.message = result.failure->message;
    }
    return result;
  }
  const bool is_refused = absl::IsUnimplemented(status);
  if (!is_refused && !absl::IsInternal(status) && !absl::IsResourceExhausted(status)) return status;
  result.verdict = is_refused ? CheckResult::Verdict::kRefused : CheckResult::Verdict::kFailed;
  result.failure.reset();
  result.message = status.message();
  result.is_too_large_to_interpret = cuda::interpreted::IsOverBudget(status);
  if (result.is_too_large_to_interpret) result.message += "; --interpret-budget raises it";
  return result;
}

}  // namespace gauntlet
