#include "engine/ir/composites.h"

#include <limits>

#include "engine/ir/attention.h"
#include "engine/ir/expr.h"
#include "engine/ir/padding.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Value Widened(Builder& b, Value x) { return b.Cast(x, AtLeastF32(b.dtype(x))); }

Value SoftmaxAlong(Builder& b, Value x, int axis, bool zero_empty_rows) {
  const Value peak = b.Reduce(ScalarFn::kMax, x, {axis});
  const Value weights = b.Map(ScalarFn::kExp, {b.Map(ScalarFn::kSub, {x, peak})});
  const Value result = b.Map(ScalarFn::kDiv, {weights, b.Reduce(ScalarFn::kAdd, weights, {axis})});
  if (!zero_empty_rows) return result;
  return b.Select(b.MapScalar(ScalarFn::kEqual, peak, -kInfinity), b.Scalar(b.dtype(x), 0), result);
}

// [B, G, N, D] with each head repeated to make `heads`.
Value RepeatHeads(Builder& b, Value x, const Dim& heads) {
  const Shape s = b.shape(x);
  if (s[1] == heads) return x;
  const Value repeated = b.BroadcastTo(b.Reshape(x, {s[0], s[1], 1, s[2], s[3]}),
                                       {s[0], s[1], FloorDiv(heads, s[1]), s[2], s[3]});
  return b.Reshape(repeated, {s[0], heads, s[2], s[3]});
}

Value MoveAxis(Builder& b, Value x, int from, int to) {
  return Expr(b, x).MoveAxis(from, to).value();
}

// Puts step - 1 zeros after each element of the axis.
Value SpreadAlong(Builder& b, Value x, int axis, int64_t step) {
  if (step == 1) return x;
  Shape merged = b.shape(x);
  Shape split = merged;
  split.insert(split.begin() + axis + 1, 1);
  merged[axis] = merged[axis] * step;
  return b.Reshape(PlaceAlong(b, b.Reshape(x, std::move(split)), axis + 1, 0, step),
                   std::move(merged));
}

// [C, O / groups, W..] of a transposed convolution as [O, C / groups, W..] of an ordinary one.
Value FlipFilter(Builder& b, Value w, int64_t groups) {
  Shape shape = b.shape(w);
  for (int axis = 2; axis < b.rank(w); ++axis)
    w = b.SliceAxis(w, axis, shape[axis] - 1, shape[axis], -1);
  const Dim inputs = FloorDiv(shape[0], groups);
  w = b.SwapAxes(b.Reshape(w, {groups, inputs, shape[1], Product(std::span(shape).subspan(2))}), 1,
                 2);
  shape[0] = shape[1] * groups;
  shape[1] = inputs;
  return b.Reshape(w, std::move(shape));
}

}  // namespace

DType AtLeastF32(DType dtype) {
  return IsFloat(dtype) && dtype != DType::kF64 ? DType::kF32 : dtype;
}

Value DecomposeSoftmax(Builder& b, const Node& node, std::span<const Value> operands) {
  return b.Cast(
      SoftmaxAlong(b, Widened(b, operands[0]), node.attributes.axis, /*zero_empty_rows=*/false),
      b.dtype(operands[0]));
}

Value DecomposeNorm(Builder& b, const Node& node, std::span<const Value> operands) {
  return DecomposeNormOver(node, {b, operands[0]}, AxesFrom(node.attributes.axis, node.type.rank()))
      .value();
}

Expr DecomposeNormOver(const Node& node, const Expr& operand, const std::vector<int>& axes) {
  Expr x = operand.Widened();
  Dim length = 1;
  for (int axis : axes) length = length * x.dim(axis);
  const Expr count = x.With(x.builder().Sizes({length}, {})).Cast(x.dtype());
  if (node.attributes.centered) x = x - x.Sum(axes) / count;
  const Expr variance = (x * x).Sum(axes) / count + node.attributes.scalar;
  return (x * (1 / variance.Apply(ScalarFn::kSqrt))).Cast(operand.dtype());
}

Value DecomposeAttention(Builder& b, const Node& node, std::span<const Value> operands) {
  const Attention a = Attention::Of(b, node, operands).WithPositionsInMask();
  const Dim heads = a.q.dim(1);
  const DType wide = AtLeastF32(a.q.dtype());
  const Value keys = b.SwapAxes(RepeatHeads(b, a.k.value(), heads), 2, 3);
  Expr scores = a.q.With(b.MatMul(a.q.value(), keys, wide)) * a.scale;
  if (a.cap > 0) scores = (scores / a.cap).Apply(ScalarFn::kTanh) * a.cap;
  if (a.gate) scores = a.gate->Select(scores, 0);
  if (a.mask) {
    scores = a.mask->dtype() == DType::kBool ? a.mask->Select(scores, -kInfinity)
                                             : scores + a.mask->Cast(wide);
  }
  Expr weights = scores.With(SoftmaxAlong(b, scores.value(), 3, a.zero_empty_rows));
  if (a.zero_nan_rows) weights = weights.Apply(ScalarFn::kIsNan).Select(0, weights);
  return b.MatMul(weights.Cast(a.q.dtype()).value(), RepeatHeads(b, a.v.value(), heads));
}

