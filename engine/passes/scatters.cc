#include "engine/passes/scatters.h"

#include "engine/passes/rewriting.h"

namespace gauntlet {
namespace {

// Scatters into `x` along any axis, with no element of it moved.
Expr ScatterAlong(const Expr& x, int axis, const Expr& indices, const Expr& updates,
                  ScalarFn combiner) {
  const Dim size = x.dim(axis);
  const Expr given = indices.Cast(DType::kI64);
  const Expr at = (given < 0).Select(given + size, given);
  if (at.dim(0) == 1 && combiner == ScalarFn::kIdentity)
    return x.Update(updates, at.BroadcastTo({x.dim(0)}), axis);
  const Expr lanes = Iota(x.builder(), x.Count(0, axis)).Along(0, 2);
  // An index that is out of range for its own line is made out of range for all, so the scatter
  // reports it.
  const Expr rows = ((at >= 0) & (at < size)).Select(lanes * size + at, x.Count(0, axis + 1));
  const Dim count = rows.Count(0, 2);
  const Dim row = x.Count(axis + 1, x.rank());
  return x.Reshape({x.Count(0, axis + 1), row})
      .Scatter(rows.Reshape({count}), updates.Reshape({count, row}), combiner)
      .Reshape(x.shape());
}

}  // namespace

std::optional<Expr> ScatterBeforeTranspose(const Expr& scatter) {
  const NodeView rows = NodeView(scatter)[0];
  const NodeView moved = rows.Is(Op::kReshape) ? rows[0] : rows;
  if (!moved.Is(Op::kTranspose) || !moved[0].Is(Op::kInput) || moved.shape()[0] != rows.shape()[0])
    return {};
  const std::vector<int> order = moved.attributes().axes;
  if (order[0] == 0) return {};
  const ScalarFn combiner = scatter.node().attributes.fn;
  const Expr input = scatter.With(moved[0].value());
  Shape written = moved.shape();
  written[0] = scatter.operand(1).dim(0);
  const Expr updates = scatter.operand(2).Reshape(written).Transpose(InversePermutation(order));
  return ScatterAlong(input, order[0], scatter.operand(1), updates, combiner)
      .Transpose(order)
      .Reshape(scatter.shape());
}

}  // namespace gauntlet
