// Reading models: what is accepted, and what bad input is told.

#include "engine/onnx/load.h"

#include <filesystem>
#include <random>

#include "engine/cases/case_dir.h"
#include "engine/compare/compare.h"
#include "engine/onnx/read/mapped_file.h"
#include "engine/program/evaluate_piece.h"
#include "engine/testing/shorthands.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "support/write_file.h"

namespace gauntlet {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;

std::string NewFolder() {
  const fs::path folder =
      fs::path(testing::TempDir()) / testing::UnitTest::GetInstance()->current_test_info()->name();
  fs::remove_all(folder);
  fs::create_directories(folder / "model");
  return folder / "model";
}

std::string ErrorOf(const std::string& bytes) {
  return std::string(ParseOnnx(bytes, "m.onnx").status().message());
}

TEST(Load, NamesAFileThatIsNoModel) {
  EXPECT_EQ(LoadOnnx("absent.onnx").status(), absl::NotFoundError("absent.onnx: no such file"));
  EXPECT_THAT(LoadOnnx("engine").status().message(),
              HasSubstr("engine: the folder has no model.onnx; give the path"));
  EXPECT_THAT(LoadOnnx("/dev/null").status().message(), HasSubstr("not a regular file"));
  EXPECT_EQ(ErrorOf(""), "m.onnx: the file is empty");
  EXPECT_THAT(ErrorOf("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"),
              HasSubstr("m.onnx: this is a Git LFS pointer"));
}

TEST(Load, TakesTheModelOfACaseFolder) {
  EXPECT_EQ(LoadOnnx("suites/models/cases/bert").status(), absl::OkStatus());
}

TEST(Load, RejectsEveryCutOfAModel) {
  const MappedFile file = MapFile("suites/models/cases/tensor_product/model.onnx").value();
  for (size_t length = 0; length < file.bytes.size(); ++length) {
    const auto program = ParseOnnx(std::string(file.bytes.substr(0, length)), "m.onnx");
    ASSERT_TRUE(absl::IsInvalidArgument(program.status())) << length << ": " << program.status();
  }
}

TEST(Load, GivesAnErrorOrAResultWhateverByteIsDamaged) {
  const ModelCase whole = ReadCase("suites/models/cases/keywords").value();
  const std::string bytes(MapFile("suites/models/cases/keywords/model.onnx")->bytes);
  std::mt19937_64 random(1);
  int loaded = 0;
  for (int round = 0; round < 400; ++round) {
    std::string damaged = bytes;
    damaged[random() % damaged.size()] ^= static_cast<char>(1 << random() % 8);
    const auto program = ParseOnnx(damaged, "m.onnx");
    ShapeEnv env;
    const absl::Status status =
        program.ok() ? ImportStatic((*program)->whole(), whole.data_sets[0].inputs, env).status()
                     : program.status();
    loaded += program.ok() ? 1 : 0;
    EXPECT_TRUE(status.ok() || absl::IsInvalidArgument(status) || absl::IsUnimplemented(status))
        << status;
  }
  EXPECT_GT(loaded, 50);
}

TEST(Load, RejectsATensorThatClaimsMoreThanItHas) {
  EXPECT_EQ(Outputs("g () => (float[] w) <float[1000000,1000000] w = {1}> {}", {}),
            "model: tensor 'w': f32[1000000,1000000] needs 1000000000000 values, and there are 1");
  EXPECT_THAT(Outputs("g () => (float[] w) <float[4294967296,4294967296] w = {1}> {}", {}),
              HasSubstr("is too large"));
}

TEST(Load, ListsAllUnsupportedOperatorsWithTheirNodes) {
  const auto program = ProgramFromText(R"(g (float[2] x, bool c) => (float[2] y) {
    a = RandomUniformLike(x)
    b = local.Mystery(a)
    y = If(c) <then_branch = t () => (float[2] p) { p = RandomUniformLike(b) },
               else_branch = e () => (float[2] q) { q = Identity(b) }> })");
  EXPECT_EQ(program.status(),
            absl::UnimplementedError(
                "model: unsupported operators:\n"
                "  RandomUniformLike in nodes 'a', 'p'\n  local.Mystery in node 'b'"));
  EXPECT_THAT(Outputs("g (float x) => (float y) { y = Relu(x) }", {}, {.opset = 99}),
              HasSubstr("opset 99 is not supported"));
}

