#include "engine/passes/position_formulas.h"

#include <algorithm>

#include "engine/base/elements.h"
#include "engine/plan/kernel.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

using enum ScalarFn;

constexpr int64_t kLargestTable = 1 << 22;  // elements
// Larger numbers are no positions, and sums of them would saturate.
constexpr int64_t kLargestPosition = int64_t{1} << 31;

Dim With(const Dim& formula, const Dim& variable, const Dim& value) {
  return formula.Substitute([&](const std::string& symbol) {
    return symbol == *variable.symbol() ? std::optional(value) : std::nullopt;
  });
}

// Narrower integers may wrap around.
bool HoldsPositions(DType dtype) {
  return dtype == DType::kBool || dtype == DType::kI32 || dtype == DType::kI64;
}

// If the elements that `at` can reach lie on a plane, as those of a folded range do.
std::optional<Dim> OfConstant(const Tensor& tensor, const Coordinates& at) {
  if (tensor.size() == 0 || tensor.size() > kLargestTable) return {};
  const std::vector<int64_t> values = ToVector<int64_t>(tensor);
  if (std::ranges::any_of(values,
                          [](int64_t x) { return x < -kLargestPosition || x > kLargestPosition; }))
    return {};
  const std::vector<int64_t>& shape = tensor.shape();
  const std::vector<int64_t> strides = *StaticSizes(ContiguousStrides(ToShape(shape)));
  int64_t origin = 0;
  std::vector<int> free_axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (at[axis].is_constant()) {
      origin += std::clamp<int64_t>(at[axis].constant(), 0, shape[axis] - 1) * strides[axis];
    } else if (shape[axis] > 1) {
      free_axes.push_back(axis);
    }
  }
  Dim formula = values[origin];
  std::vector<int64_t> reached = {origin};
  for (const int axis : free_axes) {
    const int64_t slope = values[origin + strides[axis]] - values[origin];
    formula = formula + at[axis] * slope;
    const size_t before = reached.size();
    for (size_t i = 0; i < before * (shape[axis] - 1); ++i) {
      reached.push_back(reached[i] + strides[axis]);
      if (values[reached.back()] - values[reached[i]] != slope) return {};
    }
  }
  return formula;
}

}  // namespace

Element PositionFormulas::ElementOf(NodeView x) const {
  Coordinates at = LoopCoordinates(extents_);
  at.resize(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] == 1) at[axis] = 0;
  }
  return {x, std::move(at)};
}

bool PositionFormulas::HasVariables(const Dim& formula) {
  std::vector<std::string> symbols;
  formula.CollectSymbols(symbols);
  return std::ranges::any_of(
      symbols, [](const std::string& symbol) { return AxisOfVariable(symbol).has_value(); });
}

Dim PositionFormulas::NewVariable(const Dim& extent) {
  extents_.push_back(extent);
  return LoopVariable(static_cast<int>(extents_.size()) - 1);
}

// A formula that is linear in a variable is lowest at one of its ends.
std::optional<Dim> PositionFormulas::LowestOf(Dim formula) const {
  for (int axis = 0; axis < std::ssize(extents_); ++axis) {
    const Dim variable = LoopVariable(axis);
    if (!formula.Uses(*variable.symbol())) continue;
    const Dim at_zero = With(formula, variable, 0);
    const Dim slope = With(formula, variable, 1) - at_zero;
    if (HasVariables(slope) || at_zero + slope * variable != formula) return {};
    const bool rises = env_.IsProven(LessEqual(0, slope));
    if (!rises && !env_.IsProven(LessEqual(slope, 0))) return {};
    formula = rises ? at_zero : at_zero + slope * (extents_[axis] - 1);
  }
  return formula;
}

std::optional<bool> PositionFormulas::IsNonNegative(const Dim& formula) const {
  const auto is_proven = [&](const Dim& candidate) {
    const std::optional<Dim> lowest = LowestOf(candidate);
    return lowest && env_.IsProven(LessEqual(0, *lowest));
  };
  if (is_proven(formula)) return true;
  if (is_proven(-formula - 1)) return false;
  return {};
}

std::optional<Element> PositionFormulas::SourceOf(const Element& element) {
  const auto& [x, at] = element;
  if (HasNestedQuotient(at)) return {};
  if (IsMovement(x.node().op))
    return Element{x[0], OperandCoordinates(x.graph(), x.node(), at, extents_)};
  if (!x.Is(Op::kGather)) return {};
  const int axis = x.attributes().axis;
  const auto first = at.begin() + axis;
  const auto last = first + x[1].rank();
  const std::optional<Dim> index = FormulaOf({x[1], {first, last}});
  Element source{x[0], {at.begin(), first}};
  source.at.push_back(index && IsNonNegative(*index) == true ? *index
                                                             : NewVariable(x[0].shape()[axis]));
  source.at.insert(source.at.end(), last, at.end());
  return source;
}

