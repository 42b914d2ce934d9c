// Gathers and scatters: all of them positions computed for the IR's one gather and one scatter.

#include <functional>

#include "engine/onnx/lower/common.h"

namespace gauntlet::lower {
namespace {

Expr Indices(const Expr& x) {
  Require(IsInteger(x.dtype()), "indices must be integers, not ", DTypeName(x.dtype()));
  return x.Cast(DType::kI64);
}

Expr Gather(NodeContext& n) {
  const Expr x = n[0];
  const Expr indices = n[1];
  const int axis = x.Axis(n.Int("axis", 0));
  if (Product(indices.shape()) != 1 || !n.IsKnown(indices)) return x.Gather(indices, axis);
  // One known position is a slice, which needs no check on the device.
  Dim index = n.Sizes(Indices(indices))[0];
  const int64_t given = n.Hint(index);
  if (n.Decide(Less(index, 0))) index = index + x.dim(axis);
  Require(n.Decide(LessEqual(0, index)) && n.Decide(Less(index, x.dim(axis))), "index ", given,
          " is out of range for a size of ", n.Hint(x.dim(axis)));
  return x.Slice(axis, index, 1).ReshapeAxes(axis, axis + 1, indices.shape());
}

// Each element of `indices` names a position along the axis, and keeps its own on the others.
std::vector<Coordinate> ElementCoordinates(const Expr& x, const Expr& indices, int axis,
                                           bool trusted) {
  Require(indices.rank() == x.rank(), "the indices have rank ", indices.rank(), ", not ", x.rank());
  std::vector<Coordinate> coordinates;
  for (int i = 0; i < x.rank(); ++i) {
    Require(i == axis || x.builder().Decide(LessEqual(indices.dim(i), x.dim(i))),
            "the indices are larger than the data in axis ", i);
    coordinates.push_back(i == axis ? Coordinate{Indices(indices), trusted}
                                    : Coordinate{indices.Positions(i), /*trusted=*/true});
  }
  return coordinates;
}

// The last axis of `indices` holds coordinates, which follow those of the batch axes.
std::vector<Coordinate> TupleCoordinates(NodeContext& n, const Expr& x, const Expr& indices,
                                         int64_t batch_axes) {
  const int64_t depth = n.Pin(indices.dim(-1));
  Require(batch_axes >= 0 && batch_axes < indices.rank() && depth >= 1 &&
              batch_axes + depth <= x.rank(),
          "tuples of ", depth, " indices after ", batch_axes, " batch axes do not fit rank ",
          x.rank());
  std::vector<Coordinate> coordinates;
  for (int axis = 0; axis < batch_axes; ++axis) {
    Require(n.Decide(Equal(indices.dim(axis), x.dim(axis))), "the batch sizes differ");
    coordinates.push_back({indices.At(-1, 0).Positions(axis), /*trusted=*/true});
  }
  for (int64_t i = 0; i < depth; ++i) coordinates.push_back({Indices(indices).At(-1, i)});
  return coordinates;
}

Expr ScatterAt(const Expr& x, std::span<const Coordinate> coordinates, const Expr& updates,
               ScalarFn combiner) {
  const int depth = static_cast<int>(coordinates.size());
  const Expr positions = FlatPosition(coordinates, x.shape());
  Shape expected = positions.shape();
  for (int axis = depth; axis < x.rank(); ++axis) expected.push_back(x.dim(axis));
  Require(updates.rank() == std::ssize(expected), "the updates have rank ", updates.rank(),
          ", not ", expected.size());
  const Dim count = Product(positions.shape());
  const Dim columns = x.Count(depth, x.rank());
  return x.Reshape({x.Count(0, depth), columns})
      .Scatter(positions.Reshape({count}), updates.BroadcastTo(expected).Reshape({count, columns}),
               combiner)
      .Reshape(x.shape());
}

// Each term is divided by its count before it is added, so no sum overflows. For integers, the
// remainders are added apart, and the mean rounds down.
Expr ScatterMean(const Expr& x, std::span<const Coordinate> coordinates, const Expr& updates) {
  const DType wide = IsFloat(x.dtype())         ? DType::kF64
                     : x.dtype() == DType::kU64 ? DType::kU64
                                                : DType::kI64;
  const Expr one = x.Cast(wide).Like(1);
  const Expr counts = ScatterAt(one.BroadcastTo(x.shape()), coordinates,
                                one.BroadcastTo(updates.shape()), ScalarFn::kAdd);
  const auto sum_of = [&](const auto& share) {
    return ScatterAt(share(x.Cast(wide), counts), coordinates,
                     share(updates.Cast(wide), GatherAt(counts, coordinates)), ScalarFn::kAdd);
  };
  const Expr quotients = sum_of(std::divides());
  if (IsFloat(wide)) return quotients.Cast(x.dtype());
  const Expr rest = sum_of([](const Expr& a, const Expr& b) { return a.Apply(ScalarFn::kRem, b); });
  return (quotients + FloorQuotient(rest, counts)).Cast(x.dtype());
}

Expr ScatterWithReduction(NodeContext& n, std::span<const Coordinate> coordinates) {
  const std::string_view name = n.Choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (name == "mean") return ScatterMean(n[0], coordinates, n[2]);
  return ScatterAt(n[0], coordinates, n[2], ScalarFnFromName(name).value_or(ScalarFn::kIdentity));
}

Expr GatherElements(NodeContext& n) {
  return GatherAt(n[0],
                  ElementCoordinates(n[0], n[1], n[0].Axis(n.Int("axis", 0)), /*trusted=*/false));
}

Expr ScatterElements(NodeContext& n) {
  return ScatterWithReduction(
      n, ElementCoordinates(n[0], n[1], n[0].Axis(n.Int("axis", 0)), /*trusted=*/false));
}

Expr GatherND(NodeContext& n) {
  return GatherAt(n[0], TupleCoordinates(n, n[0], n[1], n.Int("batch_dims", 0)));
}

Expr ScatterND(NodeContext& n) {
  return ScatterWithReduction(n, TupleCoordinates(n, n[0], n[1], 0));
}

Expr TensorScatter(NodeContext& n) {
  const Expr cache = n[0];
  const int axis = cache.Axis(n.Int("axis", -2));
  Require(axis > 0 && n[1].rank() == cache.rank(),
          "needs equal ranks, and an axis after the batch");
  if (n.Choice("mode", {"linear", "circular"}) == "linear") {
    const Expr starts = n.Has(2) ? Indices(n[2]) : n.Scalar(DType::kI64, 0);
    return cache.Update(n[1], starts.Along(0, 1).BroadcastTo({cache.dim(0)}), axis);
  }
  Shape leading = n[1].shape();
  leading.resize(axis + 1);
  const Expr rows = n.Scalar(DType::kI64, 0).BroadcastTo(leading);
  Expr at = rows + rows.Positions(axis);
  if (n.Has(2)) at = at + Indices(n[2]).Along(0, axis + 1);
  at = Modulo(at, cache.dim(axis));
  std::vector<Coordinate> coordinates;
  for (int i = 0; i < axis; ++i) {
    Require(n.Decide(Equal(leading[i], cache.dim(i))), "the sizes of axis ", i, " differ");
    coordinates.push_back({rows.Positions(i), /*trusted=*/true});
  }
  coordinates.push_back({at});
  return ScatterAt(cache, coordinates, n[1], ScalarFn::kIdentity);
}

Expr ReverseSequence(NodeContext& n) {
  const Expr x = n[0];
  const int time = x.Axis(n.Int("time_axis", 0));
  const int batch = x.Axis(n.Int("batch_axis", 1));
  Require(time + batch == 1, "the time and batch axes must be the first two");
  const Expr steps = n.Iota(x.dim(time)).Along(time, 2);
  const Expr lengths = Indices(n[1]).Along(batch, 2);
  std::vector<Coordinate> coordinates(2, {n.Iota(x.dim(batch)).Along(batch, 2), /*trusted=*/true});
  coordinates[time] = {(steps < lengths).Select(lengths - 1 - steps, steps)};
  return GatherAt(x, coordinates);
}

Expr MaxUnpool(NodeContext& n) {
  const Expr x = n[0];
  const std::vector<int64_t> kernel = n.Ints("kernel_shape");
  const std::vector<int64_t> steps = n.Ints("strides", std::vector<int64_t>(kernel.size(), 1));
  const std::vector<int64_t> pads = n.Ints("pads", std::vector<int64_t>(2 * kernel.size()));
  Require(x.rank() == std::ssize(kernel) + 2 && steps.size() == kernel.size() &&
              pads.size() == 2 * kernel.size(),
          "its kernel, strides and pads do not fit rank ", x.rank());
  Shape shape = x.shape();
  for (size_t i = 0; i < kernel.size(); ++i) {
    shape[i + 2] = (shape[i + 2] - 1) * steps[i] + kernel[i] - pads[i] - pads[kernel.size() + i];
  }
  if (n.Has(2)) shape = n.Sizes(2);
  Require(std::ssize(shape) == x.rank(), "the output shape has the wrong rank");
  return ScatterAt(x.Like(0).BroadcastTo({Product(CheckedShape(n, shape))}), {{{Indices(n[1])}}}, x,
                   ScalarFn::kIdentity)
      .Reshape(shape);
}

}  // namespace

Expr FlatPosition(std::span<const Coordinate> coordinates, std::span<const Dim> sizes) {
  Require(!coordinates.empty(), "a scalar has no axis to index");
  // The IR's own check is enough for one axis.
  if (coordinates.size() == 1) return coordinates[0].position;
  std::optional<Expr> flat;
  std::optional<Expr> in_range;
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    Expr at = coordinates[axis].position;
    if (!coordinates[axis].trusted) {
      at = (at < 0).Select(at + sizes[axis], at);
      const Expr inside = (at >= 0) & (at < sizes[axis]);
      in_range = in_range ? *in_range & inside : inside;
    }
    flat = flat ? *flat * sizes[axis] + at : at;
  }
  return in_range ? in_range->Select(*flat, Product(sizes.first(coordinates.size()))) : *flat;
}

Expr GatherAt(const Expr& x, std::span<const Coordinate> coordinates) {
  const int depth = static_cast<int>(coordinates.size());
  const Expr rows = x.ReshapeAxes(0, depth, {x.Count(0, depth)});
  return rows.Gather(FlatPosition(coordinates, x.shape()), 0);
}

Expr TakeAlong(const Expr& x, const Expr& indices, int axis) {
  return GatherAt(x, ElementCoordinates(x, indices, axis, /*trusted=*/true));
}

LoweringTable Indexing() {
  return {
      {"Gather", Gather},
      {"GatherElements", GatherElements},
      {"GatherND", GatherND},
      {"Scatter", ScatterElements},
      {"ScatterElements", ScatterElements},
      {"ScatterND", ScatterND},
      {"TensorScatter", TensorScatter},
      {"ReverseSequence", ReverseSequence},
      {"MaxUnpool", MaxUnpool},
  };
}

}  // namespace gauntlet::lower
