#include "engine/compiler/concat_in_place.h"

namespace gauntlet {
namespace {

// Rows of the result keep to whole vectors.
constexpr int64_t kAlignedElements = 8;

// The step of which `part` is the only reader, and which it reads in the order of its memory.
std::optional<Value> StepBehind(const Graph& graph, const Placement& placement,
                                const std::vector<int>& uses, Value part) {
  Value source = part;
  while (uses[source] == 1 && !placement.stored[source] &&
         (graph[source].op == Op::kReshape || graph[source].op == Op::kTranspose))
    source = graph[source].operands[0];
  const Node& step = graph[source];
  if (uses[source] != 1 || step.is_weight || (step.op != Op::kLinear && step.op != Op::kAttention))
    return {};
  const TensorType& operand = graph[step.operands[0]].type;
  const std::optional<Strided> view = StridedWithin(graph, part, source);
  const Dim width =
      step.op == Op::kLinear ? step.type.shape.back() : step.type.shape[1] * step.type.shape[3];
  if (!view || !IsContiguous(*view) || width != graph[part].type.shape.back() ||
      !width.is_constant() || !operand.shape.back().is_constant() ||
      operand.dtype != step.type.dtype)
    return {};
  return source;
}

Strided WithPitch(const Node& step, const Dim& offset, const Dim& pitch) {
  const Shape& shape = step.type.shape;
  if (step.op == Op::kAttention) return {offset, shape, {shape[2] * pitch, shape[3], pitch, 1}};
  return {offset, {Product(std::span(shape).first(shape.size() - 1)), shape.back()}, {pitch, 1}};
}

}  // namespace

std::map<Value, PartInPlace> PartsInPlace(const Graph& graph, const Placement& placement) {
  const std::vector<int> uses = UseCounts(graph);
  std::map<Value, PartInPlace> parts;
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& concat = graph[value];
    if (concat.op != Op::kConcat || !placement.stored[value] || concat.is_weight ||
        concat.attributes.axis != concat.type.rank() - 1 ||
        !IsMultipleOf(concat.type.shape.back(), kAlignedElements))
      continue;
    Dim offset = 0;
    for (int part = 0; part < std::ssize(concat.operands); ++part) {
      const std::optional<Value> step = StepBehind(graph, placement, uses, concat.operands[part]);
      if (step && IsMultipleOf(offset, kAlignedElements))
        parts[*step] = {value, part, WithPitch(graph[*step], offset, concat.type.shape.back())};
      offset = offset + graph[concat.operands[part]].type.shape.back();
    }
  }
  return parts;
}

}  // namespace gauntlet
