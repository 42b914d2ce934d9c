#include "engine/compiler/tensor_core_shapes.h"
#include "engine/ir/padding.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

constexpr int64_t kVector = 8;
// With fewer rows, padding the operand costs more than the misalignment does.
constexpr int64_t kLeastRows = 256;
constexpr int64_t kLeastProducts = 1 << 24;

bool IsWorthPadding(Builder& b, const Node& node) {
  if (!Is16BitFloat(node.type.dtype) || !b[node.operands[1]].is_weight) return false;
  if (node.op == Op::kConv)
    return node.attributes.channels_last && !node.attributes.transposed &&
           node.attributes.groups == 1;
  const int64_t rows =
      b.env().Hint(Product(std::span(node.type.shape).first(node.type.rank() - 1)));
  return !node.attributes.two_of_four && rows >= kLeastRows &&
         Product(b.shape(node.operands[1])).constant() >= kLeastProducts / rows;
}

}  // namespace

Graph PadChannels(const Graph& graph, ShapeEnv& env) {
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        if (graph[old].op != Op::kConv && graph[old].op != Op::kLinear) return {};
        Node node = graph[old];
        node.operands.assign(operands.begin(), operands.end());
        if (!IsWorthPadding(b, node)) return {};
        // A convolution's depth also runs over its taps, so half a vector will do.
        const bool is_narrow =
            node.op == Op::kConv && b.shape(operands[1]).back().constant() <= kVector / 2;
        for (Value& operand : std::span(node.operands).first(2))
          operand =
              PadToMultiple(b, operand, b.rank(operand) - 1, is_narrow ? kVector / 2 : kVector);
        for (Value& weight : std::span(node.operands).subspan(1))
          weight = PadToMultiple(b, weight, 0, kVector);
        node.type.shape.back() = b.shape(node.operands[1])[0];
        return CropLast(b, b.Add(std::move(node)), graph[old].type.shape.back());
      });
}

}  // namespace gauntlet
