#include "engine/compiler/compile.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_format.h"
#include "engine/compiler/legalize.h"
#include "engine/compiler/lower.h"
#include "engine/compiler/patch_convolutions.h"
#include "engine/compiler/precision.h"
#include "engine/compiler/tensor_core_shapes.h"
#include "engine/ir/text.h"
#include "engine/passes/pipeline.h"
#include "engine/quant/convolve_codes.h"
#include "engine/quant/dequantized_operands.h"
#include "engine/quant/layers.h"
#include "engine/quant/pool_codes.h"
#include "engine/quant/quantize.h"
#include "engine/sparse/choose_sparse.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

// Tensor cores want channels last; other convolutions gain nothing by it.
bool PrefersChannelsLast(const Graph& graph, const Options& options,
                         const Capabilities& capabilities) {
  if (options.layout != Layout::kAuto) return options.layout == Layout::kChannelsLast;
  if (!capabilities.prefers_channels_last) return false;
  // A device with no 16-bit convolutions has no tensor cores. It wants channels last for its vector
  // units.
  if (capabilities.conv_types.contains(DType::kF32) &&
      !capabilities.conv_types.contains(DType::kF16))
    return std::ranges::find(graph.nodes, Op::kConv, &Node::op) != graph.nodes.end();
  if (options.dtype == Precision::kFp32) return false;
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return node.op == Op::kConv &&
           (options.dtype != Precision::kModel || Is16BitFloat(node.type.dtype));
  });
}

// Merging such a layer would hold a second copy of a large weight that the caller has anyway.
bool IsReadInPlace(const Graph& graph, Value layer, const Options& options) {
  constexpr int64_t kSmallestKeptApart = 1 << 20;
  const Node& weight = graph[graph[layer].operands[1]];
  return weight.op == Op::kShared && options.quant.quantizer == Quantizer() &&
         Product(weight.type.shape).constant() >= kSmallestKeptApart;
}

// Dumps are named PLAN-STAGE.N-PASS.ir, so that they list in the order they were made.
PassOptions PassOptionsFor(const Options& options, int stage, const ShapeEnv& env,
                           Reporter& reporter) {
  PassOptions passes{.fusion = options.fusion,
                     .verify = options.verify_passes,
                     .disabled = options.disabled_passes};
  if (!AllowsMergedLayers(options.quant)) passes.disabled.emplace_back("merge-linears");
  if (options.dump_directory.empty()) return passes;
  passes.dump = [&, stage, plan = reporter.counters().compiles, count = 0](
                    std::string_view pass, const Graph& graph) mutable {
    std::error_code ignored;
    std::filesystem::create_directories(options.dump_directory, ignored);
    const std::string path = absl::StrFormat("%s/plan%d-%d.%02d-%s.ir", options.dump_directory,
                                             plan, stage, count++, pass);
    if (!(std::ofstream(path) << GraphText(graph, env)))
      reporter.Note(&Report::fallbacks, "cannot write " + path);
  };
  return passes;
}

absl::Status ApplyPrecision(PassRunner& runner, const Options& options, Graph& graph) {
  const Precision precision = options.dtype;
  if (precision == Precision::kModel) return absl::OkStatus();
  if (precision == Precision::kFp32 || precision == Precision::kTf32)
    return runner.Run("precision", WidenToF32, graph);
  const DType dtype = precision == Precision::kFp16 ? DType::kF16 : DType::kBF16;
  return runner.Run(
      "precision",
      [&](const Graph& in, ShapeEnv& env) {
        return NarrowContractions(in, env, dtype, options.keep_fp32);
      },
      graph);
}

// Where the device has no GEMM for a 16-bit type, values are rounded to it but multiplied in f32.
void NoteSimulatedPrecision(const Graph& graph, const Options& options,
                            const Capabilities& capabilities, Reporter& reporter) {
  if (!capabilities.has_tf32 && options.dtype == Precision::kTf32) {
    const std::string gpu = reporter.report().gpu;
    reporter.Note(&Report::fallbacks, "dtype=tf32 is fp32 on " + (gpu == "cpu" ? "the CPU" : gpu));
  }
  for (const Node& node : graph.nodes) {
    const DType dtype = node.type.dtype;
    const bool contracts = node.op == Op::kLinear || node.op == Op::kMatMul ||
                           node.op == Op::kConv || node.op == Op::kAttention ||
                           node.op == Op::kPackedLinear;
    if (contracts && Is16BitFloat(dtype) && !capabilities.gemm_types.contains({dtype, dtype})) {
      return reporter.Note(&Report::simulated, dtype == DType::kF16 ? "fp16" : "bf16");
    }
  }
}

}  // namespace

