// Operators that rearrange elements by rules that depend on sizes alone.

#include <algorithm>

#include "engine/onnx/lower/common.h"

namespace gauntlet::lower {
namespace {

// What exporters write for "to the end".
bool IsBeyondAnySize(const Dim& index) {
  return index.is_constant() &&
         (index.constant() >= int64_t{1} << 61 || index.constant() <= -(int64_t{1} << 61));
}

// The size that -1 stands for. Zeros on both sides cancel, as a symbol that is zero would.
Dim InferredSize(Shape from, Shape known) {
  if (std::ranges::count(known, Dim(0)) == std::ranges::count(from, Dim(0))) {
    std::erase(known, Dim(0));
    std::erase(from, Dim(0));
  }
  return FloorDiv(Product(from), Product(known));
}

Expr Reshape(NodeContext& n) {
  const Shape from = n[0].shape();
  Shape to = n.Sizes(1);
  std::optional<size_t> inferred;
  Shape known;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const bool is_same = axis < from.size() && to[axis] == from[axis];
    if (!is_same && n.Decide(Less(to[axis], 0))) {
      Require(!inferred && n.Pin(to[axis]) == -1,
              "a shape may have one -1, and no other negative size");
      inferred = axis;
      continue;
    }
    // A zero copies the input's size. That needs no guard where the input's would be zero too.
    if (!n.Flag("allowzero") && axis < from.size() && !ExactDiv(from[axis], to[axis]) &&
        n.Decide(Equal(to[axis], 0))) {
      to[axis] = from[axis];
    }
    known.push_back(to[axis]);
  }
  if (inferred) to[*inferred] = InferredSize(from, known);
  return n[0].Reshape(std::move(to));
}

Expr Flatten(NodeContext& n) {
  const Expr x = n[0];
  const int64_t given = n.Int("axis", 1);
  const int axis = given == x.rank() ? x.rank() : x.Axis(given);
  return x.Reshape({x.Count(0, axis), x.Count(axis, x.rank())});
}

Expr Squeeze(NodeContext& n) {
  const Expr x = n[0];
  std::vector<int> axes = n.AxesFrom("axes", 1, x.rank()).value_or(std::vector<int>());
  for (int axis : axes) {
    Require(n.Decide(Equal(x.dim(axis), 1)), "axis ", axis, " has the size ", n.Hint(x.dim(axis)));
  }
  if (axes.empty()) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (n.Decide(Equal(x.dim(axis), 1))) axes.push_back(axis);
    }
  }
  return WithoutAxes(x, axes);
}

Expr Unsqueeze(NodeContext& n) {
  const auto given = n.SizesFrom("axes", 1);
  Require(given.has_value(), "its axes are missing");
  std::vector<int> axes = *n.AxesFrom("axes", 1, n[0].rank() + static_cast<int>(given->size()));
  std::ranges::sort(axes);
  Shape shape = n[0].shape();
  for (int axis : axes) shape.insert(shape.begin() + axis, 1);
  return n[0].Reshape(std::move(shape));
}

Expr Transpose(NodeContext& n) {
  std::vector<int> reversed = AxesFrom(0, n[0].rank());
  std::ranges::reverse(reversed);
  return n[0].Transpose(n.AxesFrom("perm", -1, n[0].rank()).value_or(reversed));
}

Expr Expand(NodeContext& n) {
  return n[0].BroadcastTo(n.builder().BroadcastShapes(n[0].shape(), CheckedShape(n, n.Sizes(1))));
}

Expr Tile(NodeContext& n) {
  const Shape shape = n[0].shape();
  const Shape repeats = CheckedShape(n, n.Sizes(1));
  Require(repeats.size() == shape.size(), "needs one count for each of ", shape.size(), " axes");
  Shape spaced;
  Shape repeated;
  Shape merged;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    spaced.insert(spaced.end(), {1, shape[axis]});
    repeated.insert(repeated.end(), {repeats[axis], shape[axis]});
    merged.push_back(repeats[axis] * shape[axis]);
  }
  if (std::ranges::equal(shape, repeats,
                         [](const Dim& a, const Dim& b) { return a == 1 || b == 1; })) {
    return n[0].BroadcastTo(merged);
  }
  return n[0].Reshape(spaced).BroadcastTo(repeated).Reshape(merged);
}

Expr ConcatAll(NodeContext& n) {
  std::vector<Expr> parts = n.Inputs();
  // Exporters join PyTorch's legacy empty tensor, of shape [0], to tensors of any rank.
  const int rank = std::ranges::max(parts, {}, &Expr::rank).rank();
  std::erase_if(parts, [&](const Expr& part) { return rank > 1 && part.shape() == Shape{0}; });
  return Concat(parts, n.Int("axis", 1));
}

