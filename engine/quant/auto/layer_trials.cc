#include "engine/quant/auto/layer_trials.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "engine/compare/compare.h"
#include "engine/eval/evaluator.h"
#include "engine/quant/encode.h"
#include "engine/quant/quantize.h"
#include "engine/threads/thread_pool.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

using Scheme = Quantizer::Scheme;
// All that the time of a layer depends on.
struct LayerShape {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  DType dtype;
  bool has_bias;
  ScalarFn activation;

  auto operator<=>(const LayerShape&) const = default;
};

LayerShape ShapeOf(const LayerSample& layer) {
  return {.rows = layer.rows,
          .depth = layer.x.shape()[1],
          .columns = layer.columns,
          .dtype = layer.x.dtype(),
          .has_bias = layer.has_bias,
          .activation = layer.activation};
}

// A launch, plus the longer of the arithmetic and the traffic, on a large GPU.
double EstimateSeconds(const LayerShape& shape, const Quantizer& quantizer) {
  constexpr double kLaunch = 3e-6;
  constexpr double kBytesPerSecond = 2e12;
  const auto rows = static_cast<double>(shape.rows);
  const auto depth = static_cast<double>(shape.depth);
  const auto columns = static_cast<double>(shape.columns);
  const auto width = static_cast<double>(ElementBytes(shape.dtype));
  const auto gemm = [&](double weight_bytes, double flops_per_second) {
    return kLaunch + std::max(2 * rows * depth * columns / flops_per_second,
                              (depth * columns * weight_bytes + rows * (depth + columns) * width) /
                                  kBytesPerSecond);
  };
  const auto pass = [&](double bytes) { return kLaunch + bytes / kBytesPerSecond; };
  const double plain = gemm(width, width == 2 ? 4e14 : 4e13);
  const Scheme scheme = quantizer.scheme();
  if (scheme == Scheme::kNone) return plain;
  if (IsWeightOnly(scheme)) {
    const double code_bytes = scheme == Scheme::kInt4Weight ? 0.5625 : 1;
    return rows <= 32 && width == 2 ? gemm(code_bytes, 1e14)
                                    : plain + pass(depth * columns * (code_bytes + width));
  }
  const bool is_fp4 = scheme == Scheme::kNvfp4;
  double seconds =
      pass(rows * depth * (width + 1)) + (is_fp4 ? gemm(0.5625, 16e14) : gemm(1, 8e14));
  // One scale for a whole tensor takes a pass of its own, and so does a rescaling after the GEMM.
  if (is_fp4 || scheme == Scheme::kFp8Tensor) seconds += pass(rows * depth * width);
  if (is_fp4 || scheme == Scheme::kInt8Dynamic) seconds += pass(rows * columns * (4 + width));
  return seconds;
}

// The sample's elements, over and over.
Value Repeated(Builder& b, const Tensor& sample, int64_t rows) {
  const Value source = b.Constant(sample);
  return b.Gather(
      source,
      b.MapScalar(ScalarFn::kMod, b.Iota({rows}, 0), static_cast<double>(sample.shape()[0])), 0);
}

// All shapes go into one plan, so that their kernels compile together.
absl::StatusOr<std::vector<double>> TimeOnDevice(std::span<const LayerSample* const> layers,
                                                 const Quantizer& quantizer,
                                                 const TrialCompiler& compiler,
                                                 Executor& executor) {
  ShapeEnv env;
  Builder b(env);
  std::vector<Value> outputs;
  std::vector<std::shared_ptr<void>> memory;
  Call call;
  for (const LayerSample* layer : layers) {
    b.set_origin(absl::StrCat(outputs.size()));
    const DType dtype = layer->x.dtype();
    ABSL_ASSIGN_OR_RETURN(Tensor x, Tensor::Zeros(dtype, {layer->rows, layer->x.shape()[1]}));
    for (int64_t done = 0; done < x.bytes(); done += layer->x.bytes()) {
      std::memcpy(static_cast<char*>(x.mutable_data()) + done, layer->x.data(),
                  std::min(layer->x.bytes(), x.bytes() - done));
    }
    Node linear{
        .op = Op::kLinear,
        .type = {dtype},
        .operands = {b.Input({dtype, ToShape(x.shape())}), Repeated(b, layer->w, layer->columns)},
        .attributes = {.fn = layer->activation}};
    if (layer->has_bias) linear.operands.push_back(b.Cast(b.Iota({layer->columns}, 0), dtype));
    outputs.push_back(b.Add(std::move(linear)));
    ABSL_ASSIGN_OR_RETURN(memory.emplace_back(), executor.Allocate(x.bytes()));
    call.inputs.push_back({.data = memory.back().get(), .on_device = true});
    ABSL_RETURN_IF_ERROR(executor.Copy({x.mutable_data()}, call.inputs.back(), x.bytes(), nullptr));
    ABSL_ASSIGN_OR_RETURN(memory.emplace_back(),
                          executor.Allocate(layer->rows * layer->columns * ElementBytes(dtype)));
    call.outputs.push_back({.data = memory.back().get(), .on_device = true});
  }
  const Quantization quantization{.quantizer = quantizer};
  ABSL_ASSIGN_OR_RETURN(Plan plan, compiler.plan(std::move(b).Finish(outputs), env, quantization));
  ABSL_ASSIGN_OR_RETURN(call.executable,
                        compiler.backend.Compile(std::make_shared<Plan>(std::move(plan))));

  std::vector<double> least(layers.size(), HUGE_VAL);
  for (int round = 0; round < 2; ++round) {
    std::vector<StepProfile> steps;
    call.profile = &steps;
    ABSL_RETURN_IF_ERROR(executor.Run(call));
    std::map<std::string, double> seconds;
    for (const StepProfile& step : steps) seconds[step.origin] += step.seconds;
    for (size_t i = 0; i < layers.size(); ++i)
      least[i] = std::min(least[i], seconds[absl::StrCat(i)]);
  }
  return least;
}