TEST(Load, NamesANodeThatIsMalformed) {
  EXPECT_THAT(Outputs("g (float x) => (float y) { y = Relu(z) }", {}),
              HasSubstr("node 'y' (Relu): 'z' is not defined"));
  EXPECT_THAT(Outputs("g (float x) => (float y) { y = Relu(z) z = Relu(y) }", {}),
              HasSubstr("depends on itself"));
  EXPECT_THAT(Outputs("g (float x) => (float y) { y = Relu(x) y = Neg(x) }", {}),
              HasSubstr("'y' is defined twice"));
  EXPECT_THAT(Outputs("g (float x) => (float y) { y = Relu <axis = 1> (x) }", {}),
              AllOf(HasSubstr("node 'y'"), HasSubstr("axis")));
  EXPECT_EQ(Outputs("g (float[n] a, float[m] b) => (float[] y) { y = Add(a, b) }",
                    {Counting({2}), Counting({3})}),
            "model: node 'y' (Add): shapes [2] and [3] do not broadcast");
}

TEST(Load, SortsNodesAndLeavesInitializersOutOfTheInputs) {
  EXPECT_EQ(
      Outputs("g (float x, float w) => (float y) <float w = {3}> { y = Neg(z) z = Mul(x, w) }",
              {Floats({}, {2})}),
      "f32[] -6");
}

TEST(Load, InlinesLocalFunctionsWithTheirAttributes) {
  EXPECT_EQ(
      Outputs(
          R"(g (float[2] x) => (float[2] y, float[2] z) { y = local.Twice <slope = 3.0> (x) z = local.Leak(x) }
    <domain: "local", opset_import: ["" : 23, "local" : 1]>
    Twice <slope> (a) => (b) { t = local.Leak <by: float = @slope> (a) b = local.Leak <by: float = @slope> (t) }
    <domain: "local", opset_import: ["" : 23]>
    Leak <by: float = 0.5> (a) => (t) { t = LeakyRelu <alpha: float = @by> (a) })",
          {Floats({2}, {-1, 1})}),
      "f32[2] -9 1; f32[2] -0.5 1");
  EXPECT_THAT(Outputs(R"(g (float x) => (float y) { y = local.F(x) }
    <domain: "local", opset_import: ["local" : 1]> F (a) => (b) { b = local.F(a) })",
                      {}),
              HasSubstr("call itself"));
}

TEST(CheckInputs, NamesTheInputAndTheAxis) {
  constexpr char kModel[] = "g (float[n,2] a, float[n] b) => (float[] y) { y = Neg(a) }";
  EXPECT_EQ(Outputs(kModel, {Counting({1, 2})}), "model takes 2 inputs (a, b), not 1");
  EXPECT_EQ(Outputs(kModel, {Counting({1, 3}), Counting({1})}),
            "model: input 'a' is f32[1,3], and the model takes f32[n,2]: axis 1 must be 2");
  EXPECT_THAT(Outputs(kModel, {Counting({2}), Counting({1})}), HasSubstr("the rank differs"));
  EXPECT_THAT(Outputs(kModel, {Counting({1, 2}), Longs({1}, {1})}),
              HasSubstr("input 'b' is i64[1]"));
}

TEST(CheckInputs, LetsAxesOfOneNameDifferAndPointsThemOutInAFailure) {
  const std::vector<Tensor> inputs = {Counting({2}), Counting({3})};
  EXPECT_EQ(
      Outputs("g (float[n] a, float[n] b) => (float[] y) { y = Concat <axis = 0> (a, b) }", inputs),
      "f32[5] 1 2 1 2 3");
  EXPECT_THAT(Outputs("g (float[n] a, float[n] b) => (float[] y) { y = Add(a, b) }", inputs),
              AllOf(HasSubstr("do not broadcast"),
                    HasSubstr("axis 0 is 'n', which is 2 in axis 0 of input 'a'")));
}

TEST(Load, TakesAnInputWithADefaultOnRequest) {
  const std::string bytes =
      ModelBytesFromText("g (float w, float x) => (float y) <float w = {3}> { y = Sub(x, w) }")
          .value();
  const auto program = ValueOrThrow(ParseOnnx(bytes, "m", {.overridden_inputs = {"w"}}));
  EXPECT_EQ(Written(RunReference(*program, {{Floats({}, {10}), Floats({}, {1})}})), "f32[] 9");
  EXPECT_THAT(ParseOnnx(bytes, "m", {.overridden_inputs = {"x"}}).status().message(),
              HasSubstr("no input 'x' with a default"));
}

