#include <algorithm>

#include "engine/compiler/legalize.h"
#include "engine/eval/evaluator.h"
#include "engine/ir/composites.h"
#include "engine/ir/padding.h"

namespace gauntlet {
namespace {

constexpr int64_t kLongestWholeRow = 32768;
constexpr int64_t kSplitRow = 4096;

// Cuts the longest stretch of adjacent reduced axes into chunks, and reduces those first.
Value ReduceInTwoStages(Builder& b, const Node& node, Value x) {
  const std::vector<int>& axes = node.attributes.axes;
  const Shape shape = b.shape(x);
  const auto count_of = [&](int first, int last) {
    return Product(std::span(shape).subspan(first, last - first + 1));
  };
  int first = axes[0];
  int last = axes[0];
  int64_t length = 1;
  for (size_t i = 0, start = 0; i < axes.size(); ++i) {
    if (i > 0 && axes[i] != axes[i - 1] + 1) start = i;
    if (b.env().Hint(count_of(axes[start], axes[i])) > b.env().Hint(count_of(first, last)))
      std::tie(first, last) = std::pair(axes[start], axes[i]);
    length *= b.env().Hint(shape[axes[i]]);
  }
  const int64_t chunk =
      std::max<int64_t>(kSplitRow / (length / b.env().Hint(count_of(first, last))), 1);

  Shape merged = shape;
  merged.insert(merged.erase(merged.begin() + first, merged.begin() + last + 1),
                count_of(first, last));
  x = b.Cast(b.Reshape(x, merged), AtLeastF32(b.dtype(x)));
  x = PadToMultiple(b, x, first, chunk,
                    b.Constant(CombinerIdentity(node.attributes.fn, b.dtype(x))));
  merged[first] = CeilDiv(merged[first], chunk);
  merged.insert(merged.begin() + first + 1, chunk);

  std::vector<int> within_chunk = {first + 1};
  for (int axis : axes) {
    if (axis < first || axis > last)
      within_chunk.push_back(axis < first ? axis : axis - (last - first) + 1);
  }
  const Value partial =
      b.Reduce(node.attributes.fn, b.Reshape(x, std::move(merged)), std::move(within_chunk));
  return b.Reshape(b.Cast(b.Reduce(node.attributes.fn, partial, {first}), node.type.dtype),
                   node.type.shape);
}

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

Graph Legalizer::SplitReductions(const Graph& graph, ShapeEnv& env) const {
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const Node& node = graph[old];
        if (node.op != Op::kReduce) return {};
        Dim length = 1;
        for (int axis : node.attributes.axes) length = length * b.shape(operands[0])[axis];
        if (capabilities.parallel_rows <= 1 ||
            env.TryAssume(LessEqual(length, kLongestWholeRow), node.origin) ||
            env.TryAssume(LessEqual(capabilities.parallel_rows, Product(node.type.shape)),
                          node.origin))
          return {};
        return ReduceInTwoStages(b, node, operands[0]);
      });
}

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
