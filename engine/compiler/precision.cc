#include "engine/compiler/precision.h"

#include <ranges>
#include <utility>

#include "engine/indexing/indexing.h"
#include "engine/ir/packed_linear.h"
#include "engine/quant/layers.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

bool IsOrdinaryFloat(DType dtype) { return dtype == DType::kF32 || Is16BitFloat(dtype); }

// Whether the operand takes part in the products, unlike a mask or the indices of a sparse matrix.
bool IsContracted(const Graph& graph, const Node& node, size_t operand) {
  switch (node.op) {
    case Op::kPackedLinear:
      return operand == 0 || std::cmp_equal(operand, OperandsBeforeBias(graph, node.operands));
    case Op::kMatMul:
    case Op::kLinear:
    case Op::kConv:
    case Op::kAttention:
      return operand < 3;
    case Op::kSparseLinear:
      return operand == 0 || operand == 3;
    default:
      return false;
  }
}

}  // namespace

Value CastBelowMovement(Builder& builder, Value value, DType dtype) {
  std::vector<Node> movements;
  for (; IsMovement(builder[value].op); value = builder[value].operands[0])
    movements.push_back(builder[value]);
  value = builder.Cast(value, dtype);
  for (const Node& movement : movements | std::views::reverse)
    value = builder.AddLike(movement, {&value, 1});
  return value;
}

Graph NarrowContractions(const Graph& graph, ShapeEnv& env, DType dtype,
                         std::span<const std::string> kept) {
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        Node node = graph[old];
        if (!IsContracted(graph, node, 0) || node.is_weight ||
            !IsOrdinaryFloat(b.dtype(operands[0])))
          return {};
        // The operands have that type already. If the result is wider, the model wants that to
        // avoid overflow.
        if (b.dtype(operands[0]) == dtype) return {};
        if (MatchesLayer(kept, graph, old)) return {};
        for (size_t i = 0; i < operands.size(); ++i) {
          node.operands[i] = IsContracted(graph, graph[old], i)
                                 ? CastBelowMovement(b, operands[i], dtype)
                                 : operands[i];
        }
        node.type.dtype = dtype;
        return b.Cast(b.Add(std::move(node)), graph[old].type.dtype);
      });
}

Graph WidenToF32(const Graph& graph, ShapeEnv& env) {
  Builder b(env);
  std::vector<Value> widened(graph.size());
  for (Value old = 0; old < graph.size(); ++old) {
    Node node = graph[old];
    b.set_origin(node.origin);
    const bool keeps_type = node.operands.empty() || node.op == Op::kBitcast;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      Value& operand = node.operands[i];
      // Wider scales would only take more memory.
      const bool is_packed = node.op == Op::kPackedLinear && !IsContracted(graph, graph[old], i);
      operand = keeps_type || is_packed ? b.Cast(widened[operand], graph[operand].type.dtype)
                                        : widened[operand];
    }
    if (!keeps_type && Is16BitFloat(node.type.dtype)) node.type.dtype = DType::kF32;
    const Value value = b.Add(std::move(node));
    widened[old] = Is16BitFloat(b.dtype(value)) ? b.Cast(value, DType::kF32) : value;
  }
  std::vector<Value> outputs;
  outputs.reserve(graph.outputs.size());
  for (Value output : graph.outputs)
    outputs.push_back(b.Cast(widened[output], graph[output].type.dtype));
  return std::move(b).Finish(std::move(outputs));
}

}  // namespace gauntlet
