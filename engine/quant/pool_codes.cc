#include "engine/quant/pool_codes.h"

#include <cmath>
#include <ranges>

#include "engine/quant/coded.h"

namespace gauntlet {
namespace {

std::optional<double> SplatOf(const Expr& x) { return SplatValue(x.builder().graph(), x.value()); }

// `windows` are over distinct axes of `padded`. Along any other axis there must be no padding.
bool EachWindowMeetsTheImage(const Expr& padded, const std::vector<Node>& windows) {
  const Expr image = padded.operand(0);
  for (int axis = 0; axis < image.rank(); ++axis) {
    if (padded.dim(axis) == image.dim(axis)) continue;
    const auto along =
        std::ranges::find(windows, axis, [](const Node& node) { return node.attributes.axis; });
    if (along == windows.end() || along->attributes.dilations[0] != 1) return false;
    const Dim before = padded.node().attributes.dims[axis];
    const Dim last_start = (along->type.shape[axis] - 1) * along->attributes.steps[0];
    for (const Dim& overlap : {image.dim(axis), along->type.shape.back() - before,
                               before + image.dim(axis) - last_start}) {
      if (!image.env().IsProven(LessEqual(1, overlap))) return false;
    }
  }
  return true;
}

std::optional<Expr> Pooled(Node reduce, Expr x) {
  std::vector<Node> windows;  // from the last axis to the first
  for (; x.node().op == Op::kWindows; x = x.operand(0)) {
    const int later_axis = windows.empty() ? x.rank() : windows.back().attributes.axis;
    if (x.node().attributes.axis >= later_axis) return {};
    windows.push_back(x.node());
  }
  if (windows.empty() || reduce.attributes.axes != AxesFrom(x.rank(), reduce.type.rank()))
    return {};
  const bool is_padded = x.node().op == Op::kPad;
  if (is_padded && (SplatOf(x.operand(1)) != -INFINITY || !EachWindowMeetsTheImage(x, windows)))
    return {};
  const std::optional<Coded> coded = AsCoded(is_padded ? x.operand(0) : x, /*per_filter=*/false);
  const double scale = coded && coded->scale ? SplatOf(*coded->scale).value_or(0) : 0;
  if (!std::isfinite(scale) || scale <= 0) return {};

  Expr codes = coded->codes;
  if (is_padded) {
    const Expr lowest = codes.Like(codes.dtype() == DType::kU8 ? 0 : -128);
    codes = codes.With(
        x.builder().Pad(codes.value(), lowest.value(), x.node().attributes.dims, x.shape()));
  }
  windows.insert(windows.begin(), std::move(reduce));
  for (Node& node : std::views::reverse(windows)) {
    node.type.dtype = codes.dtype();
    codes = NodeOn(node, {codes});
  }
  const Expr values = codes.Cast(x.dtype());
  return (coded->zero ? values - coded->zero->Cast(x.dtype()) : values) * *coded->scale;
}

}  // namespace

Graph PoolCodes(const Graph& graph, ShapeEnv& env) {
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const Node& node = graph[old];
        if (node.op != Op::kReduce || node.attributes.fn != ScalarFn::kMax) return {};
        const std::optional<Expr> result = Pooled(node, {b, operands[0]});
        return result ? std::optional(result->value()) : std::nullopt;
      });
}

}  // namespace gauntlet