// A model that gives two floats from `offset` in the file at `location`.
std::string ExternalOutputs(const std::string& folder, const std::string& location,
                            int offset = 0) {
  const std::string text = absl::StrCat(R"(g () => (float[2] w) <float[2] w = ["location": ")",
                                        location, R"(", "offset": ")", offset, R"("]> {})");
  EXPECT_EQ(WriteFile(folder + "/model.onnx", ModelBytesFromText(text).value()), absl::OkStatus());
  const auto program = LoadOnnx(folder + "/model.onnx");
  return Written(program.ok() ? RunReference(**program, {}) : program.status());
}

void WriteFloats(const std::string& path, const std::string& padding = "") {
  const Tensor values = Counting({3});
  ASSERT_EQ(WriteFile(path, padding + std::string(static_cast<const char*>(values.data()),
                                                  values.bytes())),
            absl::OkStatus());
}

TEST(ExternalData, IsReadAtAnyOffsetWithinItsFile) {
  const std::string folder = NewFolder();
  WriteFloats(folder + "/w.bin");
  WriteFloats(folder + "/odd.bin", "x");
  EXPECT_EQ(ExternalOutputs(folder, "w.bin", 4), "f32[2] 2 3");
  EXPECT_EQ(ExternalOutputs(folder, "./odd.bin", 1), "f32[2] 1 2");
  EXPECT_THAT(ExternalOutputs(folder, "w.bin", 8),
              HasSubstr("needs 8 bytes at offset 8 of 'w.bin', which has 12"));
  EXPECT_THAT(ExternalOutputs(folder, "w.bin", -4), HasSubstr("the offset '-4'"));
}

TEST(ExternalData, HasNoLengthIfThatIsZero) {
  const std::string folder = NewFolder();
  WriteFloats(folder + "/w.bin");
  EXPECT_EQ(ExternalOutputs(folder, R"(w.bin", "length": "0)"), "f32[2] 1 2");
}

TEST(ExternalData, StaysInsideTheModelsFolder) {
  const std::string folder = NewFolder();
  const std::string outside = fs::path(folder).parent_path() / "outside.bin";
  WriteFloats(outside);
  fs::create_symlink(outside, folder + "/link.bin");
  for (const std::string& location :
       std::vector<std::string>{"../outside.bin", "a/../../outside.bin", outside, "link.bin", ""}) {
    EXPECT_THAT(ExternalOutputs(folder, location), HasSubstr("is not inside the model's folder"))
        << location;
  }
}

TEST(ExternalData, MayBeLinkedBesideALinkedModel) {
  const std::string blobs = NewFolder();
  WriteFloats(blobs + "/blob");
  ExternalOutputs(blobs, "w.bin");
  const fs::path snapshot = fs::path(blobs).parent_path() / "snapshot";
  fs::create_directory(snapshot);
  fs::create_symlink(blobs + "/model.onnx", snapshot / "model.onnx");
  fs::create_symlink(blobs + "/blob", snapshot / "w.bin");
  EXPECT_EQ(Written(RunReference(*LoadOnnx(snapshot / "model.onnx").value(), {})), "f32[2] 1 2");
}

TEST(RandomWeights, StandInOnlyOnRequestAndKeepFp16Finite) {
  constexpr char kPath[] = "suites/models/full/minilm_l6.onnx";
  EXPECT_THAT(LoadOnnx(kPath).status().message(), HasSubstr("minilm_l6.onnx.data: no such file"));
  const auto outputs = RunReference(*LoadOnnx(kPath, {.random_weights = true}).value(),
                                    {{Longs({1, 3}, {5, 6, 7}), Longs({1, 3}, {1, 1, 1})}});
  double squares = 0;
  for (double value : ToVector<double>(outputs.value()[0])) squares += value * value;
  EXPECT_NEAR(squares / static_cast<double>((*outputs)[0].size()), 1, 0.3);
}

TEST(ExportedCases, GiveTheirExpectedOutputsOnTheReference) {
  int data_sets = 0;
  for (const char* root :
       {"suites/models/cases", "suites/models/quantized", "suites/models/ort_operators"}) {
    for (const auto& entry : fs::directory_iterator(root)) {
      if (!entry.is_directory()) continue;
      const ModelCase model = ValueOrThrow(ReadCase(entry.path()));
      for (const DataSet& data : model.data_sets) {
        EXPECT_EQ(FirstDifference(ValueOrThrow(RunReference(*model.program, data.inputs)),
                                  data.outputs, {.of_largest = 1e-4}),
                  std::nullopt)
            << data.path;
        ++data_sets;
      }
    }
  }
  EXPECT_GE(data_sets, 60);
}

}  // namespace
}  // namespace gauntlet