void Split(NodeContext& n) {
  const Expr x = n[0];
  const int axis = x.Axis(n.Int("axis", 0));
  const int count = n.output_count();
  Require(count > 0 && n.Int("num_outputs", count) == count, "it has ", count, " outputs");
  std::optional<Shape> sizes = n.SizesFrom("split", 1);
  if (!sizes || sizes->empty()) {
    const Dim size = x.dim(axis);
    const bool is_even = n.opset() < 18 || IsMultipleOf(size, count);
    sizes = Shape(count, is_even ? FloorDiv(size, count) : CeilDiv(size, count));
    if (!is_even) sizes->back() = size - sizes->front() * (count - 1);
  }
  Require(std::ssize(*sizes) == count, "it has ", sizes->size(), " sizes for ", count, " outputs");
  for (const Expr& part : SplitInto(n, x, axis, CheckedShape(n, *sizes))) n.Give(part);
}

// Uses guards rather than min and max. Later sizes then stay simple enough to be proved equal.
Dim ClampedIndex(const NodeContext& n, Dim index, const Dim& size, const Dim& low,
                 const Dim& high) {
  if (IsBeyondAnySize(index)) return index.constant() > 0 ? high : low;
  if (n.Decide(Less(index, 0))) index = index + size;
  if (const ShapeEnv& env = n.builder().env();
      env.AvoidsGuardsOn(index) || env.AvoidsGuardsOn(high))
    return env.Simplify(Min(Max(index, low), high));
  if (!n.Decide(LessEqual(low, index))) return low;
  return n.Decide(LessEqual(index, high)) ? index : high;
}

