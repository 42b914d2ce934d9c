#include "absl/strings/str_cat.h"
#include "engine/cases/case_dir.h"
#include "engine/compare/compare.h"
#include "engine/eval/evaluator.h"
#include "engine/ir/text.h"
#include "engine/onnx/load.h"
#include "engine/passes/pass_test_util.h"
#include "engine/reference/run_reference.h"
#include "engine/testing/onnx_text.h"
#include "engine/testing/symbolic_import.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<std::string> Changes(PassOptions options) {
  std::vector<std::string> dumped;
  options.dump = [&](std::string_view pass, const Graph& /*graph*/) { dumped.emplace_back(pass); };
  ShapeEnv env;
  Graph graph = ParseGraph("%x = input f32[2,2]" + WeightLine("w", {2, 2}) +
                               "%p = linear(%x, %w)\n%q = mul(%p, 1)\n%y = relu(%q)\nreturn %y",
                           env)
                    .value();
  PassRunner runner(env, options);
  EXPECT_EQ(runner.Optimize(graph), absl::OkStatus());
  EXPECT_EQ(dumped, runner.changed());
  return dumped;
}

TEST(Pipeline, ReportsDumpsAndDisablesByName) {
  EXPECT_THAT(Changes({}), ElementsAre("simplify", "fuse-epilogues"));
  EXPECT_THAT(Changes({.fusion = false}), ElementsAre("simplify"));
  EXPECT_THAT(Changes({.disabled = {"fuse-epilogues"}}), ElementsAre("simplify"));
}

TEST(Pipeline, NamesTheGuiltyPass) {
  ShapeEnv env;
  Graph graph = ParseGraph("%x = input f32[2]\n%y = is_nan(%x)\nreturn %y", env).value();
  const PassOptions options = {.verify = true};
  PassRunner runner(env, options);
  const Pass mistypes = [](Graph copy, ShapeEnv& /*env*/) {
    copy.nodes[1].attributes.fn = ScalarFn::kExp;
    return copy;
  };
  EXPECT_THAT(runner.Run("mistypes", mistypes, graph).message(),
              HasSubstr("pass 'mistypes': %1 (map, from %y): it says bool[2]"));
  const Pass miswires = [](Graph copy, ShapeEnv& /*env*/) {
    copy.outputs = {0};
    return copy;
  };
  EXPECT_THAT(runner.Run("miswires", miswires, graph).message(),
              HasSubstr("pass 'miswires': it changed the types"));
}

TEST(Pipeline, TakesAChainOfAHundredThousandNodes) {
  constexpr int kNodes = 100'000;
  std::string text =
      absl::StrCat("chain (float[n] v0) => (float[n] v", kNodes, ") <float one = {1}> {\n");
  for (int i = 0; i < kNodes; ++i) absl::StrAppend(&text, "v", i + 1, " = Add(v", i, ", one)\n");
  const auto program = ProgramFromText(text + "}").value();
  const std::vector<Tensor> inputs = {Tensor::Zeros(DType::kF32, {2}).value()};
  ShapeEnv env;
  const Graph graph = Optimize(ImportSymbolic(*program, inputs, env)->graph, env, {}).value();
  EXPECT_THAT(EvaluateGraph(graph, inputs, env.hints())->at(0).values<float>(),
              ElementsAre(kNodes, kNodes));
}

struct Expected {
  std::string model;
  int attentions;
};

class ExportedModel : public testing::TestWithParam<Expected> {};

TEST_P(ExportedModel, OneSymbolicGraphServesEveryDataSet) {
  const ModelCase model = ReadCase("suites/models/cases/" + GetParam().model).value();
  for (const bool channels_last : {false, true}) {
    ShapeEnv env;
    const Imported imported =
        ImportSymbolic(*model.program, model.data_sets[0].inputs, env).value();
    const Graph graph =
        Optimize(imported.graph, env, {.channels_last = channels_last, .verify = true}).value();
    EXPECT_EQ(CountNodes(graph, Op::kAttention), GetParam().attentions);
    for (const DataSet& data : model.data_sets) {
      const std::optional<Bindings> bindings = BindSymbols(*model.program, data.inputs, env);
      ASSERT_TRUE(bindings.has_value()) << data.path << " breaks a guard";
      EXPECT_EQ(FirstDifference(EvaluateGraph(graph, data.inputs, *bindings).value(), data.outputs,
                                {.of_largest = 1e-4}),
                std::nullopt)
          << data.path;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Cases, ExportedModel,
                         testing::ValuesIn(std::vector<Expected>{{"bert", 2},
                                                                 {"gpt2_past", 2},
                                                                 {"flux", 3},
                                                                 {"controlnet", 6},
                                                                 {"unet_inpaint", 21},
                                                                 {"tensor_product", 0},
                                                                 {"llama", 1},
                                                                 {"gemma2", 1},
                                                                 {"gpt2_eager", 1},
                                                                 {"t5", 3},
                                                                 {"deberta", 1},
                                                                 {"resnet", 0},
                                                                 {"swin", 3},
                                                                 {"vit", 1},
                                                                 {"detector", 0},
                                                                 {"warper", 0},
                                                                 {"video", 0},
                                                                 {"whisper", 3},
                                                                 {"wav2vec2", 1},
                                                                 {"vocoder", 0},
                                                                 {"keywords", 0},
                                                                 {"autoencoder", 2},
                                                                 {"sd3", 2}}),
                         [](const auto& test) { return test.param.model; });

TEST(FullSizeModel, FluxFusesEveryAttentionAndHoldsNoWeightOnTheHost) {
  const auto program =
      LoadOnnx("suites/models/full/flux_dev.onnx", {.random_weights = true}).value();
  std::vector<Tensor> inputs;
  for (const DeclaredTensor& input : program->inputs()) {
    std::vector<int64_t> shape;
    for (const DeclaredAxis& axis : *input.shape) shape.push_back(axis.size.value_or(2));
    inputs.push_back(Tensor::Zeros(*input.dtype, shape).value());
  }
  ShapeEnv env;
  const Graph graph = Optimize(ImportSymbolic(*program, inputs, env)->graph, env, {}).value();
  EXPECT_EQ(CountNodes(graph, Op::kAttention), 57);
  EXPECT_EQ(CountNodes(graph, Op::kReduce) + CountNodes(graph, Op::kMatMul), 0);
  int64_t bytes = 0;
  for (const Node& node : graph.nodes) bytes += node.tensor.bytes();
  EXPECT_LT(bytes, 1 << 20);
}

TEST(Pipeline, ListsEachPassOnce) {
  EXPECT_THAT(PassNames(), ::testing::IsSupersetOf({"simplify", "fuse-norms", "channels-last"}));
  EXPECT_EQ(std::ranges::count(PassNames(), "simplify"), 1);
}

TEST(Pipeline, BlamesNoPassForAGraphThatCameBroken) {
  ShapeEnv env;
  Graph graph = ParseGraph("%x = input f32[2]\n%y = is_nan(%x)\nreturn %y", env).value();
  graph.nodes[1].attributes.fn = ScalarFn::kExp;
  EXPECT_THAT(Optimize(graph, env, {.verify = true}).status().message(),
              HasSubstr("before any pass"));
}

}  // namespace
}  // namespace gauntlet