absl::StatusOr<Graph> OptimizeGraph(Graph graph, ShapeEnv& env, const Options& options,
                                    const Capabilities& capabilities, Reporter& reporter) {
  PassOptions passes = PassOptionsFor(options, 1, env, reporter);
  passes.channels_last = PrefersChannelsLast(graph, options, capabilities);
  passes.stays_apart = [&](const Graph& in, Value layer) {
    return (in[layer].op == Op::kPackedLinear && capabilities.decodes_weights_in_tiles) ||
           MatchesLayer(options.keep_fp32, in, layer) || IsReadInPlace(in, layer, options);
  };
  if (passes.dump) passes.dump("import", graph);
  PassRunner runner(env, passes);
  ABSL_RETURN_IF_ERROR(runner.Run("multiply-codes", MultiplyCodes, graph));
  if (capabilities.conv_types.contains(DType::kU8)) {
    ABSL_RETURN_IF_ERROR(runner.Run("convolve-codes", ConvolveCodes, graph));
    ABSL_RETURN_IF_ERROR(runner.Run("pool-codes", PoolCodes, graph));
  }
  ABSL_RETURN_IF_ERROR(runner.Optimize(graph));
  ABSL_RETURN_IF_ERROR(runner.Run(
      "sparse",
      [&](const Graph& in, ShapeEnv&) {
        return ChooseSparseForms(in, env, options, capabilities, reporter);
      },
      graph));
  ABSL_RETURN_IF_ERROR(ApplyPrecision(runner, options, graph));
  for (const std::string& pass : runner.changed()) {
    if (pass != "simplify" && pass != "sparse" && pass != "precision")
      reporter.Note(&Report::paths, "pass:" + pass);
  }
  return graph;
}

absl::StatusOr<Plan> PlanGraph(Graph optimized, ShapeEnv& env, const Options& options,
                               const Capabilities& capabilities, Reporter& reporter) {
  const PassOptions passes = PassOptionsFor(options, 2, env, reporter);
  PassRunner runner(env, passes);
  NoteSimulatedPrecision(optimized, options, capabilities, reporter);
  if (options.quant.quantizer != Quantizer() || !options.quant.layers.empty()) {
    ABSL_RETURN_IF_ERROR(runner.Run(
        "quantize",
        [&](const Graph& in, ShapeEnv&) {
          return Quantize(in, env, options.quant, capabilities, reporter, options.keep_fp32);
        },
        optimized));
  }
  // After quantizing, which leaves convolutions as they are.
  if (options.fusion && capabilities.gemm_epilogues) {
    const bool has_tensor_cores = capabilities.conv_types.contains(DType::kF16);
    if (has_tensor_cores) {
      ABSL_RETURN_IF_ERROR(runner.Run("plain-convolutions", PlainConvolutions, optimized));
    }
    ABSL_RETURN_IF_ERROR(runner.Run("multiply-patches", MultiplyPatches, optimized));
    if (has_tensor_cores) {
      ABSL_RETURN_IF_ERROR(runner.Run("pad-channels", PadChannels, optimized));
    }
  }
  const Legalizer legalizer{capabilities, options.fusion, reporter};
  ABSL_RETURN_IF_ERROR(runner.Run(
      "decompose", std::bind_front(&Legalizer::DecomposeComposites, legalizer), optimized));
  ABSL_RETURN_IF_ERROR(
      runner.Run("fit-operands", std::bind_front(&Legalizer::FitOperands, legalizer), optimized));
  ABSL_RETURN_IF_ERROR(runner.Run(
      "split-reductions", std::bind_front(&Legalizer::SplitReductions, legalizer), optimized));
  ABSL_RETURN_IF_ERROR(runner.Run("shrink-elementwise", ShrinkElementwise, optimized));
  return CatchGraphErrors([&]() -> absl::StatusOr<Plan> {
    return Lower(optimized, capabilities,
                 {.fusion = options.fusion,
                  .allow_tf32 = options.dtype == Precision::kTf32 && capabilities.has_tf32},
                 env);
  });
}

absl::StatusOr<Plan> PlanTrial(Graph optimized, ShapeEnv& env, Options options,
                               const Quantization& quantization, const Capabilities& capabilities) {
  options.quant = quantization;
  Reporter unused;
  return PlanGraph(std::move(optimized), env, options, capabilities, unused);
}

std::vector<std::string_view> OptionalPasses() {
  std::vector<std::string_view> names = PassNames();
  names.insert(names.end(),
               {"multiply-codes", "convolve-codes", "pool-codes", "sparse", "plain-convolutions",
                "multiply-patches", "pad-channels", "split-reductions", "shrink-elementwise"});
  return names;
}

}  // namespace gauntlet
