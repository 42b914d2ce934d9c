// Many models end by taking one position: a decoder its last token, a classifier its first. The
// other rows of their last block are then never used.
//
//   before   slice(add(x, linear(attention(q, k, v))))
//   after    add(slice(x), linear(attention(slice(q), k, v)))
//
// First each value learns, from the outputs back, whether all its users need the same part of it.
// Then those that are, or come after, a product are built again for that part alone.

#include <algorithm>

#include "engine/indexing/indexing.h"
#include "engine/ir/attention.h"
#include "engine/passes/passes.h"

namespace gauntlet {
namespace {

struct Part {
  int axis = 0;
  Dim start, count;

  bool operator==(const Part&) const = default;
};

// Of a slice that takes at most half of one axis, and all of the others.
std::optional<Part> PartTakenBy(const Graph& graph, const Node& node, const ShapeEnv& env) {
  if (node.op != Op::kSlice || std::ranges::count(node.attributes.steps, 1) != node.type.rank())
    return {};
  const Shape& whole = graph[node.operands[0]].type.shape;
  std::optional<Part> part;
  for (int axis = 0; axis < node.type.rank(); ++axis) {
    if (node.type.shape[axis] == whole[axis]) continue;
    if (part) return {};
    part = {axis, node.attributes.dims[axis], node.type.shape[axis]};
  }
  return part && 2 * env.Hint(part->count) <= env.Hint(whole[part->axis]) ? part : std::nullopt;
}

// For each operand, the axis along which it has the node's positions, or none if all of it is read.
using OperandAxes = std::vector<std::optional<int>>;

// Nothing if the node cannot be computed for a part of `axis`.
std::optional<OperandAxes> AxesOfOperands(const Graph& graph, const Node& node, int axis) {
  const Attributes& attributes = node.attributes;
  OperandAxes axes(node.operands.size());
  const auto all_alike_if = [&](bool can) {
    return can ? std::optional(OperandAxes(axes.size(), axis)) : std::nullopt;
  };
  if (node.operands.empty() || node.is_weight) return {};
  const Shape& operand = graph[node.operands[0]].type.shape;
  switch (node.op) {
    case Op::kMap:
    case Op::kCast:
      return all_alike_if(true);
    case Op::kNorm:
      return all_alike_if(axis < attributes.axis);
    case Op::kSoftmax:
    case Op::kConcat:
      return all_alike_if(axis != attributes.axis);
    case Op::kReduce:
      return all_alike_if(std::ranges::count(attributes.axes, axis) == 0);
    case Op::kBroadcast:
    case Op::kSlice:
      return all_alike_if(operand[axis] == node.type.shape[axis] &&
                          (node.op == Op::kBroadcast || attributes.steps[axis] == 1));
    case Op::kTranspose:
      return OperandAxes{attributes.axes[axis]};
    case Op::kReshape:
      axes[0] = AxisAfterReshape(node.type.shape, operand, axis);
      break;
    case Op::kLinear:
      if (axis + 1 < node.type.rank()) axes[0] = axis;
      break;
    case Op::kAttention: {
      if (axis != 2) return {};
      const AttentionOperands at = OptionalOperandsOf(graph, node.operands);
      for (const int by_query : {0, at.mask.value_or(0), at.gate.value_or(0)}) axes[by_query] = 2;
      break;
    }
    default:
      break;
  }
  return axes[0] ? std::optional(axes) : std::nullopt;
}

// By value: the one part of it that is used, if it can be computed for that part alone.
std::vector<std::optional<Part>> UsedParts(const Graph& graph, const ShapeEnv& env) {
  std::vector<std::optional<Part>> parts(graph.size());
  std::vector<bool> is_seen(graph.size());
  const auto use = [&](Value value, const std::optional<Part>& part) {
    parts[value] = !is_seen[value] || parts[value] == part ? part : std::nullopt;
    is_seen[value] = true;
  };
  for (const Value output : graph.outputs) use(output, {});
  for (Value value = graph.size() - 1; value >= 0; --value) {
    const Node& node = graph[value];
    std::optional<Part>& part = parts[value];
    const std::optional<OperandAxes> axes =
        part ? AxesOfOperands(graph, node, part->axis) : std::nullopt;
    if (!axes) part.reset();
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (!axes) {
        use(node.operands[i], PartTakenBy(graph, node, env));
      } else {
        const std::optional<int> axis = (*axes)[i];
        use(node.operands[i],
            axis ? std::optional(Part{*axis, part->start, part->count}) : std::nullopt);
      }
    }
  }
  return parts;
}

}  // namespace

Graph NarrowToSlices(const Graph& graph, ShapeEnv& env) {
  std::vector<std::optional<Part>> parts = UsedParts(graph, env);
  Builder b(env);
  std::vector<Value> moved(graph.size());
  for (Value value = 0; value < graph.size(); ++value) {
    Node node = graph[value];
    b.set_origin(node.origin);
    std::optional<Part>& part = parts[value];
    const bool follows_narrowed = std::ranges::any_of(
        node.operands, [&](Value operand) { return parts[operand].has_value(); });
    // Only products need this. A fused kernel already computes only the elements that are read.
    if (node.op != Op::kLinear && node.op != Op::kAttention && !follows_narrowed) part.reset();
    if (!part && follows_narrowed) {
      moved[value] = moved[node.operands[0]];  // the slice itself
      continue;
    }
    const OperandAxes axes =
        part ? *AxesOfOperands(graph, node, part->axis) : OperandAxes(node.operands.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      Value& operand = node.operands[i];
      operand = axes[i] && !parts[operand]
                    ? b.SliceAxis(moved[operand], *axes[i], part->start, part->count)
                    : moved[operand];
    }
    if (part) node.type.shape[part->axis] = part->count;
    if (part && node.op == Op::kAttention) {
      const Band band = BandOf(node.attributes);
      if (band.has_lower()) node.attributes.dims[0] = band.lower + part->start;
      if (band.has_upper()) node.attributes.dims[1] = band.upper + part->start;
    }
    moved[value] = b.Add(std::move(node));
  }
  std::vector<Value> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Value output : graph.outputs) outputs.push_back(moved[output]);
  return std::move(b).Finish(std::move(outputs));
}

}  // namespace gauntlet
