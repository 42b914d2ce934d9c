#include "engine/passes/diagonals.h"

#include <algorithm>
#include <cstring>

#include "engine/base/elements.h"
#include "engine/eval/evaluator.h"
#include "engine/passes/position_formulas.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

using enum ScalarFn;

constexpr size_t kMostBreaks = 8;

Tensor Truth(bool value) { return ScalarTensor(DType::kBool, int64_t{value ? 1 : 0}); }

// `value` holds from `from` on.
void Append(Diagonals& diagonals, const Dim& from, Tensor value) {
  if (!diagonals.values.empty()) {
    if (std::memcmp(value.data(), diagonals.values.back().data(), value.bytes()) == 0) return;
    diagonals.breaks.push_back(from);
  }
  diagonals.values.push_back(std::move(value));
}

Node MapOf(ScalarFn fn) {
  return {.op = Op::kMap, .type = {DType::kBool}, .attributes = {.fn = fn}};
}

class Reader {
 public:
  Reader(const Shape& scores, const ShapeEnv& env) : formulas_(scores, env), env_(env) {
    const Coordinates at = LoopCoordinates(scores);
    diagonal_ = at[3] - at[2];
  }

  std::optional<Diagonals> Read(NodeView x) { return Of(formulas_.ElementOf(x)); }

 private:
  std::optional<Diagonals> Of(const Element& element) {
    const NodeView x = element.of;
    if (!formulas_.TakeStep()) return {};
    if (x.Is(Op::kConstant)) return OfConstant(x.node().tensor, element.at);
    if (x.Is(kLess) || x.Is(kLessEqual) || x.Is(kEqual)) {
      if (std::optional<Diagonals> compared = OfComparison(element)) return compared;
    }
    if (x.Is(Op::kMap) || x.Is(Op::kCast)) {
      std::vector<std::optional<Diagonals>> operands;
      for (int i = 0; i < std::ssize(x.node().operands); ++i) {
        if (!operands.emplace_back(Of(element.Operand(i)))) return {};
      }
      return Combine(x.node(), operands);
    }
    if (const std::optional<Element> source = formulas_.SourceOf(element)) return Of(*source);
    const std::optional<Dim> number = formulas_.FormulaOf(element);
    if (!number || !number->is_constant()) return {};
    return Diagonals{.values = {ScalarTensor(x.dtype(), number->constant())}};
  }

  // Where formula >= 0.
  std::optional<Diagonals> WhereNonNegative(const Dim& formula) const {
    if (const std::optional<bool> always = formulas_.IsNonNegative(formula))
      return Diagonals{.values = {Truth(*always)}};
    if (const Dim offset = formula - diagonal_; !PositionFormulas::HasVariables(offset))
      return Diagonals{{-offset}, {Truth(false), Truth(true)}};
    if (const Dim offset = formula + diagonal_; !PositionFormulas::HasVariables(offset))
      return Diagonals{{offset + 1}, {Truth(true), Truth(false)}};
    return {};
  }

  std::optional<Diagonals> Compare(ScalarFn fn, const Dim& a, const Dim& b) const {
    if (fn != kEqual) return WhereNonNegative(fn == kLess ? b - a - 1 : b - a);
    return Combine(MapOf(kAnd), {WhereNonNegative(b - a), WhereNonNegative(a - b)});
  }

  std::optional<Diagonals> OfComparison(const Element& element) {
    const ScalarFn fn = element.of.attributes().fn;
    // A window to both sides compares an absolute value.
    std::optional<int> absolute;
    std::array<Dim, 2> sides;
    for (const int side : {0, 1}) {
      Element operand = element.Operand(side);
      while (IsMovement(operand.of.node().op)) {
        std::optional<Element> source = formulas_.SourceOf(operand);
        if (!source) return {};
        operand = *std::move(source);
      }
      if (operand.of.Is(kAbs) && !absolute)
        std::tie(absolute, operand) = std::pair(side, operand.Operand(0));
      const std::optional<Dim> formula = formulas_.FormulaOf(operand);
      if (!formula) return {};
      sides[side] = *formula;
    }
    if (!absolute) return Compare(fn, sides[0], sides[1]);
    std::array<Dim, 2> negated = sides;
    negated[*absolute] = -sides[*absolute];
    return Combine(MapOf(kSelect),
                   {WhereNonNegative(sides[*absolute]), Compare(fn, sides[0], sides[1]),
                    Compare(fn, negated[0], negated[1])});
  }