std::optional<Dim> PositionFormulas::FormulaOf(const Element& element) {
  const auto& [x, at] = element;
  if (!HoldsPositions(x.dtype()) || !TakeStep()) return {};
  switch (x.node().op) {
    case Op::kIota:
      return at[x.attributes().axis];
    case Op::kSizes: {
      const Dim index = Dot(at, ContiguousStrides(x.shape()));
      const Shape& sizes = x.attributes().dims;
      if (!index.is_constant() || index.constant() < 0 || index.constant() >= std::ssize(sizes))
        return {};
      return sizes[index.constant()];
    }
    case Op::kConstant:
      return OfConstant(x.node().tensor, at);
    case Op::kCast: {
      const std::optional<Dim> operand = FormulaOf(element.Operand(0));
      if (!operand || x.dtype() != DType::kBool) return operand;
      return operand->is_constant() ? std::optional<Dim>(*operand != 0 ? 1 : 0) : std::nullopt;
    }
    case Op::kMap:
      return OfMap(element);
    case Op::kConcat:
      return OfConcat(element);
    case Op::kScan:
      return OfScan(element);
    default: {
      const std::optional<Element> source = SourceOf(element);
      return source ? FormulaOf(*source) : std::nullopt;
    }
  }
}

std::optional<Dim> PositionFormulas::OfMap(const Element& element) {
  const ScalarFn fn = element.of.attributes().fn;
  const std::optional<Dim> a = FormulaOf(element.Operand(0));
  if (!a) return {};
  if (fn == kSelect)
    return a->is_constant() ? FormulaOf(element.Operand(*a != 0 ? 1 : 2)) : std::nullopt;
  if (fn == kNeg) return -*a;
  if (fn == kRelu) return IsNonNegative(*a) == true ? a : std::nullopt;
  const std::optional<Dim> b =
      FactsOf(fn).operands == 2 ? FormulaOf(element.Operand(1)) : std::nullopt;
  if (!b) return {};
  const auto pick = [&](const Dim& tested, const Dim& then, const Dim& otherwise) {
    const std::optional<bool> holds = IsNonNegative(tested);
    return holds ? std::optional(*holds ? then : otherwise) : std::nullopt;
  };
  if (fn == kEqual)
    return (*a - *b).is_constant() ? std::optional<Dim>(*a == *b ? 1 : 0) : std::nullopt;
  if (fn == kLess) return pick(*b - *a - 1, 1, 0);
  if (fn == kLessEqual) return pick(*b - *a, 1, 0);
  if (fn == kMin) return pick(*b - *a, *a, *b);
  if (fn == kMax) return pick(*a - *b, *a, *b);
  if (element.of.dtype() == DType::kBool) {
    if (fn == kAnd) return *a * *b;
    if (fn == kOr) return *a + *b - *a * *b;
    return fn == kXor ? std::optional(*a + *b - 2 * *a * *b) : std::nullopt;
  }
  if (fn == kAdd) return *a + *b;
  if (fn == kSub) return *a - *b;
  return fn == kMul ? std::optional(*a * *b) : std::nullopt;
}

// Shifting a range by one is written as concat([-1], 0, 1, ..), which is one formula throughout. So
// is a concatenation of equal numbers.
std::optional<Dim> PositionFormulas::OfConcat(const Element& element) {
  const int axis = element.of.attributes().axis;
  const Dim position = element.at[axis];
  std::optional<Dim> common;
  Dim start = element.of.shape()[axis];
  for (int i = static_cast<int>(element.of.node().operands.size()) - 1; i >= 0; --i) {
    Element part = element.Operand(i);
    const Dim size = part.of.shape()[axis];
    start = start - size;
    if (IsNonNegative(position - start) == false ||
        IsNonNegative(start + size - 1 - position) == false)
      continue;
    const bool is_one_position =
        common && size == 1 && position.symbol() != nullptr && HasVariables(position);
    part.at[axis] = size == 1 ? 0 : position - start;
    const std::optional<Dim> formula = FormulaOf(part);
    if (!formula) return {};
    if (is_one_position ? With(*common - *formula, position, start) != 0
                        : common.value_or(*formula) != *formula)
      return {};
    common = common.value_or(*formula);
  }
  return common;
}

std::optional<Dim> PositionFormulas::OfScan(const Element& element) {
  const int axis = element.of.attributes().axis;
  Element term = element.Operand(0);
  term.at[axis] = NewVariable(element.of.shape()[axis]);
  const std::optional<Dim> each = FormulaOf(term);
  if (element.of.attributes().fn != kAdd || !each || each->Uses(*term.at[axis].symbol())) return {};
  return *each * (element.at[axis] + 1);
}

}  // namespace gauntlet
