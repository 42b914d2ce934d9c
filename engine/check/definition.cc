#include "engine/check/definition.h"

#include <cmath>

#include "engine/compiler/compile.h"
#include "engine/compiler/precision.h"
#include "engine/eval/evaluator.h"
#include "engine/ir/packed_linear.h"
#include "engine/program/evaluate_piece.h"
#include "engine/quant/layers.h"
#include "engine/quant/quantize.h"
#include "engine/sparse/choose_sparse.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

// x * (1 + step * sin(frequency * x)), which to the roundings is as good as random.
Value Moved(Builder& b, Value value, double step, double frequency) {
  const Value x = b.Cast(value, DType::kF64);
  const Value wave = b.Map(ScalarFn::kSin, {b.MapScalar(ScalarFn::kMul, x, frequency)});
  const Value factor = b.MapScalar(ScalarFn::kAdd, b.MapScalar(ScalarFn::kMul, wave, step), 1);
  return b.Cast(b.Map(ScalarFn::kMul, {x, factor}), b.dtype(value));
}

Graph Disturbed(const Graph& graph, ShapeEnv& env, Precision precision, int seed) {
  const bool is_wide = precision == Precision::kModel || precision == Precision::kFp32;
  const double step = precision == Precision::kBf16 ? 0x1p-9 : is_wide ? 0x1p-16 : 0x1p-12;
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        if (!IsLayer(graph, old) || !IsFloat(b.dtype(operands[0]))) return {};
        std::vector<Value> moved(operands.begin(), operands.end());
        moved[0] = Moved(b, operands[0], step, 1e6 * seed);
        return b.AddLike(graph[old], moved);
      });
}

// Each node has its own frequency, so that equal values of two of them do not move alike.
Graph WithF32Noise(const Graph& graph, ShapeEnv& env) {
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const Node& node = graph[old];
        const bool sums = IsLayer(graph, old) || node.op == Op::kNorm || node.op == Op::kSoftmax ||
                          ((node.op == Op::kReduce || node.op == Op::kScan) &&
                           node.attributes.fn == ScalarFn::kAdd);
        if (!sums || node.is_weight || node.type.dtype != DType::kF32 ||
            b.dtype(operands[0]) != DType::kF32)
          return {};
        const auto with_noise = [&](Value x) {
          const Value is_finite = b.MapScalar(ScalarFn::kLess, b.Map(ScalarFn::kAbs, {x}), 1e30);
          return b.Select(is_finite, Moved(b, x, 0x1p-21, 1e12 + 1e9 * old), x);
        };
        std::vector<Value> moved(operands.begin(), operands.end());
        moved[0] = with_noise(operands[0]);
        return with_noise(b.AddLike(node, moved));
      });
}

// Each of the `groups` parts of a row gets its own scale, which puts its largest value at 127.
Expr RoundedToInt8(const Expr& x, const Dim& groups) {
  const int last = x.rank();
  const Expr parts = x.Widened().ReshapeAxes(last - 1, last, {groups, FloorDiv(x.dim(-1), groups)});
  const Expr largest = parts.Apply(ScalarFn::kAbs).Reduce(ScalarFn::kMax, {last});
  const Expr step = (largest > 0).Select(largest / 127, 1);
  return ((parts / step).Apply(ScalarFn::kRound) * step).Reshape(x.shape()).Cast(x.dtype());
}

Graph WithAccuracyLevels(const Graph& graph, ShapeEnv& env, const Program& program) {
  std::map<std::string, DType> types;
  for (const Block& block : program.blocks()) {
    for (const Operation& operation : block.operations) {
      if (operation.may_round_to) types[operation.label] = *operation.may_round_to;
    }
  }
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const auto type = types.find(graph[old].origin);
        if (graph[old].op != Op::kPackedLinear || type == types.end()) return {};
        PackedLinear layer = PackedLinear::Of(b, operands);
        layer.x = type->second == DType::kI8 ? RoundedToInt8(layer.x, layer.scales.dim(1))
                                             : layer.x.Cast(type->second).Cast(layer.x.dtype());
        return layer.Add().value();
      });
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> Definition::Outputs(std::span<const Tensor> inputs,
                                                        const DefinitionForm& form) {
  form_ = form;
  return CatchGraphErrors([&]() -> absl::StatusOr<std::vector<Tensor>> {
    ABSL_ASSIGN_OR_RETURN(const auto outputs, ProgramRunner(program_).Run(AsLive(inputs), *this));
    return AllOnHost(outputs);
  });
}

absl::StatusOr<PieceResult> Definition::Run(const Piece& piece, std::span<const LiveTensor> live) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs, AllOnHost(live));
  ShapeEnv env;
  ABSL_ASSIGN_OR_RETURN(Imported imported, ImportStatic(piece, inputs, env));
  if (imported.graph_break) return PieceResult{.graph_break = std::move(imported.graph_break)};
  const Graph graph = WithWeightsEvaluated(Defined(std::move(imported.graph), env), env);
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, EvaluateGraph(graph, inputs));
  return PieceResult{.outputs = AsLive(outputs)};
}

Graph Definition::Defined(Graph graph, ShapeEnv& env) const {
  if (form_.uses_accuracy_levels) graph = WithAccuracyLevels(graph, env, program_);
  Reporter unused;
  Options wide = options_;
  wide.dtype = Precision::kModel;
  wide.dump_directory.clear();
  // Types and schemes apply to a sparse operand only once it is dense.
  wide.sparse = options_.prune ? SparseMode::kTwoOfFour : SparseMode::kDense;
  graph = form_.is_optimized
              ? ValueOrThrow(OptimizeGraph(std::move(graph), env, wide, Capabilities(), unused))
              : ChooseSparseForms(graph, env, wide, Capabilities(), unused);
  if (form_.disturbance != 0) graph = Disturbed(graph, env, options_.dtype, form_.disturbance);
  if (form_.has_f32_noise) graph = WithF32Noise(graph, env);
  if (options_.dtype == Precision::kFp32) graph = WidenToF32(graph, env);
  // TF32 has the significand of f16, and the evaluator has no type for it.
  if (options_.dtype == Precision::kFp16 || options_.dtype == Precision::kTf32)
    graph = NarrowContractions(graph, env, DType::kF16, options_.keep_fp32);
  if (options_.dtype == Precision::kBf16)
    graph = NarrowContractions(graph, env, DType::kBF16, options_.keep_fp32);
  return Quantize(graph, env, options_.quant, Capabilities(), unused, options_.keep_fp32);
}

Graph Definition::WithWeightsEvaluated(const Graph& graph, ShapeEnv& env) {
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        if (graph[old].op != Op::kLinear || graph[old].is_weight) return {};
        const Value weight = graph[old].operands[1];
        if (!graph[weight].is_weight || graph[weight].op == Op::kConstant) return {};
        const uint64_t hash = graph[weight].hash;
        if (!weights_.contains(hash))
          weights_[hash] = ValueOrThrow(EvaluateGraph(ExtractWeight(graph, weight))).front();
        std::vector<Value> folded(operands.begin(), operands.end());
        folded[1] = b.Constant(weights_[hash], hash);
        return b.AddLike(graph[old], folded);
      });
}

}  // namespace gauntlet
