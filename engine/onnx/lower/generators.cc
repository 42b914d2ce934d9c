// Operators that make a tensor out of sizes.

#include <algorithm>
#include <cmath>

#include "engine/onnx/lower/common.h"

namespace gauntlet::lower {
namespace {

Expr ShapeOf(NodeContext& n) {
  const Shape shape = n[0].shape();
  const int64_t rank = std::ssize(shape);
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = clamped(n.Int("start", 0));
  const int64_t end = std::max(start, clamped(n.Int("end", rank)));
  return n.Of(n.builder().Sizes({shape.begin() + start, shape.begin() + end}, {end - start}));
}

Expr ConstantOfShape(NodeContext& n) {
  Expr fill = n.Scalar(DType::kF32, 0);
  if (n.HasAttribute("value")) {
    const std::optional<Tensor>& value = n.Attribute("value").tensor;
    Require(value && value->size() == 1, "its value must have one element");
    fill = n.Constant(value->Reshaped({}));
  }
  return fill.BroadcastTo(CheckedShape(n, n.Sizes(0)));
}

// A float range's count stays symbolic through the same arithmetic as any other size.
Dim RangeCount(NodeContext& n, const Expr& start, const Expr& limit, const Expr& delta) {
  if (IsFloat(start.dtype())) {
    Require(n.Reals(2)[0] != 0, "its step is zero");
    const Expr steps = (limit.Widened() - start.Widened()) / delta.Widened();
    return n.Sizes(steps.Apply(ScalarFn::kCeil).Cast(DType::kI64))[0];
  }
  const int64_t step = n.Integer(2);
  Require(step != 0 && step != INT64_MIN, "its step is ", step);
  const Dim distance = n.Size(1) - n.Size(0);
  return CeilDiv(step > 0 ? distance : -distance, std::abs(step));
}

Expr Range(NodeContext& n) {
  const Expr start = AsScalar(n[0]);
  const Expr delta = AsScalar(n[2]);
  const Dim count = RangeCount(n, start, AsScalar(n[1]), delta);
  const Expr steps = n.Iota(n.Decide(LessEqual(0, count)) ? count : 0);
  const Expr first = start.Widened();
  return (steps.Cast(first.dtype()) * delta.Widened() + first).Cast(start.dtype());
}

Expr EyeLike(NodeContext& n) {
  const Expr x = n[0];
  Require(x.rank() == 2, "needs a matrix");
  return (x.Positions(1) - x.Positions(0))
      .Equals(Dim(n.Int("k", 0)))
      .Cast(n.Type("dtype", x.dtype()));
}

Expr OneHot(NodeContext& n) {
  const int axis = CheckedAxis(n.Int("axis", -1), n[0].rank() + 1);
  const Dim depth = CheckedShape(n, {n.Size(1)})[0];
  Expr index = n[0].Cast(DType::kI64).Unsqueeze(axis);
  index = (index < 0).Select(index + depth, index);
  const Expr values = n[2].Reshape({2});
  return index.Equals(n.Iota(depth).Along(axis, index.rank()))
      .Select(values.At(0, 1), values.At(0, 0));
}

}  // namespace

Shape CheckedShape(const NodeContext& n, Shape sizes) {
  for (const Dim& size : sizes) {
    Require(n.Decide(LessEqual(0, size)), "the size ", n.Hint(size), " is negative");
  }
  return sizes;
}

LoweringTable Generators() {
  return {
      {"Shape", ShapeOf},
      {"Size",
       +[](NodeContext& n) { return n.Of(n.builder().Sizes({Product(n[0].shape())}, {})); }},
      {"ConstantOfShape", ConstantOfShape},
      {"Range", Range},
      {"EyeLike", EyeLike},
      {"OneHot", OneHot},
  };
}

}  // namespace gauntlet::lower
