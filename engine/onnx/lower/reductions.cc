// Reductions, running totals and orderings along axes.

#include "engine/onnx/lower/common.h"

namespace gauntlet::lower {
namespace {

using enum ScalarFn;
using Axes = const std::vector<int>&;

// Integers go through f64 where the result is not whole.
Expr Real(const Expr& x) { return IsFloat(x.dtype()) ? x.Widened() : x.Cast(DType::kF64); }

template <ScalarFn kCombiner>
Expr Combine(const Expr& x, Axes axes) {
  return x.Reduce(kCombiner, axes);
}
Expr Mean(const Expr& x, Axes axes) { return x.Mean(axes); }
Expr L1(const Expr& x, Axes axes) { return x.Apply(kAbs).Sum(axes); }
Expr SumSquare(const Expr& x, Axes axes) { return (x.Widened() * x.Widened()).Sum(axes); }
Expr L2(const Expr& x, Axes axes) { return SumSquare(Real(x), axes).Apply(kSqrt); }
Expr LogSum(const Expr& x, Axes axes) { return Real(x).Sum(axes).Apply(kLog); }

Expr LogSumExp(const Expr& x, Axes axes) {
  const Expr peak = Real(x).Reduce(kMax, axes);
  const Expr shift = peak.Apply(kIsInf).Select(0, peak);
  return LogSum((Real(x) - shift).Apply(kExp), axes) + shift;
}

template <Expr (*kReduce)(const Expr&, Axes)>
Expr Reduction(NodeContext& n) {
  const Expr x = n[0];
  std::vector<int> axes = n.AxesFrom("axes", 1, x.rank()).value_or(std::vector<int>());
  if (axes.empty() && !n.Flag("noop_with_empty_axes")) axes = AxesFrom(0, x.rank());
  const Expr reduced = kReduce(x, axes).Cast(x.dtype());
  return n.Flag("keepdims", true) ? reduced : WithoutAxes(reduced, axes);
}

template <ScalarFn kExtreme>
Expr Arg(NodeContext& n) {
  const int axis = n[0].Axis(n.Int("axis", 0));
  Require(n.Decide(Less(0, n[0].dim(axis))), "axis ", axis, " is empty");
  const Expr position = ArgExtreme(n[0], kExtreme, axis, n.Flag("select_last_index"));
  return n.Flag("keepdims", true) ? position : position.Squeeze(axis);
}

template <ScalarFn kCombiner>
Expr Cumulative(NodeContext& n) {
  Expr x = n[0];
  const int axis = x.Axis(n.Integer(1));
  if (n.Flag("reverse")) x = x.Reverse(axis);
  if (n.Flag("exclusive")) {
    x = x.Pad(axis, 1, 0, kCombiner == kAdd ? 0 : 1).Slice(axis, 0, x.dim(axis));
  }
  x = x.Scan(kCombiner, axis);
  return n.Flag("reverse") ? x.Reverse(axis) : x;
}

// Each round joins every prefix to the one that ends `distance` before it. A running sum of
// exponentials would need one shift for all prefixes, and so lose those far below the largest.
Expr LogCumSumExp(NodeContext& n) {
  Expr sums = n[0].Widened();
  const int axis = sums.Axis(n.Int("axis", 0));
  const Dim length = sums.dim(axis);
  for (int64_t distance = 1; n.Decide(Less(distance, length)); distance *= 2) {
    const Expr earlier = sums.Pad(axis, distance, 0, -kInfinity).Slice(axis, 0, length);
    const Expr high = sums.Max(earlier);
    sums = high.Apply(kIsInf).Select(high,
                                     high + (sums.Min(earlier) - high).Apply(kExp).Apply(kLog1p));
  }
  return sums.Cast(n[0].dtype());
}

void TopK(NodeContext& n) {
  const Expr x = n[0];
  const int axis = x.Axis(n.Int("axis", -1));
  const Dim k = CheckedShape(n, {n.HasAttribute("k") ? n.Int("k") : n.Size(1)})[0];
  Require(n.Decide(LessEqual(k, x.dim(axis))), "k is ", n.Hint(k), ", and the axis has ",
          n.Hint(x.dim(axis)), " elements");
  const Expr indices = x.ArgTop(axis, k, n.Flag("largest", true));
  n.Give(TakeAlong(x, indices, axis));
  n.Give(indices);
}

}  // namespace

Expr ArgExtreme(const Expr& x, ScalarFn extreme, int axis, bool last) {
  // As in NumPy, NaN counts as the extreme.
  Expr is_extreme = x.Equals(x.Reduce(extreme, {axis}));
  if (IsFloat(x.dtype())) is_extreme = is_extreme | x.Apply(kIsNan);
  return is_extreme.Select(x.Positions(axis), last ? -1 : x.dim(axis))
      .Reduce(last ? kMax : kMin, {axis});
}

LoweringTable Reductions() {
  return {
      {"ReduceSum", Reduction<Combine<kAdd>>},
      {"ReduceProd", Reduction<Combine<kMul>>},
      {"ReduceMin", Reduction<Combine<kMin>>},
      {"ReduceMax", Reduction<Combine<kMax>>},
      {"ReduceMean", Reduction<Mean>},
      {"ReduceL1", Reduction<L1>},
      {"ReduceL2", Reduction<L2>},
      {"ReduceSumSquare", Reduction<SumSquare>},
      {"ReduceLogSum", Reduction<LogSum>},
      {"ReduceLogSumExp", Reduction<LogSumExp>},
      {"ArgMax", Arg<kMax>},
      {"ArgMin", Arg<kMin>},
      {"CumSum", Cumulative<kAdd>},
      {"CumProd", Cumulative<kMul>},
      {"LogCumSumExp", LogCumSumExp},
      {"TopK", TopK},
  };
}

}  // namespace gauntlet::lower
