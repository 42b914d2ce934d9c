#include "engine/passes/passes.h"
#include "engine/passes/rewriting.h"

namespace gauntlet {
namespace {

// The kLinear without an activation that `old` has become, if nothing else needs its result.
std::optional<Node> OpenLinear(Rewriting& rewriting, NodeView old) {
  if (rewriting.uses(old) != 1 || (old.Is(Op::kReshape) && rewriting.uses(old[0]) != 1)) return {};
  const NodeView moved(rewriting.Moved(old));
  const NodeView linear = moved.Is(Op::kReshape) ? moved[0] : moved;
  if (!linear.Is(Op::kLinear) || linear.attributes().fn != ScalarFn::kIdentity) return {};
  return linear.node();
}

std::optional<Expr> Fuse(Rewriting& rewriting, NodeView root) {
  if (!IsOrdinaryFloat(root.dtype()) || root.rank() == 0) return {};
  const auto finish = [&](const Node& linear) {
    Builder& builder = rewriting.Moved(root[0]).builder();
    return Expr(builder, builder.Add(linear)).Reshape(root.shape());
  };
  if (root.Is(ScalarFn::kRelu) || root.Is(ScalarFn::kGeluTanh)) {
    std::optional<Node> linear = OpenLinear(rewriting, root[0]);
    if (!linear) return {};
    linear->attributes.fn = root.attributes().fn;
    return finish(*linear);
  }
  for (int side = 0; side < 2 && root.Is(ScalarFn::kAdd); ++side) {
    std::optional<Node> linear = OpenLinear(rewriting, root[side]);
    if (!linear || linear->operands.size() == 3) continue;
    const Dim width = linear->type.shape.back();
    const std::optional<NodeView> bias = root[1 - side].WeightAlong(root.rank() - 1);
    if (!bias || bias->shape().back() != width || root.shape().back() != width) continue;
    linear->operands.push_back(rewriting.Moved(*bias).Reshape({width}).value());
    return finish(*linear);
  }
  return {};
}

}  // namespace

Graph FuseEpilogues(const Graph& graph, ShapeEnv& env) { return Rewriting::Run(graph, env, Fuse); }

}  // namespace gauntlet
