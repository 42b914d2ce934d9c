#include <utility>

#include "engine/compiler/attention_step.h"
#include "engine/compiler/legalize.h"
#include "engine/compiler/precision.h"
#include "engine/compiler/selection.h"
#include "engine/ir/composites.h"
#include "engine/ir/expr.h"
#include "engine/ir/padding.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

constexpr int kMostSpatialAxes = 3;
constexpr int64_t kLargestConvOperand = (int64_t{1} << 31) - 1;

// The step pads both ends of an axis alike. Where the node does not, the padding becomes explicit.
Value WithEvenPadding(Builder& b, Node node) {
  const Shape wanted = node.type.shape;
  Attributes& conv = node.attributes;
  Value& x = node.operands[0];
  std::vector<std::pair<int, Dim>> crops;
  for (size_t i = 0; i < conv.steps.size(); ++i) {
    const int axis = static_cast<int>(i) + (conv.channels_last ? 1 : 2);
    const Dim span = (b.shape(node.operands[1])[axis] - 1) * conv.dilations[i] + 1;
    const Dim fine = conv.transposed ? wanted[axis] : b.shape(x)[axis];
    const Dim coarse = conv.transposed ? b.shape(x)[axis] : wanted[axis];
    const Dim before = conv.dims[i];
    if (before.is_constant() && before.constant() >= 0 &&
        b.Decide(Equal(FloorDiv(fine + 2 * before - span, conv.steps[i]) + 1, coarse))) {
      continue;
    }
    const Dim covered = (coarse - 1) * conv.steps[i] + span;
    conv.dims[i] = 0;
    if (conv.transposed) {
      node.type.shape[axis] = covered;
      crops.emplace_back(axis, before);
    } else {
      x = PlaceAlong(b, x, axis, before, covered);
    }
  }
  Value result = b.Add(std::move(node));
  for (const auto& [axis, before] : crops)
    result = PlaceAlong(b, result, axis, -before, wanted[axis]);
  return result;
}

std::optional<Value> AsConvStep(Builder& b, Node node, const Capabilities& capabilities) {
  if (node.type.rank() - 2 > kMostSpatialAxes) return {};
  for (const Shape& shape :
       {b.shape(node.operands[0]), b.shape(node.operands[1]), node.type.shape}) {
    if (Product(shape) == 0 ||
        !b.env().TryAssume(LessEqual(Product(shape), kLargestConvOperand), node.origin))
      return {};
  }
  const DType result = node.type.dtype;
  if (!IsFloat(result)) {
    const Attributes& conv = node.attributes;
    if (b.dtype(node.operands[0]) != DType::kU8 || b.dtype(node.operands[1]) != DType::kI8 ||
        result != DType::kI32 || !conv.channels_last || conv.groups != 1 || conv.transposed ||
        !capabilities.conv_types.contains(DType::kU8))
      return {};
    return WithEvenPadding(b, std::move(node));
  }
  for (DType dtype : {result, AtLeastF32(result)}) {
    if (!capabilities.conv_types.contains(dtype)) continue;
    for (Value& operand : node.operands) operand = CastBelowMovement(b, operand, dtype);
    node.type.dtype = dtype;
    return b.Cast(WithEvenPadding(b, std::move(node)), result);
  }
  return {};
}

}  // namespace

Graph Legalizer::DecomposeComposites(const Graph& graph, ShapeEnv& env) const {
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const Op op = graph[old].op;
        if (op == Op::kSoftmax) return DecomposeSoftmax(b, graph[old], operands);
        if (op == Op::kNorm) return DecomposeNorm(b, graph[old], operands);
        if (op == Op::kUpdate && !capabilities.updates_in_place)
          return DecomposeUpdate(b, graph[old], operands);
        if (op == Op::kArgSort && !graph[old].attributes.dims.empty() && !capabilities.sort_selects)
          return DecomposeSelection(graph[old], {b, operands[0]}).value();
        if (op != Op::kAttention && op != Op::kConv) return {};

        Node node = graph[old];
        node.operands.assign(operands.begin(), operands.end());
        if (op == Op::kAttention && !fusion) return DecomposeAttention(b, node, operands);
        if (auto step = op == Op::kConv
                            ? AsConvStep(b, node, capabilities)
                            : AsAttentionStep(Attention::Of(b, node, operands), capabilities))
          return step;
        if (capabilities.reports_missing_steps) {
          reporter.Note(&Report::fallbacks,
                        absl::StrCat(node.origin, ": no ", OpName(op), " kernel takes ",
                                     b.type(operands[0]).ToString(), ", so it runs as matmuls"));
        }
        return op == Op::kConv ? DecomposeConv(b, node, operands)
                               : DecomposeAttention(b, node, operands);
      });
}

}  // namespace gauntlet
