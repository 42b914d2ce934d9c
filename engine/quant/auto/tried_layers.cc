#include "engine/quant/auto/tried_layers.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "engine/eval/evaluator.h"
#include "engine/quant/auto/layer_trials.h"
#include "engine/quant/layers.h"
#include "engine/quant/quantize.h"

namespace gauntlet {
namespace {

constexpr int64_t kSampledRows = 16;
constexpr int64_t kSampledColumns = 64;
// What a CPU can run some dozens of times in a few minutes.
constexpr int64_t kMostWeightsWithoutDevice = 400'000'000;

int64_t RowsOf(const Node& layer, const ShapeEnv& env) {
  return env.Hint(Product(std::span(layer.type.shape).first(layer.type.rank() - 1)));
}

absl::StatusOr<std::vector<Value>> FindLayers(const Graph& graph, const ShapeEnv& env,
                                              const Options& options, Reporter& reporter) {
  std::vector<Value> layers;
  int64_t weights = 0;
  for (Value value = 0; value < graph.size(); ++value) {
    if (!IsQuantizable(graph, value) || !IsIncluded(graph, value, options.quant) ||
        MatchesLayer(options.keep_fp32, graph, value))
      continue;
    weights += Product(graph[graph[value].operands[1]].type.shape).constant();
    if (RowsOf(graph[value], env) > 0) {
      layers.push_back(value);
    } else {
      reporter.Note(&Report::decisions,
                    absl::StrCat("quant=auto: ", LayerNameOf(graph[value]),
                                 " stays as it is: the sample gave it no rows"));
    }
  }
  if (CanRunTrials(reporter.report()) || weights <= kMostWeightsWithoutDevice) return layers;
  return Refusal("quant=auto has to run the model, which is too large to run without its GPU");
}

// The graph with two more outputs for each layer: some rows of its input, and of its weight.
Graph WithProbes(const Graph& graph, ShapeEnv& env, std::span<const Value> layers) {
  Builder b(env);
  std::vector<Value> moved;
  std::vector<Value> outputs;
  const auto some_rows = [&](Value matrix, int64_t rows, int64_t most) {
    const int64_t count = std::min(rows, most);
    const Value flat = b.Reshape(
        matrix,
        {FloorDiv(Product(b.shape(matrix)), b.shape(matrix).back()), b.shape(matrix).back()});
    return b.SliceAxis(flat, 0, 0, count, rows / count);
  };
  for (const Node& node : graph.nodes) {
    std::vector<Value> operands;
    for (Value operand : node.operands) operands.push_back(moved[operand]);
    moved.push_back(b.AddLike(node, operands));
  }
  for (Value output : graph.outputs) outputs.push_back(moved[output]);
  for (Value layer : layers) {
    const Node& node = graph[layer];
    outputs.push_back(some_rows(moved[node.operands[0]], RowsOf(node, env), kSampledRows));
    outputs.push_back(
        some_rows(moved[node.operands[1]], node.type.shape.back().constant(), kSampledColumns));
  }
  return std::move(b).Finish(std::move(outputs));
}

std::string_view ReasonFor(const LayerTrials& layer, int chosen) {
  bool has_quicker = false;
  for (int i = 1; i < std::ssize(layer); ++i)
    has_quicker |= Gains(layer, i) && layer[i].seconds < layer[chosen].seconds;
  if (has_quicker) return "quicker ones cost too much of the error budget";
  return chosen == 0 ? "no candidate speeds it up" : "the quickest";
}

}  // namespace

Quantization TriedLayers::QuantizationOf(const Selection& selection,
                                         const Quantization& request) const {
  // The patterns decide whether layers are merged, and so what they are called.
  Quantization quantization{.include = request.include, .exclude = request.exclude};
  for (size_t i = 0; i < names.size(); ++i)
    quantization.layers[names[i]] = candidates[selection[i]];
  return quantization;
}

std::vector<std::string> TriedLayers::Explain(const Selection& selection) const {
  if (names.empty()) return {"quant=auto: there is no layer to quantize"};
  std::string considered;
  for (const Quantizer& candidate : std::span(candidates).subspan(1))
    absl::StrAppend(&considered, considered.empty() ? "" : ", ", candidate.ToString());
  std::vector<std::string> lines = {"quant=auto: candidates: " +
                                    (considered.empty() ? "none on this device" : considered)};
  size_t width = 0;
  for (const std::string& name : names) width = std::max(width, name.size());
  double before = 0;
  double after = 0;
  for (size_t i = 0; i < names.size(); ++i) {
    const Trial& chosen = trials[i][selection[i]];
    before += trials[i][0].seconds;
    after += chosen.seconds;
    lines.push_back(
        absl::StrFormat("quant=auto: layer %-*s %-12s %8.1f us (was %8.1f)  error %.4f  %s",
                        static_cast<int>(width), names[i], candidates[selection[i]].ToString(),
                        chosen.seconds * 1e6, trials[i][0].seconds * 1e6, chosen.error,
                        ReasonFor(trials[i], selection[i])));
  }
  lines.push_back(absl::StrFormat("quant=auto: layers take %.1f us (was %.1f), %s", after * 1e6,
                                  before * 1e6,
                                  are_timed ? "as timed here" : "an estimate from a cost model"));
  return lines;
}

// The interpreter's times say nothing about a GPU's.
bool CanRunTrials(const Report& report) {
  return report.evidence != Evidence::kCompiled && report.evidence != Evidence::kInterpreted;
}

absl::StatusOr<std::vector<Tensor>> TryLayers(const Graph& graph, const ShapeEnv& env,
                                              std::span<const Tensor> inputs,
                                              const Options& options, const TrialCompiler& compiler,
                                              Reporter& reporter, TriedLayers& tried) {
  tried.candidates = CandidatesFor(compiler.backend.capabilities());
  tried.are_timed = CanRunTrials(reporter.report());
  ABSL_ASSIGN_OR_RETURN(const std::vector<Value> layers, FindLayers(graph, env, options, reporter));
  if (layers.empty()) return std::vector<Tensor>();
  ShapeEnv probed_env = env;
  const Graph probed = WithProbes(graph, probed_env, layers);
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                        tried.are_timed ? RunTrial(compiler, probed, probed_env, {}, inputs)
                                        : EvaluateGraph(probed, inputs, probed_env.hints()));
  std::vector<LayerSample> samples;
  for (Value layer : layers) {
    const Node& node = graph[layer];
    const size_t first = graph.outputs.size() + 2 * samples.size();
    tried.names.push_back(LayerNameOf(node));
    samples.push_back({.rows = RowsOf(node, env),
                       .columns = node.type.shape.back().constant(),
                       .has_bias = node.operands.size() == 3,
                       .activation = node.attributes.fn,
                       .x = outputs[first],
                       .w = outputs[first + 1]});
  }
  std::unique_ptr<Executor> executor;
  if (tried.are_timed) {
    ABSL_ASSIGN_OR_RETURN(executor, compiler.backend.NewExecutor());
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<LayerTrials> trials,
                        TryCandidates(samples, tried.candidates, compiler, executor.get()));
  tried.trials.insert(tried.trials.end(), trials.begin(), trials.end());
  outputs.resize(graph.outputs.size());
  return outputs;
}

}  // namespace gauntlet