Value DecomposeUpdate(Builder& b, const Node& node, std::span<const Value> operands) {
  const int axis = node.attributes.axis;
  const Expr x(b, operands[0]);
  const Expr updates(b, operands[1]);
  const Dim row = x.Count(axis + 1, x.rank());
  const Expr at =
      Expr(b, operands[2]).Cast(DType::kI64).Along(0, 3) + Iota(b, updates.dim(axis)).Along(2, 3);
  const Expr lane = Iota(b, x.Count(0, axis)).Reshape({x.dim(0), x.Count(1, axis), 1});
  // An index that is out of range for its own sequence is made out of range for all, so the scatter
  // reports it.
  const Expr rows =
      ((at >= 0) & (at < x.dim(axis))).Select(lane * x.dim(axis) + at, x.Count(0, axis + 1));
  const Dim count = updates.Count(0, axis + 1);
  return x.Reshape({x.Count(0, axis + 1), row})
      .Scatter(rows.Reshape({count}), updates.Reshape({count, row}), ScalarFn::kIdentity)
      .Reshape(x.shape())
      .value();
}

Value DecomposeConv(Builder& b, const Node& node, std::span<const Value> operands) {
  const Attributes& conv = node.attributes;
  const int rank = node.type.rank();
  const int spatial = rank - 2;
  Value x = operands[0];
  Value w = operands[1];
  if (b.dtype(x) != b.dtype(w)) {
    x = b.Cast(x, DType::kI16);
    w = b.Cast(w, DType::kI16);
  }
  Shape out = node.type.shape;
  if (conv.channels_last) {
    x = MoveAxis(b, x, rank - 1, 1);
    w = MoveAxis(b, w, rank - 1, 1);
    out.insert(out.begin() + 1, Dim(out.back()));
    out.pop_back();
  }
  if (conv.transposed) w = FlipFilter(b, w, conv.groups);
  const Shape filter = b.shape(w);
  for (int i = 0; i < spatial; ++i) {
    const int axis = i + 2;
    const Dim last_tap = (filter[axis] - 1) * conv.dilations[i];
    const int64_t step = conv.transposed ? 1 : conv.steps[i];
    if (conv.transposed) x = SpreadAlong(b, x, axis, conv.steps[i]);
    x = PlaceAlong(b, x, axis, conv.transposed ? last_tap - conv.dims[i] : conv.dims[i],
                   Max((out[axis] - 1) * step + last_tap + 1, 0));
    x = b.Windows(x, axis, out[axis], filter[axis], step, conv.dilations[i]);
  }
  // From [N, C, S.., W..] to [N, C, W.., S..], so that each row of patches reads along x.
  for (int i = 0; i < spatial; ++i) x = MoveAxis(b, x, rank + i, 2 + i);
  const Dim patch = Product(std::span(filter).subspan(1));
  x = b.Reshape(x, {out[0], conv.groups, patch, Product(std::span(out).subspan(2))});
  w = b.Reshape(w, {conv.groups, FloorDiv(filter[0], conv.groups), patch});
  const Value result = b.Reshape(b.MatMul(w, x, node.type.dtype), out);
  return conv.channels_last ? MoveAxis(b, result, 1, rank - 1) : result;
}

Value DecomposeContraction(Builder& b, const Node& node, std::span<const Value> operands) {
  const DType wide = AtLeastF32(node.type.dtype);
  const auto with_axis = [&](Value x, int from_end) {
    Shape shape = b.shape(x);
    shape.insert(shape.end() - from_end, 1);
    return b.Reshape(b.Cast(x, wide), std::move(shape));
  };
  const int rank = b.rank(operands[1]);
  const Value right = node.op == Op::kLinear
                          ? b.Cast(operands[1], wide)
                          : with_axis(b.SwapAxes(operands[1], rank - 2, rank - 1), 2);
  const Value products = b.Map(ScalarFn::kMul, {with_axis(operands[0], 1), right});
  Value sum =
      b.Reshape(b.Reduce(ScalarFn::kAdd, products, {b.rank(products) - 1}), node.type.shape);
  if (operands.size() == 3) sum = b.Map(ScalarFn::kAdd, {sum, b.Cast(operands[2], wide)});
  return b.Cast(b.Map(node.attributes.fn, {sum}), node.type.dtype);
}

}  // namespace gauntlet
