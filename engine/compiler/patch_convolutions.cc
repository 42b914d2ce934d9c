#include "engine/compiler/patch_convolutions.h"

#include "engine/ir/expr.h"
#include "engine/passes/passes.h"

namespace gauntlet {
namespace {

bool TilesItsImage(const Node& conv, const Expr& x, const Expr& w) {
  const Attributes& a = conv.attributes;
  if (!a.channels_last || a.transposed || a.groups != 1 || !w.node().is_weight) return false;
  for (size_t i = 0; i < a.steps.size(); ++i) {
    const int axis = static_cast<int>(i) + 1;
    if (w.dim(axis) != a.steps[i] || a.dilations[i] != 1 || a.dims[i] != 0 ||
        !x.env().IsProven(LessEqual(conv.type.shape[axis] * a.steps[i], x.dim(axis))))
      return false;
  }
  return true;
}

// [N, H * h, W * w, C] as [N, H, W, h * w * C].
Expr PatchesOf(const Node& conv, Expr x) {
  const int spatial = x.rank() - 2;
  for (int axis = 1; axis <= spatial; ++axis) {
    const Dim& count = conv.type.shape[axis];
    const int64_t size = conv.attributes.steps[axis - 1];
    x = x.Slice(axis, 0, count * size).ReshapeAxes(axis, axis + 1, {count, size});
    x = x.MoveAxis(axis + 1, -2);
  }
  return x.ReshapeAxes(spatial + 1, x.rank(), {x.Count(spatial + 1, x.rank())});
}

}  // namespace

Graph MultiplyPatches(const Graph& graph, ShapeEnv& env) {
  bool has_changed = false;
  const Graph result = Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const Node& conv = graph[old];
        if (conv.op != Op::kConv) return {};
        const Expr x(b, operands[0]);
        const Expr w(b, operands[1]);
        if (x.dtype() != w.dtype() || !TilesItsImage(conv, x, w)) return {};
        has_changed = true;
        return b.Linear(PatchesOf(conv, x).value(),
                        w.Reshape({w.dim(0), w.Count(1, w.rank())}).value(), {}, conv.type.dtype);
      });
  return has_changed ? FuseEpilogues(result, env) : graph;
}

}  // namespace gauntlet
