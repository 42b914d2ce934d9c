#include <algorithm>

#include "engine/compiler/legalize.h"
#include "engine/eval/evaluator.h"
#include "engine/ir/composites.h"

namespace gauntlet {
namespace {

std::optional<Value> BeforeBroadcast(Builder& b, const Node& node,
                                     std::span<const Value> operands) {
  std::vector<Value> sources;
  Shape smallest(node.type.rank(), 1);
  for (Value operand : operands) {
    if (b[operand].op != Op::kBroadcast) return {};
    sources.push_back(b[operand].operands[0]);
    for (int axis = 0; axis < node.type.rank(); ++axis) {
      if (b[sources.back()].type.shape[axis] != 1) smallest[axis] = node.type.shape[axis];
    }
  }
  if (smallest == node.type.shape) return {};
  for (Value& source : sources) source = b.BroadcastTo(source, smallest);
  return b.AddLike(node, sources);
}

// A number in a kernel's source costs no load.
Value FoldedIfScalar(Builder& b, Value value) {
  const Node& node = b[value];
  const auto is_splat = [&](Value operand) { return SplatValue(b.graph(), operand).has_value(); };
  if (node.op == Op::kConstant || node.op == Op::kShared || !node.is_weight ||
      Product(node.type.shape) != 1 || !std::ranges::all_of(node.operands, is_splat)) {
    return value;
  }
  return b.Constant(ValueOrThrow(EvaluateGraph(ExtractWeight(b.graph(), value), {}, {})).front());
}

}  // namespace

Graph ShrinkElementwise(const Graph& graph, ShapeEnv& env) {
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const Node& node = graph[old];
        if (node.op != Op::kMap && node.op != Op::kCast && node.op != Op::kBitcast) return {};
        const std::optional<Value> small = BeforeBroadcast(b, node, operands);
        return b.BroadcastTo(FoldedIfScalar(b, small ? *small : b.AddLike(node, operands)),
                             node.type.shape);
      });
}

}  // namespace gauntlet