  // Of one matrix whose diagonals are each one number, or of one number throughout.
  std::optional<Diagonals> OfConstant(const Tensor& tensor, const Coordinates& at) const {
    if (tensor.size() == 0) return {};
    const int64_t bytes = ElementBytes(tensor.dtype());
    const auto* const data = static_cast<const char*>(tensor.data());
    const auto scalar = [&](int64_t index) {
      Tensor one = ScalarTensor(tensor.dtype(), int64_t{0});
      std::memcpy(one.mutable_data(), data + index * bytes, bytes);
      return one;
    };
    if (std::memcmp(data, data + bytes, tensor.bytes() - bytes) == 0)
      return Diagonals{.values = {scalar(0)}};
    if (at.size() < 2) return {};
    const int64_t rows = tensor.shape().end()[-2];
    const int64_t columns = tensor.shape().back();
    if (rows * columns != tensor.size()) return {};
    for (int64_t row = 1; row < rows; ++row) {
      const char* const above = data + (row - 1) * columns * bytes;
      if (std::memcmp(above, above + (columns + 1) * bytes, (columns - 1) * bytes) != 0) return {};
    }
    for (const int sign : {1, -1}) {
      // The constant's own diagonal is sign * diagonal_ + offset.
      const Dim offset = at.back() - at.end()[-2] - diagonal_ * sign;
      if (PositionFormulas::HasVariables(offset)) continue;
      Diagonals result;
      for (int64_t i = 0; i < rows + columns - 1 && result.breaks.size() <= kMostBreaks; ++i) {
        const int64_t own = sign > 0 ? i - (rows - 1) : columns - 1 - i;
        Append(result, (own - offset) * sign, scalar(own >= 0 ? own : -own * columns));
      }
      if (result.breaks.size() <= kMostBreaks) return result;
    }
    return {};
  }

  // The elementwise `node` on each stretch between the operands' breaks.
  std::optional<Diagonals> Combine(Node node,
                                   const std::vector<std::optional<Diagonals>>& operands) const {
    if (std::ranges::any_of(operands, [](const auto& operand) { return !operand; })) return {};
    node.type.shape.clear();
    Diagonals result;
    std::vector<size_t> piece(operands.size());
    for (std::optional<Dim> from = 0; from;) {
      std::vector<Tensor> values;
      values.reserve(operands.size());
      for (size_t i = 0; i < operands.size(); ++i) values.push_back(operands[i]->values[piece[i]]);
      Append(result, *from, EvaluateNode(node, values, {}));
      from.reset();
      for (size_t i = 0; i < operands.size(); ++i) {
        if (piece[i] == operands[i]->breaks.size()) continue;
        const Dim& next = operands[i]->breaks[piece[i]];
        if (!from || env_.IsProven(LessEqual(next, *from))) {
          from = next;
        } else if (!env_.IsProven(LessEqual(*from, next))) {
          return {};
        }
      }
      for (size_t i = 0; i < operands.size(); ++i) {
        if (piece[i] < operands[i]->breaks.size() && operands[i]->breaks[piece[i]] == from)
          ++piece[i];
      }
    }
    return result.breaks.size() <= kMostBreaks ? std::optional(std::move(result)) : std::nullopt;
  }

  PositionFormulas formulas_;
  const ShapeEnv& env_;
  Dim diagonal_;  // key - query
};

}  // namespace

std::optional<Diagonals> DiagonalsOf(NodeView x, const Shape& scores, const ShapeEnv& env) {
  return Reader(scores, env).Read(x);
}

std::optional<Dim> OffsetFromKey(NodeView x, const Shape& scores, const ShapeEnv& env) {
  PositionFormulas formulas(scores, env);
  const std::optional<Dim> formula = formulas.FormulaOf(formulas.ElementOf(x));
  if (!formula) return {};
  const Dim offset = *formula - LoopCoordinates(scores)[3];
  return PositionFormulas::HasVariables(offset) ? std::nullopt : std::optional(offset);
}

}  // namespace gauntlet