Expr Slice(NodeContext& n) {
  enum Input : uint8_t { kData, kStarts, kEnds, kAxes, kSteps };
  const Expr x = n[kData];
  const auto starts = n.SizesFrom("starts", kStarts);
  const auto ends = n.SizesFrom("ends", kEnds);
  Require(starts && ends, "its starts and ends are missing");
  const std::vector<int> axes =
      n.AxesFrom("axes", kAxes, x.rank()).value_or(AxesFrom(0, static_cast<int>(starts->size())));
  const std::vector<int64_t> given_steps =
      n.Has(kSteps) ? n.Integers(kSteps) : std::vector<int64_t>(axes.size(), 1);
  Require(starts->size() == axes.size() && ends->size() == axes.size() &&
              given_steps.size() == axes.size() && std::ssize(axes) <= x.rank(),
          "its starts, ends, axes and steps differ in length");
  Shape shape = x.shape();
  std::vector<Dim> firsts(x.rank(), 0);
  std::vector<int64_t> steps(x.rank(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t step = std::clamp<int64_t>(given_steps[i], -(int64_t{1} << 40), int64_t{1} << 40);
    Require(step != 0, "a step is zero");
    const Dim size = shape[axes[i]];
    const Dim high = step > 0 ? size : size - 1;
    const Dim first = Min(ClampedIndex(n, (*starts)[i], size, 0, high), high);
    const Dim end = ClampedIndex(n, (*ends)[i], size, step > 0 ? 0 : -1, high);
    const Dim span = n.builder().env().Simplify(step > 0 ? end - first : first - end);
    const Dim count = n.Decide(LessEqual(0, span)) ? CeilDiv(span, std::abs(step)) : 0;
    shape[axes[i]] = count;
    if (count != 0) firsts[axes[i]] = first;
    if (count != 0 && count != 1) steps[axes[i]] = step;
  }
  return n.Of(n.builder().Slice(x.value(), std::move(firsts), std::move(steps), std::move(shape)));
}

Expr PadAxis(NodeContext& n, Expr x, int axis, Dim before, Dim after, const Expr& fill) {
  const Dim cut_before = n.Decide(LessEqual(0, before)) ? 0 : -before;
  const Dim cut_after = n.Decide(LessEqual(0, after)) ? 0 : -after;
  const Dim result_size = CheckedShape(n, {x.dim(axis) + before + after})[0];
  const std::string_view mode = n.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  before = before + cut_before;
  after = after + cut_after;
  // Padding first lets a cut at one end reach into the padding at the other.
  if (mode == "constant")
    return x.Pad(axis, before, after, fill).Slice(axis, cut_before, result_size);
  x = x.Slice(axis, cut_before, CheckedShape(n, {x.dim(axis) - cut_before - cut_after})[0]);
  if (before == 0 && after == 0) return x;
  const Dim size = x.dim(axis);
  Require(n.Decide(Less(0, size)), "an empty axis has nothing to ", mode, " from");
  const Expr at = n.Iota(size + before + after) - before;
  if (mode == "edge") return x.Gather(at.Clamp(0, size - 1), axis);
  if (mode == "wrap") return x.Gather(Modulo(at, size), axis);
  // With one element the period is 0, and so is any remainder by it.
  const Expr folded = Modulo(at, 2 * (size - 1));
  return x.Gather(folded.Min(2 * (size - 1) - folded), axis);
}

Expr Pad(NodeContext& n) {
  enum Input : uint8_t { kData, kPads, kFill, kAxes };
  Expr x = n[kData];
  const std::vector<int> axes = n.AxesFrom("axes", kAxes, x.rank()).value_or(AxesFrom(0, x.rank()));
  const Shape pads = n.SizesFrom("pads", kPads).value_or(Shape());
  Require(pads.size() == 2 * axes.size(), "it has ", pads.size(), " pads for ", axes.size(),
          " axes");
  const Expr fill = n.Has(kFill) ? AsScalar(n[kFill]) : x.Like(n.Float("value", 0));
  for (size_t i = 0; i < axes.size(); ++i) {
    x = PadAxis(n, x, axes[i], pads[i], pads[axes.size() + i], fill);
  }
  return x;
}

int64_t BlockSize(NodeContext& n) {
  const int64_t block = n.Int("blocksize");
  Require(n[0].rank() == 4 && block > 0, "needs rank 4 and a positive block size");
  return block;
}

Expr DepthToSpace(NodeContext& n) {
  const Dim block = BlockSize(n);
  const Shape s = n[0].shape();
  const Dim depth = FloorDiv(s[1], block * block);
  const Expr blocks =
      n.Choice("mode", {"DCR", "CRD"}) == "DCR"
          ? n[0].ReshapeAxes(1, 2, {block, block, depth}).Transpose({0, 3, 4, 1, 5, 2})
          : n[0].ReshapeAxes(1, 2, {depth, block, block}).Transpose({0, 1, 4, 2, 5, 3});
  return blocks.Reshape({s[0], depth, s[2] * block, s[3] * block});
}

Expr SpaceToDepth(NodeContext& n) {
  const Dim block = BlockSize(n);
  const Shape s = n[0].shape();
  const Dim height = FloorDiv(s[2], block);
  const Dim width = FloorDiv(s[3], block);
  const bool is_depth_last = n.Choice("mode", {"DCR", "CRD"}) == "DCR";
  return n[0]
      .ReshapeAxes(2, 4, {height, block, width, block})
      .Transpose(is_depth_last ? std::vector{0, 3, 5, 1, 2, 4} : std::vector{0, 1, 3, 5, 2, 4})
      .Reshape({s[0], s[1] * block * block, height, width});
}

Expr Trilu(NodeContext& n) {
  const Expr x = n[0];
  const Expr diagonal = x.Positions(-1) - x.Positions(-2);
  const Expr k = n.Has(1) ? AsScalar(n[1]) : diagonal.Like(0);
  return (n.Flag("upper", true) ? diagonal >= k : diagonal <= k).Select(x, 0);
}

}  // namespace

Expr WithoutAxes(const Expr& x, std::span<const int> axes) {
  Shape kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) kept.push_back(x.dim(axis));
  }
  return x.Reshape(std::move(kept));
}

std::vector<Expr> SplitInto(const NodeContext& n, const Expr& x, int axis, const Shape& sizes) {
  Dim total = 0;
  for (const Dim& size : sizes) total = total + size;
  Require(n.Decide(Equal(total, x.dim(axis))), "its parts add up to ", n.Hint(total), ", not ",
          n.Hint(x.dim(axis)));
  std::vector<Expr> parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.push_back(x.Slice(axis, start, size));
    start = start + size;
  }
  return parts;
}

LoweringTable Movement() {
  return {
      {"Reshape", Reshape},
      {"Flatten", Flatten},
      {"Squeeze", Squeeze},
      {"Unsqueeze", Unsqueeze},
      {"Transpose", Transpose},
      {"Expand", Expand},
      {"Tile", Tile},
      {"Concat", ConcatAll},
      {"Split", Split},
      {"Slice", Slice},
      {"Pad", Pad},
      {"DepthToSpace", DepthToSpace},
      {"SpaceToDepth", SpaceToDepth},
      {"Trilu", Trilu},
  };
}

}  // namespace gauntlet::lower
