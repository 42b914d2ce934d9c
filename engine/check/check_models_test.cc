#include "engine/check/check_models.h"

#include <cmath>
#include <filesystem>

#include "engine/api/model_access.h"
#include "engine/cases/case_dir.h"
#include "engine/check/judge_engine.h"
#include "engine/check/survey.h"
#include "engine/ir/graph_error.h"
#include "engine/testing/onnx_text.h"
#include "engine/testing/shorthands.h"
#include "gtest/gtest.h"
#include "support/write_file.h"

namespace gauntlet {
namespace {

using Verdict = CheckResult::Verdict;

// A case folder whose model negates {1, 2}.
std::string CaseExpecting(const std::string& name, const std::vector<double>& expected) {
  constexpr char kModel[] = "g (float[2] x) => (float[2] y) { y = Neg(x) }";
  const std::string folder = testing::TempDir() + name;
  EXPECT_TRUE(WriteDataSet({folder + "/test_data_set_0", {Counting({2})}, {Floats({2}, expected)}},
                           *ValueOrThrow(ProgramFromText(kModel)))
                  .ok());
  EXPECT_TRUE(WriteFile(folder + "/model.onnx", ValueOrThrow(ModelBytesFromText(kModel))).ok());
  return folder;
}

std::vector<CheckedCell> Checked(const CheckRequest& request) {
  CheckObserver silent;
  return ValueOrThrow(CheckModels(request, silent));
}

TEST(CheckModels, JudgesEachModelOnceInEachCell) {
  const std::string right = CaseExpecting("right", {-1, -2});
  const std::string wrong = CaseExpecting("wrong", {-1, 2});
  const std::vector<CheckedCell> all =
      Checked({.paths = {right, wrong, right}, .cells = {{.gpu = "cpu"}, {.gpu = "v100"}}});
  ASSERT_EQ(all.size(), 4);
  EXPECT_EQ(all[0].result.verdict, Verdict::kPassed);
  EXPECT_EQ(all[0].result.counters.calls, 3);
  EXPECT_EQ(all[1].result.verdict, Verdict::kRefused);
  EXPECT_EQ(all[2].result.verdict, Verdict::kFailed);
  EXPECT_EQ(all[2].result.message,
            "the model is wrong: test_data_set_0: unquantized and in its own types, output 'y' has "
            "error 1.79, above the tolerance of 0.0001; element 1 is -2, not 2");
  EXPECT_TRUE(RefusalIfAllRefused(all).ok());
  EXPECT_TRUE(absl::IsUnimplemented(RefusalIfAllRefused({&all[1], 1})));
}

TEST(CheckModels, AToleranceReplacesTheDefault) {
  const std::string path = CaseExpecting("near", {-1, -2.1});
  CheckRequest request{.paths = {path}, .cells = {{.gpu = "cpu"}}};
  EXPECT_EQ(Checked(request)[0].result.verdict, Verdict::kFailed);
  request.criteria.tolerance = 0.1;
  EXPECT_EQ(Checked(request)[0].result.verdict, Verdict::kPassed);
}

TEST(CheckModels, AModelThatAgreesWithTheReferenceIsNotReduced) {
  const std::string folder = testing::TempDir() + "reduced";
  const std::vector<CheckedCell> all = Checked({.paths = {CaseExpecting("stale", {0, 0})},
                                                .cells = {{.gpu = "cpu"}},
                                                .reduced_folder = folder});
  EXPECT_EQ(all[0].reduction,
            "not reduced: the engine agrees with the reference, so there is nothing to reduce");
  EXPECT_FALSE(std::filesystem::exists(folder));
}

TEST(BestCellOf, IsTheFastestThatRanAndPassed) {
  const auto cell = [](Verdict verdict, Evidence evidence, std::optional<double> latency,
                       int64_t bytes) {
    CheckedCell made{.result = {.verdict = verdict, .latency_ms = latency}};
    if (evidence != Evidence::kCompiled) made.result.losses[Metric::kError] = 0;
    made.result.report.evidence = evidence;
    made.result.counters.peak_memory_bytes = bytes;
    return made;
  };
  const std::vector<CheckedCell> cells = {cell(Verdict::kFailed, Evidence::kRan, 1, 1),
                                          cell(Verdict::kPassed, Evidence::kCompiled, {}, 1),
                                          cell(Verdict::kPassed, Evidence::kEmulated, 1, 9),
                                          cell(Verdict::kPassed, Evidence::kInterpreted, {}, 5),
                                          cell(Verdict::kPassed, Evidence::kRan, 4, 7),
                                          cell(Verdict::kPassed, Evidence::kRan, 3, 8)};
  EXPECT_EQ(BestCellOf(cells), &cells[5]);
  EXPECT_EQ(BestCellOf(std::span(cells).first(4)), &cells[3])
      << "with no speed known, the smallest";
  EXPECT_EQ(BestCellOf(std::span(cells).first(2)), nullptr);

  std::vector<CheckedCell> with_a_scheme = cells;
  CheckResult& fastest = with_a_scheme[5].result;
  ASSERT_TRUE(fastest.options.Set("quant", "int4-weight").ok());
  EXPECT_EQ(BestCellOf(with_a_scheme), &with_a_scheme[4]) << "it quantized no layer";
  fastest.report.paths.insert("quant:int4-weight");
  EXPECT_EQ(BestCellOf(with_a_scheme), &with_a_scheme[5]);
}

// The second part's verdict on a right layer, in a cell whose engine scales its result by `fault`.
std::string VerdictOnEngine(const std::string& axis, const std::string& value, double fault) {
  const auto layer = [](double factor) {
    return ValueOrThrow(ProgramFromText(
        "g (float[8,128] x) => (float[8,32] y) { p = MatMul(x, w) y = Mul(p, factor) }",
        {.initializers = {{"w", RandomTensor(DType::kF32, {128, 32}, 1)},
                          {"factor", Floats({}, {factor})}}}));
  };
  Options options{.gpu = "cpu"};
  EXPECT_TRUE(options.Set(axis, value).ok());
  Oracle oracle(layer(1), DataSets({{"set", {RandomTensor(DType::kF32, {8, 128}, 2)}}}), {});
  const ShowActivity silent = [](std::string_view) {};
  const MeasuredCell measured = ValueOrThrow(
      MeasureCell(ValueOrThrow(ModelAccess::FromProgram(layer(fault)).Compile(options)), oracle,
                  Goal({"y"}, {}, 1), /*is_lossy=*/value != "model", silent));
  const std::optional<Failure> failure =
      ValueOrThrow(JudgeEngine(oracle, options, measured, silent));
  return failure ? failure->message.substr(0, failure->message.find(" has error")) : "right";
}

TEST(JudgeEngine, AllowsASmallMultipleOfWhatTheTypesAndSchemeLose) {
  const std::string wrong = "the engine is wrong: set, call 1: output 'y'";
  for (const auto& [axis, value, fault] : {std::tuple("dtype", "model", 0.999),
                                           {"dtype", "fp16", 0.995},
                                           {"dtype", "bf16", 0.97},
                                           {"quant", "int8-weight", 0.97},
                                           {"quant", "fp8-row", 0.85},
                                           {"quant", "int4-weight", 0.6},
                                           {"quant", "nvfp4", 0.5}}) {
    EXPECT_EQ(VerdictOnEngine(axis, value, 1), "right") << value;
    EXPECT_EQ(VerdictOnEngine(axis, value, fault), wrong) << value;
    EXPECT_EQ(VerdictOnEngine(axis, value, NAN), wrong) << value;
  }
}

TEST(JudgeEngine, SeesSmallValuesThatOnlyTheCellLoses) {
  const auto scaled = [](double small) {
    return ValueOrThrow(ProgramFromText("g (float[8,2] x) => (float[8,2] y) { y = Mul(x, sizes) }",
                                        {.initializers = {{"sizes", Floats({2}, {500, small})}}}));
  };
  const Options options{.gpu = "cpu"};
  Oracle oracle(scaled(0.002), DataSets({{"set", {RandomTensor(DType::kF32, {8, 2}, 2)}}}), {});
  const ShowActivity silent = [](std::string_view) {};
  for (const double small : {0.002, 0.0}) {
    const MeasuredCell measured = ValueOrThrow(
        MeasureCell(ValueOrThrow(ModelAccess::FromProgram(scaled(small)).Compile(options)), oracle,
                    Goal({"y"}, {}, 1), /*is_lossy=*/false, silent));
    EXPECT_EQ(ValueOrThrow(JudgeEngine(oracle, options, measured, silent)).has_value(), small == 0);
  }
}

TEST(SurveyModel, SeesTypesSizeAndRoundingsAcrossAGraphBreak) {
  const auto program = ValueOrThrow(ProgramFromText(
      R"(g (float[64,64] x) => (float[64,64] y, int64[?,?] exact, int64[?,?] rounded) {
           exact = NonZero(x)
           half = Cast<to=10>(x)
           product = MatMul(half, half)
           rounded = NonZero(product)
           y = Cast<to=1>(product)
         })"));
  const Survey survey = ValueOrThrow(
      SurveyModel(*program, std::vector{RandomTensor(DType::kF32, {64, 64}, 1)}, {.gpu = "cpu"}));
  EXPECT_EQ(survey.tolerance, 0.01);
  EXPECT_GT(survey.work, 64 * 64 * 64);
  EXPECT_EQ(survey.is_rounded, std::vector({true, false, true}));
  EXPECT_EQ(survey.layers, std::vector<std::string>{"product"});
}

}  // namespace
}  // namespace gauntlet