// By each scheme's exact definition, on the host.
absl::Status MeasureErrors(const LayerSample& layer, std::span<const Quantizer> candidates,
                           LayerTrials& trials) {
  ShapeEnv env;
  Builder b(env);
  const Value product =
      b.Linear(b.Cast(b.Input({layer.x.dtype(), ToShape(layer.x.shape())}), DType::kF32),
               b.Cast(b.Constant(layer.w), DType::kF32));
  const Graph graph = std::move(b).Finish({product});
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> exact, EvaluateGraph(graph, {&layer.x, 1}));
  for (size_t i = 1; i < candidates.size(); ++i) {
    Reporter unused;
    Quantization quantization;
    quantization.quantizer = candidates[i];
    ABSL_ASSIGN_OR_RETURN(
        const std::vector<Tensor> outputs,
        EvaluateGraph(Quantize(graph, env, quantization, {}, unused), {&layer.x, 1}));
    trials[i].error = DeviationOf(outputs, exact).error;
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Quantizer> CandidatesFor(const Capabilities& capabilities) {
  // Without 8-bit GEMMs every scheme is the same float matmul, with more work around it.
  // The CPU has one, but no step for the weight schemes, and its timings vary with its other load.
  if (!capabilities.gemm_types.contains({DType::kI8, DType::kI32}) ||
      capabilities.packed_gemm_types.empty())
    return {Quantizer()};
  std::vector<Quantizer> candidates = {
      Quantizer(), Quantizer(Scheme::kInt8Weight), Quantizer(Scheme::kInt4Weight),
      Quantizer(Scheme::kFp8Weight), Quantizer(Scheme::kInt8Dynamic)};
  // Row scales can also be applied after a GEMM that takes one scale.
  for (const auto& [scheme, scaling] : {std::pair(Scheme::kFp8Row, Scaling::kTensor),
                                        std::pair(Scheme::kFp8Tensor, Scaling::kTensor),
                                        std::pair(Scheme::kFp8Block, Scaling::kBlock128),
                                        std::pair(Scheme::kMxfp8, Scaling::kMicro32),
                                        std::pair(Scheme::kNvfp4, Scaling::kMicro16)}) {
    if (capabilities.gemm_scalings.contains(scaling)) candidates.emplace_back(scheme);
  }
  return candidates;
}

absl::StatusOr<std::vector<LayerTrials>> TryCandidates(std::span<const LayerSample> layers,
                                                       std::span<const Quantizer> candidates,
                                                       const TrialCompiler& compiler,
                                                       Executor* executor) {
  std::map<LayerShape, size_t> shape_numbers;
  std::vector<const LayerSample*> distinct;
  for (const LayerSample& layer : layers) {
    if (shape_numbers.emplace(ShapeOf(layer), distinct.size()).second) distinct.push_back(&layer);
  }
  std::vector<LayerTrials> trials(layers.size(), LayerTrials(candidates.size()));
  for (size_t candidate = 0; candidate < candidates.size() && !layers.empty(); ++candidate) {
    std::vector<double> seconds;
    if (executor != nullptr) {
      ABSL_ASSIGN_OR_RETURN(seconds,
                            TimeOnDevice(distinct, candidates[candidate], compiler, *executor));
    }
    for (size_t i = 0; i < layers.size(); ++i) {
      trials[i][candidate].seconds =
          executor != nullptr ? seconds[shape_numbers[ShapeOf(layers[i])]]
                              : EstimateSeconds(ShapeOf(layers[i]), candidates[candidate]);
    }
  }

  std::vector<absl::Status> statuses(layers.size());
  RunSideBySide(std::ssize(layers), [&](int64_t i) {
    statuses[i] = CatchGraphErrors([&] { return MeasureErrors(layers[i], candidates, trials[i]); });
  });
  for (const absl::Status& status : statuses) ABSL_RETURN_IF_ERROR(status);
  return trials;
}

}  // namespace gauntlet
