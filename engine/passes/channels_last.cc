#include <algorithm>
#include <unordered_set>

#include "engine/ir/composites.h"
#include "engine/passes/passes.h"
#include "engine/passes/reshapes.h"
#include "engine/passes/rewriting.h"

namespace gauntlet {
namespace {

template <typename T>
std::vector<T> Permuted(const std::vector<T>& values, const std::vector<int>& order) {
  std::vector<T> permuted;
  permuted.reserve(order.size());
  for (int axis : order) permuted.push_back(values[axis]);
  return permuted;
}

Expr ConvChannelsLast(Rewriting& rewriting, NodeView old) {
  const Expr x = rewriting.Moved(old[0]).MoveAxis(1, -1);
  const Expr w = rewriting.Moved(old[1]).MoveAxis(1, -1);
  Node conv = old.node();
  conv.attributes.channels_last = true;
  std::ranges::rotate(conv.type.shape.begin() + 1, conv.type.shape.begin() + 2,
                      conv.type.shape.end());
  return NodeOn(std::move(conv), {x, w}).MoveAxis(-1, 1);
}

// A norm over each group of the channels of `image`, spelled out in the order of its memory. As one
// row per group, neighbours in a row would be a whole pixel apart.
std::optional<Expr> GroupNormChannelsLast(Rewriting& rewriting, NodeView norm, NodeView image) {
  if (norm.attributes().axis != 2 || image.rank() < 3 || norm.shape()[0] != image.shape()[0] ||
      !norm.shape()[1].is_constant() || norm.shape()[1] == 0 || !image.shape()[1].is_constant())
    return {};
  const int64_t groups = norm.shape()[1].constant();
  const int64_t channels = image.shape()[1].constant();
  if (channels % groups != 0) return {};
  const Expr pixels = rewriting.Moved(image).MoveAxis(1, -1);
  if (pixels.node().op == Op::kTranspose) return {};
  const Expr grouped = pixels.Reshape(
      {pixels.dim(0), pixels.Count(1, pixels.rank() - 1), groups, channels / groups});
  return DecomposeNormOver(norm.node(), grouped, {1, 3})
      .Reshape(pixels.shape())
      .MoveAxis(-1, 1)
      .Reshape(norm.shape());
}

// A model's own transpose of an image from channels last, as after a layer norm over them.
bool PutsChannelsFirst(const Node& node) {
  const int rank = node.type.rank();
  if (node.op != Op::kTranspose || rank < 4 || node.is_weight) return false;
  std::vector<int> axes = AxesFrom(0, rank - 1);
  axes.insert(axes.begin() + 1, rank - 1);
  return node.attributes.axes == axes;
}

// op(transpose(x, axes)) as transpose(op(x), axes).
std::optional<Expr> SinkTranspose(Rewriting& rewriting, NodeView old, std::vector<int> axes) {
  Node node = old.node();
  Attributes& attributes = node.attributes;
  const std::vector<int> back = InversePermutation(axes);
  size_t transposed_operands = 1;
  switch (node.op) {
    case Op::kMap:
    case Op::kCast:
    case Op::kBitcast:
      transposed_operands = node.operands.size();
      break;
    case Op::kConcat:
      transposed_operands = node.operands.size();
      attributes.axis = axes[attributes.axis];
      break;
    case Op::kGather:
      if (old[1].rank() != 1) return {};
      // A few class scores that are resized have no vectors of channels, and are cheaper to
      // transpose while they are small.
      if (!IsMultipleOf(node.type.shape[back.back()], 4) && attributes.axis != back.back())
        return {};
      attributes.axis = axes[attributes.axis];
      break;
    case Op::kSlice:
      attributes.steps = Permuted(attributes.steps, back);
      [[fallthrough]];
    case Op::kPad:
      attributes.dims = Permuted(attributes.dims, back);
      break;
    case Op::kWindows:
      attributes.axis = axes[attributes.axis];
      axes.push_back(static_cast<int>(axes.size()));
      break;
    case Op::kReduce:
      for (int& axis : attributes.axes) axis = axes[axis];
      std::ranges::sort(attributes.axes);
      break;
    case Op::kBroadcast:
      break;
    default:
      return {};
  }
  node.type.shape = Permuted(node.type.shape, InversePermutation(axes));
  std::vector<Expr> operands;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const Expr operand = rewriting.Moved(old[static_cast<int>(i)]);
    operands.push_back(i < transposed_operands ? operand.Transpose(back) : operand);
  }
  return NodeOn(std::move(node), operands).Transpose(std::move(axes));
}

}  // namespace

// Each convolution gets a transpose after it, which sinks through the nodes that follow until it
// cancels against the one before the next convolution.
Graph ChannelsLast(const Graph& graph, ShapeEnv& env) {
  std::unordered_set<Value> sinking;  // old values that have become such a transpose
  const auto rewrite = [&](Rewriting& rewriting, NodeView old) -> std::optional<Expr> {
    if (old.Is(Op::kConv) && !old.attributes().channels_last)
      return ConvChannelsLast(rewriting, old);
    if (old.Is(Op::kNorm) && old[0].Is(Op::kReshape) && sinking.contains(old[0][0].value()))
      return GroupNormChannelsLast(rewriting, old, old[0][0]);
    if (old.Is(Op::kNorm) && sinking.contains(old[0].value()))
      return GroupNormChannelsLast(rewriting, old, old[0]);
    if (old.Is(Op::kReshape) && old[0].Is(Op::kTranspose) && old.rank() > 3 &&
        !sinking.contains(old[0].value())) {
      const Expr reshape = rewriting.Copy(old);
      const bool follows_transpose =
          reshape.node().op == Op::kReshape && reshape.operand(0).node().op == Op::kTranspose;
      const std::optional<Expr> image =
          follows_transpose ? ReshapeBeforeTranspose(reshape) : std::nullopt;
      return image && PutsChannelsFirst(image->node()) ? image : std::nullopt;
    }
    if (PutsChannelsFirst(old.node()) && !sinking.contains(old[0].value()))
      return rewriting.Copy(old);
    const bool any_operand = old.Is(Op::kMap) || old.Is(Op::kConcat);
    for (int i = 0; i < std::ssize(old.node().operands) && (i == 0 || any_operand); ++i) {
      if (!sinking.contains(old[i].value())) continue;
      if (old.Is(Op::kReshape)) {
        const Expr reshape = rewriting.Copy(old);
        return reshape.node().op == Op::kReshape ? ReshapeBeforeTranspose(reshape) : reshape;
      }
      return SinkTranspose(rewriting, old, rewriting.Moved(old[i]).node().attributes.axes);
    }
    return {};
  };
  return Rewriting::Run(graph, env, [&](Rewriting& rewriting, NodeView old) {
    std::optional<Expr> result = rewrite(rewriting, old);
    if (result && result->node().op == Op::kTranspose) sinking.insert(old.value());
    return result;
  });
}

}  // namespace gauntlet
