#include "suites/harness/cell_test.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "bridge/engine_results.h"
#include "engine/api/model_access.h"
#include "engine/backends/cuda/interpreted/budget.h"
#include "engine/base/elements.h"
#include "engine/check/exact_outputs.h"
#include "engine/check/latency.h"
#include "engine/check/repeated_calls.h"
#include "engine/check/sample_inputs.h"
#include "engine/check/tolerance.h"
#include "engine/compare/compare.h"
#include "engine/program/evaluate_piece.h"
#include "engine/reference/run_reference.h"
#include "engine/types/dtype.h"
#include "engine/types/refs.h"
#include "matrix/properties.h"
#include "suites/harness/both_ways.h"
#include "suites/harness/coverage_log.h"
#include "support/hash.h"

namespace gauntlet {
namespace {

// Several times what the largest call of the PR tier takes, and still a short wait for a kernel
// that never ends.
constexpr double kInterpretBudgetSeconds = 20;

std::string Environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

// Empty if the cell does not have the axis.
std::string ValueInCell(std::string_view axis) {
  return Environment("GAUNTLET_" + absl::AsciiStrToUpper(axis));
}

bool Contradicts(const Options& options, std::string_view axis) {
  const std::string value = ValueInCell(axis);
  Options of_cell = options;
  if (value.empty() || !of_cell.Set(axis, value).ok()) return false;
  of_cell.prune = options.prune;
  return of_cell != options;
}

bool AnyStartsWith(const std::set<std::string>& paths, std::string_view prefix) {
  return std::ranges::any_of(paths,
                             [&](const std::string& path) { return path.starts_with(prefix); });
}

bool IsAllNan(const Tensor& tensor) {
  return IsFloat(tensor.dtype()) && tensor.size() > 0 &&
         std::ranges::all_of(ToVector<float>(tensor), [](float x) { return std::isnan(x); });
}

absl::StatusOr<Options> OptionsOfCell() {
  Options options;
  options.cache_directory = DefaultCacheDirectory();
  options.poison_buffers = options.verify_passes = true;
  for (const OptionAxis& axis : OptionAxes()) {
    const std::string value = ValueInCell(axis.name);
    if (!value.empty()) {
      ABSL_RETURN_IF_ERROR(options.Set(axis.name, value));
    }
  }
  options.emulate = Environment("GAUNTLET_EMULATE") == "1";
  options.compile_only = Environment(matrix::kEvidenceVariable) == "compiled" && !options.emulate;
  options.interpret = Environment(matrix::kInterpretVariable) == "1" && !options.emulate;
  options.interpret_budget = kInterpretBudgetSeconds;
  return options;
}

}  // namespace

void CellTest::SetUp() {
  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  const uint64_t seed = StableHash(absl::StrCat(test.test_suite_name(), ".", test.name()));
  random_.seed(seed);
  RecordProperty(matrix::property::kSeed, absl::StrCat(seed));
  options_ = ValueOrThrow(OptionsOfCell());
  StartCoverage();

  const auto program =
      ValueOrThrow(ProgramFromText("empty (float[1] x) => (float[1] y) { y = Identity(x) }"));
  const absl::StatusOr<CompiledModel> model = ModelAccess::FromProgram(program).Compile(options_);
  if (absl::IsUnimplemented(model.status())) {
    RecordProperty(matrix::property::kRefused, std::string(model.status().message()));
    GTEST_SKIP() << model.status().message();
  }
  report_ = ValueOrThrow(model).report();
  ASSERT_TRUE(can_run() || Environment(matrix::kEvidenceVariable) != "ran")
      << "the engine does not find " << options_.gpu;
}

Options CellTest::OnlyWith(std::string_view axis, std::string_view value) const {
  Options changed = options_;
  const absl::Status status = changed.Set(axis, value);
  Require(status.ok(), status.message());
  if (!Contradicts(changed, axis)) return changed;
  [&] { GTEST_SKIP() << "this case is for " << axis << "=" << value; }();
  // GoogleTest takes this exception to mean that the outcome is recorded already.
  throw ::testing::AssertionException({::testing::TestPartResult::kSkip, __FILE__, __LINE__, ""});
}

void CellTest::Record(const Report& report) {
  if (!has_given_up_interpreting_ || report.evidence != Evidence::kInterpreted) {
    EXPECT_EQ(NameOf(report.evidence), NameOf(report_.evidence))
        << "a model's evidence is not its cell's";
  }
  report_.libraries.insert(report.libraries.begin(), report.libraries.end());
  for (const auto list :
       {&Report::paths, &Report::launched, &Report::fallbacks, &Report::simulated})
    (report_.*list).insert((report.*list).begin(), (report.*list).end());
}

void CellTest::TearDown() {
  if (report_.gpu.empty()) return;
  std::map<std::string, double> metrics = comparison_metrics_;
  for (const CompiledModel& model : models_) {
    Record(model.report());
    for (const auto& [name, value] : MetricsOf(model.counters()))
      metrics[name] = std::max(metrics[name], value);
  }
  EXPECT_EQ(FinishCoverage(report_), absl::OkStatus());
  // Tests share a kernel cache, so this says more about their order than about the engine.
  metrics.erase("compile_ms");
  if (error_) metrics["error"] = *error_;
  RecordProperty(matrix::property::kEvidence, std::string(NameOf(report_.evidence)));
  for (const auto& [name, value] : PropertiesOf(report_)) RecordProperty(name, value);
  for (const auto& [name, value] : metrics)
    RecordProperty(matrix::property::kMetricPrefix + name, absl::StrCat(value));
}

Tensor CellTest::Random(std::vector<int64_t> shape, double scale, DType dtype) {
  return RandomTensor(dtype, std::move(shape), random_(), scale);
}

Tensor CellTest::Filled(std::vector<int64_t> shape, double value, DType dtype) {
  const std::vector<double> values(ElementCount(shape), value);
  return FromVector(dtype, std::move(shape), values);
}

Subject CellTest::Load(std::string_view text, const TextModelOptions& parts,
                       const std::optional<Options>& other) {
  return Load(ValueOrThrow(ProgramFromText(text, parts)), other);
}

Subject CellTest::Load(std::shared_ptr<const Program> program,
                       const std::optional<Options>& other) {
  const Options& chosen = other ? *other : options_;
  for (const OptionAxis& axis : OptionAxes()) {
    EXPECT_FALSE(Contradicts(chosen, axis.name))
        << "the case changes the cell's " << axis.name << "; see OnlyWith";
  }
  Subject subject = LoadUnrecorded(std::move(program), chosen);
  models_.push_back(subject.model);
  return subject;
}

Subject CellTest::LoadUnrecorded(std::shared_ptr<const Program> program, const Options& options) {
  const CompiledModel model = ValueOrThrow(ModelAccess::FromProgram(program).Compile(options));
  return {std::move(program), options, model, model.NewContext()};
}

void CellTest::ExpectClose(std::span<const Tensor> actual, std::span<const Tensor> expected,
                           double tolerance) {
  const Deviation deviation = DeviationOf(actual, expected);
  if (std::isfinite(deviation.error)) error_ = std::max(error_.value_or(0), deviation.error);
  EXPECT_LE(deviation.error, tolerance)
      << "output " << deviation.output << ": " << deviation.detail;
}

bool CellTest::GivesUpInterpreting(const absl::Status& status) {
  if (!MayOnlyCompileLargeCalls() || !cuda::interpreted::IsOverBudget(status)) return false;
  has_given_up_interpreting_ = options_.compile_only = true;
  report_.evidence = Evidence::kCompiled;
  report_.fallbacks.insert(absl::StrCat("only compiled: ", status.message()));
  return true;
}

void CellTest::ReloadIfGivenUp(Subject& subject) {
  if (!has_given_up_interpreting_ || subject.options.compile_only) return;
  subject.options.compile_only = true;
  subject = LoadUnrecorded(subject.program, subject.options);
  models_.push_back(subject.model);
}

void CellTest::ExpectShapes(Subject& subject, const std::vector<Tensor>& inputs,
                            const std::vector<Tensor>& expected) {
  ReloadIfGivenUp(subject);
  const std::vector<TensorRef> types = ValueOrThrow(subject.context.Prepare(RefsOf(inputs)));
  ASSERT_EQ(types.size(), expected.size());
  for (size_t i = 0; i < types.size(); ++i)
    EXPECT_EQ(TypeText(types[i].dtype, types[i].shape),
              TypeText(expected[i].dtype(), expected[i].shape()));
}

void CellTest::ExpectOutputs(Subject& subject, const std::vector<Tensor>& inputs,
                             const std::vector<Tensor>& expected, std::optional<double> tolerance) {
  SCOPED_TRACE(absl::StrJoin(inputs, " ", [](std::string* out, const Tensor& input) {
    *out += TypeText(input.dtype(), input.shape());
  }));
  if (!can_run()) return ExpectShapes(subject, inputs, expected);
  if (!tolerance) {
    ShapeEnv env;
    tolerance =
        ToleranceOf(subject.options,
                    ToleranceOfFormats(
                        ValueOrThrow(ImportStatic(subject.program->whole(), inputs, env)).graph));
  }
  if (HasFailure()) return;
  const absl::StatusOr<RepeatedCalls> outcome =
      CallRepeatedly(subject.context, inputs, expected, *tolerance);
  if (GivesUpInterpreting(outcome.status())) return ExpectShapes(subject, inputs, expected);
  const RepeatedCalls calls = ValueOrThrow(outcome);
  error_ = std::max(error_, calls.largest_finite_error);
  EXPECT_LE(calls.last_deviation.error, *tolerance)
      << "call " << calls.failed_call.value_or(0) << ", output " << calls.last_deviation.output
      << ": " << calls.last_deviation.detail;
  if (calls.last_deviation.error > 0) ExpectExactIntegers(subject, inputs, expected);
  ExpectInterpreterToAgree(subject, inputs);
}

void CellTest::ExpectInterpreterToAgree(const Subject& subject, const std::vector<Tensor>& inputs) {
  const std::string target = ValueInCell("both_ways");
  if (target.empty()) return;
  Options options = subject.options;
  if (target != "itself") options.gpu = target;
  Agreement agreement;
  const absl::Status status = RunBothWays(subject.program, options, inputs, agreement);
  if (absl::IsUnimplemented(status)) {
    report_.fallbacks.insert(absl::StrCat("not compared: ", status.message()));
    ++comparison_metrics_["calls_not_compared"];
    return;
  }
  EXPECT_EQ(status, absl::OkStatus());
  for (const std::string& difference : agreement.differences) ADD_FAILURE() << difference;
  comparison_metrics_["compared_steps"] += agreement.steps;
  comparison_metrics_["exact_steps"] += agreement.exact_steps;
  comparison_metrics_["identical_steps"] += agreement.identical_steps;
  double& share = comparison_metrics_["share_of_bound"];
  share = std::max(share, agreement.largest_share_of_bound);
}

void CellTest::ExpectExactIntegers(Subject& subject, const std::vector<Tensor>& inputs,
                                   const std::vector<Tensor>& expected) {
  if (std::ranges::all_of(expected, IsFloat, &Tensor::dtype)) return;
  ShapeEnv env;
  const Graph graph = ValueOrThrow(ImportStatic(subject.program->whole(), inputs, env)).graph;
  const std::vector<int> exact = ExactOutputsOf(graph);
  if (exact.empty()) return;
  const std::vector<Tensor> actual = ValueOrThrow(subject.context.Run(inputs));
  for (const int i : exact)
    EXPECT_EQ(FirstDifference({&actual[i], 1}, {&expected[i], 1}), std::nullopt)
        << "no rounding reaches output " << i;
}

void CellTest::ExpectReference(Subject& subject, const std::vector<Tensor>& inputs,
                               std::optional<double> tolerance) {
  const std::vector<Tensor> expected = ValueOrThrow(RunReference(*subject.program, inputs));
  EXPECT_FALSE(std::ranges::all_of(expected, IsAllNan))
      << "the reference gives only NaN, so no wrong sum could show; if that is meant, pass the "
         "NaNs to ExpectOutputs";
  ExpectOutputs(subject, inputs, expected, tolerance);
}

bool CellTest::HasPath(const Subject& subject, std::string_view prefix) {
  const Report report = subject.model.report();
  return AnyStartsWith(report.paths, prefix) || AnyStartsWith(report.launched, prefix);
}

void CellTest::ExpectPath(const Subject& subject, std::string_view prefix) {
  const Report report = subject.model.report();
  const bool is_mark =
      prefix.starts_with("pass:") || prefix.starts_with("quant:") || prefix == "sparse:codegen";
  const bool is_launched = report.evidence != Evidence::kCompiled && !is_mark;
  const std::set<std::string>& paths = is_launched ? report.launched : report.paths;
  EXPECT_TRUE(AnyStartsWith(paths, prefix))
      << "no " << prefix << " among those " << (is_launched ? "launched: " : "planned: ")
      << absl::StrJoin(paths, ", ");
}

absl::Status CellTest::Call(Subject& subject, const std::vector<Tensor>& inputs) {
  ReloadIfGivenUp(subject);
  if (subject.model.report().evidence == Evidence::kCompiled)
    return subject.context.Prepare(RefsOf(inputs)).status();
  const absl::Status status = subject.context.Run(inputs).status();
  return GivesUpInterpreting(status) ? Call(subject, inputs) : status;
}

void CellTest::RecordLatency(const std::shared_ptr<const Program>& program,
                             const std::vector<Tensor>& inputs) {
  constexpr int kSamples = 15;
  if (report_.evidence != Evidence::kRan) return;
  // A time taken beside other cells on one GPU would mislead.
  if (on_gpu() && Environment(matrix::kExclusiveVariable) != "1") return;
  Options timed = options_;
  timed.poison_buffers = timed.verify_passes = false;
  Context context = ValueOrThrow(ModelAccess::FromProgram(program).Compile(timed)).NewContext();
  const ResidentCall call = ValueOrThrow(ResidentCall::Create(context, inputs));
  RecordProperty(matrix::property::kLatencyMs,
                 absl::StrJoin(ValueOrThrow(MeasureLatencies(context, call, kSamples, 0)), " "));
}

}  // namespace gauntlet
