// Pooling, as reductions over windows of a padded input.

#include "engine/onnx/lower/sliding.h"

namespace gauntlet::lower {
namespace {

using enum ScalarFn;

std::vector<Sliding> PoolAxes(const NodeContext& n, const Expr& x) {
  return SlidingOver(n, SpatialSizes(x), ToShape(n.Attribute("kernel_shape").ints));
}

// [N, C, positions.., window..]. With ceil_mode the last window may hang over the padding.
Expr WindowsOf(const NodeContext& n, Expr x, const std::vector<Sliding>& axes, const Expr& fill) {
  std::vector<Dim> before = {0, 0};
  Shape padded = x.shape();
  for (size_t i = 0; i < axes.size(); ++i) {
    before.push_back(axes[i].before);
    padded[i + 2] = padded[i + 2] + axes[i].before + axes[i].after +
                    (n.Flag("ceil_mode") ? axes[i].step - 1 : 0);
  }
  Value windows = n.builder().Pad(x.value(), fill.value(), std::move(before), std::move(padded));
  for (int i = 0; i < std::ssize(axes); ++i) {
    windows = n.builder().Windows(windows, i + 2, axes[i].positions, axes[i].size, axes[i].step,
                                  axes[i].dilation);
  }
  return n.Of(windows);
}

Expr OverWindows(const Expr& windows, ScalarFn combiner) {
  const std::vector<int> axes = AxesFrom(windows.rank() / 2 + 1, windows.rank());
  return WithoutAxes(windows.Reduce(combiner, axes), axes);
}

// Large windows that overlap are taken an axis at a time: 13 + 13 reads, and not 13 * 13.
Expr Pool(const NodeContext& n, Expr x, const std::vector<Sliding>& axes, ScalarFn combiner) {
  constexpr int64_t kMostReadsOfElement = 16;
  const Expr fill = n.Constant(CombinerIdentity(combiner, x.dtype()));
  int64_t taps = 1;
  int64_t steps = 1;
  for (const Sliding& axis : axes) {
    taps *= axis.size.constant();
    steps *= axis.step;
  }
  if (axes.size() == 1 || taps / steps <= kMostReadsOfElement)
    return OverWindows(WindowsOf(n, x, axes, fill), combiner);
  for (int i = 0; i < std::ssize(axes); ++i) {
    const Sliding& axis = axes[i];
    const Dim after = axis.after + (n.Flag("ceil_mode") ? axis.step - 1 : 0);
    const Expr windows = x.Pad(i + 2, axis.before, after, fill)
                             .Windows(i + 2, axis.positions, axis.size, axis.step, axis.dilation);
    x = windows.Reduce(combiner, {x.rank()}).Squeeze(-1);
  }
  return x;
}

// Row-major positions within each plane of `x`, as column-major ones.
Expr ColumnMajor(const Expr& position, const Shape& sizes) {
  Expr rest = position;
  Expr within = position.Like(0);
  for (size_t i = sizes.size(); i-- > 0;) {
    within = within * sizes[i] + Modulo(rest, sizes[i]);
    rest = rest / sizes[i];
  }
  return rest * Product(sizes) + within;
}

void MaxPool(NodeContext& n) {
  const Expr x = n[0];
  const std::vector<Sliding> axes = PoolAxes(n, x);
  const Expr peak = Pool(n, x, axes, kMax);
  n.Give(peak);
  if (!n.Wants(1)) return;
  const Expr windows = WindowsOf(n, x, axes, n.Constant(CombinerIdentity(kMax, x.dtype())));
  const Expr all = n.Iota(Product(x.shape())).Reshape(x.shape());
  const Expr none = all.Like(Product(x.shape()));
  Expr is_peak = windows.Equals(peak.ReshapeAxes(x.rank(), x.rank(), Shape(axes.size(), 1)));
  if (IsFloat(x.dtype())) is_peak = is_peak | windows.Apply(kIsNan);
  const Expr first = OverWindows(is_peak.Select(WindowsOf(n, all, axes, none), none), kMin);
  n.Give(n.Flag("storage_order") ? ColumnMajor(first, SpatialSizes(x)) : first);
}

Expr LpPool(NodeContext& n) {
  const auto p = static_cast<double>(n.Int("p", 2));
  const Expr powers = n[0].Widened().Apply(kAbs).Apply(kPow, p);
  const Expr sums = n.op() == "GlobalLpPool" ? powers.Sum(AxesFrom(2, powers.rank()))
                                             : Pool(n, powers, PoolAxes(n, powers), kAdd);
  return sums.Apply(kPow, 1 / p).Cast(n[0].dtype());
}

}  // namespace

Expr AveragePool(const NodeContext& n, const Expr& x) {
  const std::vector<Sliding> axes = PoolAxes(n, x);
  const Expr sums = Pool(n, x.Widened(), axes, kAdd);
  Expr count = n.Scalar(DType::kI64, 1);
  for (int i = 0; i < std::ssize(axes); ++i) {
    const Sliding& axis = axes[i];
    const bool with_pads = n.Flag("count_include_pad");
    if (!n.Flag("ceil_mode") && (with_pads || (axis.before == 0 && axis.after == 0))) {
      count = count * axis.size;
      continue;
    }
    // How many taps lie before a place, for each window.
    const Expr start = n.Iota(axis.positions).Along(i + 2, x.rank()) * Dim(axis.step);
    const auto taps_before = [&](const Dim& place) {
      return ((place + (axis.dilation - 1) - start).Max(0) / Dim(axis.dilation)).Min(axis.size);
    };
    const Dim end = axis.before + x.dim(i + 2);
    count = count * (with_pads ? taps_before(end + axis.after)
                               : taps_before(end) - taps_before(axis.before));
  }
  return (sums / count.Cast(sums.dtype())).Cast(x.dtype());
}

LoweringTable Pools() {
  using N = NodeContext&;
  return {
      {"MaxPool", MaxPool},
      {"AveragePool", +[](N n) { return AveragePool(n, n[0]); }},
      {"LpPool", LpPool},
      {"GlobalMaxPool", +[](N n) { return n[0].Reduce(kMax, AxesFrom(2, n[0].rank())); }},
      {"GlobalAveragePool", +[](N n) { return n[0].Mean(AxesFrom(2, n[0].rank())); }},
      {"GlobalLpPool", LpPool},
  };
}

}  // namespace gauntlet::lower
