// A reduction with few results cannot keep a GPU busy, so its parts are reduced first:
//
//   sum(x [2, 4096, 32], axis 1)  ->  sum(sum(x [2, 16, 256, 32], axis 2), axis 1)

#include <algorithm>

#include "engine/compiler/legalize.h"
#include "engine/ir/composites.h"
#include "engine/ir/expr.h"
#include "engine/ir/padding.h"
#include "engine/passes/rewriting.h"

namespace gauntlet {
namespace {

constexpr int64_t kLongestWholeRow = 32768;
// Parts of these lengths fit in the registers of a block.
constexpr int64_t kPartOfRow = 4096;
constexpr int64_t kPartOfColumn = 256;
// What one block takes when it reduces columns.
constexpr int64_t kColumnsOfBlock = 64;
// With fewer elements, a second launch costs more than it saves.
constexpr int64_t kFewElements = 1 << 20;

// The reduced axes from `begin` up to `end`, which become `parts` parts of `length` elements.
struct Cut {
  int begin = 0, end = 0;
  Dim parts;
  int64_t length = 0;
  std::vector<int> within, across;  // the axes of each stage
};

bool Reduces(const Node& node, int axis) {
  return std::ranges::binary_search(node.attributes.axes, axis);
}

// The longest stretch of adjacent axes of which nothing is kept.
Cut LongestStretch(const Node& node, const Expr& x) {
  const auto is_gone = [&](int axis) {
    return axis < x.rank() && (Reduces(node, axis) || x.dim(axis) == 1);
  };
  Cut cut;
  for (int begin : node.attributes.axes) {
    int end = begin;
    while (is_gone(end)) ++end;
    if (cut.end == 0 ||
        x.env().Hint(x.Count(begin, end)) > x.env().Hint(x.Count(cut.begin, cut.end)))
      std::tie(cut.begin, cut.end) = std::pair(begin, end);
  }
  return cut;
}

// A length that divides the whole needs no padding.
void ChooseLength(const Expr& x, int64_t most, Cut& cut) {
  const Dim whole = x.Count(cut.begin, cut.end);
  cut.length = most;
  for (int64_t length = most; whole.is_constant() && length > most / 2; --length) {
    if (whole.constant() % length != 0 || (most == kPartOfRow && length % 8 != 0)) continue;
    cut.length = length;
    break;
  }
  cut.parts = CeilDiv(whole, cut.length);
}

// In a norm over groups of channels that are last, a row's neighbours in memory are other rows'. So
// it is worth cutting however many rows there are.
bool IsWorthCuttingColumns(const Node& node, const Expr& x, const Cut& cut, int64_t parallel_rows) {
  const ShapeEnv& env = x.env();
  const int64_t columns = env.Hint(x.Count(cut.end, x.rank()));
  const int64_t blocks = env.Hint(x.Count(0, cut.begin) * CeilDiv(columns, kColumnsOfBlock));
  const int64_t length = env.Hint(x.Count(cut.begin, cut.end));
  if (columns < 8 || env.Hint(Product(x.shape())) < kFewElements) return false;
  if (node.attributes.axes.back() >= cut.end) return length >= kPartOfColumn;
  return length >= 4 * kPartOfColumn && blocks < parallel_rows;
}

std::optional<Cut> CutOf(const Node& node, const Expr& x, int64_t parallel_rows) {
  if (parallel_rows <= 1 || node.attributes.axes.empty()) return {};
  Cut cut = LongestStretch(node, x);
  const bool cuts_columns = IsWorthCuttingColumns(node, x, cut, parallel_rows);
  Dim length = 1;
  for (int axis : node.attributes.axes) length = length * x.dim(axis);
  if (!cuts_columns &&
      (x.env().TryAssume(LessEqual(length, kLongestWholeRow), node.origin) ||
       x.env().TryAssume(LessEqual(parallel_rows, Product(node.type.shape)), node.origin)))
    return {};
  const int64_t others = x.env().Hint(length) / x.env().Hint(x.Count(cut.begin, cut.end));
  ChooseLength(x, cuts_columns ? kPartOfColumn : std::max<int64_t>(kPartOfRow / others, 1), cut);
  cut.across = {cut.begin};
  cut.within = {cut.begin + 1};
  for (int axis : node.attributes.axes) {
    if (axis >= cut.begin && axis < cut.end) continue;
    (cuts_columns ? cut.across : cut.within)
        .push_back(axis < cut.begin ? axis : axis - (cut.end - cut.begin) + 2);
  }
  std::ranges::sort(cut.within);
  std::ranges::sort(cut.across);
  return cut;
}

Expr InParts(const Expr& x, const Cut& cut, ScalarFn combiner) {
  const Expr merged = x.ReshapeAxes(cut.begin, cut.end, {x.Count(cut.begin, cut.end)}).Widened();
  const Value fill = x.Constant(CombinerIdentity(combiner, merged.dtype())).value();
  return x.With(PadToMultiple(x.builder(), merged.value(), cut.begin, cut.length, fill))
      .ReshapeAxes(cut.begin, cut.begin + 1, {cut.parts, cut.length});
}

// Whether it is the sum of (x - c)^2, where c is a multiple of the sum of x over the same axes.
bool SumsSquaredDeviations(NodeView sum) {
  const NodeView squares = sum[0];
  if (sum.attributes().fn != ScalarFn::kAdd || sum.dtype() != DType::kF32 ||
      !squares.Is(ScalarFn::kMul) || squares[0] != squares[1] || !squares[0].Is(ScalarFn::kSub) ||
      !squares[0][1].Is(Op::kBroadcast))
    return false;
  const NodeView centre = squares[0][1][0];
  return (centre.Is(ScalarFn::kDiv) || centre.Is(ScalarFn::kMul)) && centre[0].Is(Op::kReduce) &&
         centre[0].attributes() == sum.attributes() && centre[0][0] == squares[0][0];
}

// Over a part with n elements and the mean m, the sum of (x - c)^2 is
//
//   sum((x - m)^2) + n * (m - c)^2
//
// So the parts of a variance need not wait for the whole mean, and x is read once less.
Expr SquaresOfParts(const Expr& x, const Expr& whole_centre, const Cut& cut) {
  const Expr centre = whole_centre.ReshapeAxes(cut.begin, cut.end, {1, 1});
  const Expr parts = InParts(x, cut, ScalarFn::kAdd);
  const Dim whole = x.Count(cut.begin, cut.end);
  Dim others = 1;
  for (int axis : cut.within) others = others * (axis == cut.begin + 1 ? 1 : parts.dim(axis));
  const Expr left = whole - parts.Positions(cut.begin) * Dim(cut.length);
  const bool is_padded = cut.parts * cut.length != whole;
  const Expr count = is_padded ? (left.Min(Dim(cut.length)) * others).Cast(DType::kF32)
                               : parts.Like(others * cut.length);
  const Expr mean = parts.Sum(cut.within) / count;
  Expr deviations = parts - mean;
  if (is_padded) deviations = (parts.Positions(cut.begin + 1) < left).Select(deviations, 0);
  return (deviations * deviations).Sum(cut.within) + count * (mean - centre) * (mean - centre);
}

}  // namespace

Graph Legalizer::SplitReductions(const Graph& graph, ShapeEnv& env) const {
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const Node& node = graph[old];
        if (node.op != Op::kReduce) return {};
        const Expr x(b, operands[0]);
        const std::optional<Cut> cut = CutOf(node, x, capabilities.parallel_rows);
        if (!cut) return {};
        const ScalarFn fn = node.attributes.fn;
        const Expr partial =
            SumsSquaredDeviations({graph, old})
                ? SquaresOfParts(x.operand(0).operand(0), x.operand(0).operand(1).operand(0), *cut)
                : InParts(x, *cut, fn).Reduce(fn, cut->within);
        return partial.Reduce(fn, cut->across)
            .Cast(node.type.dtype)
            .Reshape(node.type.shape)
            .value();
      });
}

}  // namespace gauntlet
