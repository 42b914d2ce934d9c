#include <algorithm>

#include "engine/compiler/tensor_core_shapes.h"
#include "engine/ir/expr.h"
#include "engine/ir/padding.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

// Beyond this, tensor cores have enough columns to be quicker.
constexpr int64_t kMostRepeats = 4;

Expr Convolve(Node conv, const Expr& x, const Expr& w) {
  const int64_t groups = conv.attributes.groups;
  const int64_t filters = w.dim(0).constant() / groups;
  if (groups == 1 || w.dim(-1) != 1 || filters == 1 || filters > kMostRepeats)
    return NodeOn(std::move(conv), {x, w});
  Shape repeated = x.shape();
  repeated.emplace_back(filters);
  conv.attributes.groups *= filters;
  return NodeOn(std::move(conv), {x.Unsqueeze(-1).BroadcastTo(repeated).ReshapeAxes(
                                      x.rank() - 1, x.rank() + 1, {groups * filters}),
                                  w});
}

// Otherwise the phases' filters would be filled up with zeros, which spread a NaN.
bool HasWholePhases(const Attributes& conv, const Expr& w) {
  for (int i = 0; i < std::ssize(conv.steps); ++i) {
    if (conv.dilations[i] != 1 || !IsMultipleOf(w.dim(i + 1), conv.steps[i])) return false;
  }
  return true;
}

// [C, taps * phases.., O / groups] as [groups * phases.. * O / groups, taps.., C / groups].
Expr FiltersOfPhases(const Attributes& conv, Expr w) {
  const int axes = w.rank() - 2;
  w = w.ReshapeAxes(0, 1, {conv.groups, FloorDiv(w.dim(0), conv.groups)});
  std::vector<int> phases = {0};
  std::vector<int> taps;
  for (int i = 0; i < axes; ++i) {
    const int axis = 2 + 2 * i;
    w = w.ReshapeAxes(axis, axis + 1, {FloorDiv(w.dim(axis), conv.steps[i]), conv.steps[i]})
            .Reverse(axis);
    taps.push_back(axis);
    phases.push_back(axis + 1);
  }
  phases.push_back(w.rank() - 1);
  phases.insert(phases.end(), taps.begin(), taps.end());
  phases.push_back(1);
  w = w.Transpose(phases);
  return w.ReshapeAxes(0, axes + 2, {w.Count(0, axes + 2)});
}

// With a stride of 2 and a filter (a, b, c, d), the even and odd results are ordinary convolutions:
//
//   out[2q] = c * x[q - 1] + a * x[q]        out[2q + 1] = d * x[q - 1] + b * x[q]
//
// One convolution makes each such phase as channels of its own, which are then interleaved.
Expr ByPhases(const Node& transposed, const Expr& x, const Expr& w) {
  const Attributes& given = transposed.attributes;
  const int axes = x.rank() - 2;
  const Expr filters = FiltersOfPhases(given, w);
  Node conv = transposed;
  conv.attributes.transposed = false;
  conv.type.shape.back() = filters.dim(0);
  Shape phases = {given.groups};
  std::vector<int> order = {0};
  for (int i = 0; i < axes; ++i) {
    conv.attributes.steps[i] = 1;
    conv.attributes.dims[i] = filters.dim(i + 1) - 1;
    conv.type.shape[i + 1] = x.dim(i + 1) + conv.attributes.dims[i];
    phases.emplace_back(given.steps[i]);
    order.insert(order.end(), {i + 1, axes + 2 + i});
  }
  phases.push_back(w.dim(-1));
  order.insert(order.end(), {axes + 1, 2 * axes + 2});
  Expr y = Convolve(std::move(conv), x, filters)
               .ReshapeAxes(axes + 1, axes + 2, phases)
               .Transpose(order);
  for (int axis = 1; axis <= axes + 1; ++axis)
    y = y.ReshapeAxes(axis, axis + 2, {y.Count(axis, axis + 2)});
  for (int i = 0; i < axes; ++i)
    y = y.With(
        PlaceAlong(y.builder(), y.value(), i + 1, -given.dims[i], transposed.type.shape[i + 1]));
  return y;
}

}  // namespace

Graph PlainConvolutions(const Graph& graph, ShapeEnv& env) {
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const Node& conv = graph[old];
        if (conv.op != Op::kConv || !conv.attributes.channels_last ||
            !Is16BitFloat(conv.type.dtype))
          return {};
        const Expr x(b, operands[0]);
        const Expr w(b, operands[1]);
        if (!w.node().is_weight || Product(w.shape()) == 0 || Product(x.shape()) == 0) return {};
        if (!conv.attributes.transposed) return Convolve(conv, x, w).value();
        if (!HasWholePhases(conv.attributes, w)) return {};
        return ByPhases(conv, x, w).value();
      });
}

}  // namespace gauntlet
