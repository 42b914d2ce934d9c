#include "engine/shape/shape_env.h"

#include <algorithm>
#include <ranges>

namespace gauntlet {
namespace {

// How many atoms a proof may open; the work is exponential in it.
constexpr int kProofDepth = 3;

bool IsInfinite(int64_t bound) { return bound >= kUnbounded || bound <= -kUnbounded; }

int64_t AddBound(int64_t a, int64_t b) {
  if (IsInfinite(a)) return a;
  return IsInfinite(b) ? b : SaturatingAdd(a, b);
}

Bounds Multiply(Bounds a, Bounds b) {
  const auto [low, high] =
      std::minmax({SaturatingMul(a.low, b.low), SaturatingMul(a.low, b.high),
                   SaturatingMul(a.high, b.low), SaturatingMul(a.high, b.high)});
  return {low, high};
}

// The symbol of `coefficient * symbol + constant`, or null.
const std::string* LinearSymbol(const Dim& dim) {
  if (dim.terms().size() != 1 || dim.terms()[0].factors.size() != 1) return nullptr;
  const Atom& atom = *dim.terms()[0].factors[0];
  return atom.kind == Atom::Kind::kSymbol ? &atom.name : nullptr;
}

}  // namespace

Dim ShapeEnv::AddSymbol(const std::string& name, int64_t hint, Bounds bounds) {
  if (hints_.emplace(name, hint).second) {
    bounds_[name] = bounds;
    symbols_.push_back(name);
  }
  return Dim::Symbol(name);
}

bool ShapeEnv::AvoidsGuardsOn(const Dim& dim) const {
  return std::ranges::any_of(unguarded_,
                             [&](const std::string& symbol) { return dim.Uses(symbol); });
}

Bounds ShapeEnv::BoundsOf(const Atom& atom) const {
  if (atom.kind == Atom::Kind::kSymbol) {
    const auto found = bounds_.find(atom.name);
    return found == bounds_.end() ? Bounds{} : found->second;
  }
  const Bounds a = BoundsOf(atom.left);
  const Bounds b = BoundsOf(atom.right);
  if (atom.kind == Atom::Kind::kMin) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (atom.kind == Atom::Kind::kMax) return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (b.low < 0) return {-kUnbounded, kUnbounded};
  if (b.low == 0 || b.low != b.high)
    return {std::min<int64_t>(a.low, 0), std::max<int64_t>(a.high, 0)};
  const auto divide = [&](int64_t bound) {
    return IsInfinite(bound) ? bound : FloorDivide(bound, b.low);
  };
  return {divide(a.low), divide(a.high)};
}

Bounds ShapeEnv::BoundsOf(const Dim& dim) const {
  Bounds sum = {dim.constant(), dim.constant()};
  for (const Term& term : dim.terms()) {
    Bounds product = {term.coefficient, term.coefficient};
    for (const auto& atom : term.factors) product = Multiply(product, BoundsOf(*atom));
    // A saturated partial sum says nothing about the total.
    sum.low = product.low <= -kUnbounded ? product.low : AddBound(sum.low, product.low);
    sum.high = product.high >= kUnbounded ? product.high : AddBound(sum.high, product.high);
  }
  return sum;
}

bool ShapeEnv::IsNonNegative(const Dim& dim, int depth) const {
  if (BoundsOf(dim).low >= 0) return true;
  if (dim.is_constant()) return false;
  return std::ranges::any_of(non_negative_,
                             [&](const Dim& fact) { return BoundsOf(dim - fact).low >= 0; }) ||
         (depth > 0 && IsNonNegativeByCases(dim, depth - 1));
}

// Replaces one atom that stands alone in its term by what it can be, or is bounded by.
bool ShapeEnv::IsNonNegativeByCases(const Dim& dim, int depth) const {
  for (const Term& term : dim.terms()) {
    const Atom& atom = *term.factors[0];
    if (term.factors.size() != 1 || atom.kind == Atom::Kind::kSymbol) continue;
    const int64_t weight = term.coefficient;
    const Dim rest = dim - Dim::FromTerms({term}, 0);
    if (atom.kind == Atom::Kind::kFloorDiv) {
      if (!atom.right.is_constant()) continue;
      // a - (d - 1) <= d * floordiv(a, d) <= a. A whole number above -1 is not negative.
      const Dim slack = atom.right - 1;
      const Dim scaled = weight > 0 ? atom.left - slack : atom.left;
      return IsNonNegative(rest * atom.right + scaled * weight + slack, depth);
    }
    const bool with_left = IsNonNegative(rest + atom.left * weight, depth);
    const bool needs_both = (atom.kind == Atom::Kind::kMin) == (weight > 0);
    if (with_left != needs_both) return with_left;
    return IsNonNegative(rest + atom.right * weight, depth);
  }
  return false;
}

std::optional<bool> ShapeEnv::Prove(const Condition& condition) const {
  if (condition.left.is_constant() && condition.right.is_constant()) return condition.Holds({});
  const Dim gap = Simplify(condition.right) - Simplify(condition.left);
  const auto holds = [&](const Dim& dim) { return IsNonNegative(dim, kProofDepth); };
  if (condition.relation == Condition::Relation::kLessEqual) {
    if (holds(gap)) return true;
    return holds(-gap - 1) ? std::optional(false) : std::nullopt;
  }
  const bool wants_equal = condition.relation == Condition::Relation::kEqual;
  if (gap == 0 || (holds(gap) && holds(-gap))) return wants_equal;
  if (holds(gap - 1) || holds(-gap - 1) || std::ranges::any_of(non_zero_, [&](const Dim& fact) {
        return fact == gap || fact == -gap;
      })) {
    return !wants_equal;
  }
  return std::nullopt;
}

bool ShapeEnv::Decide(const Condition& condition, std::string_view origin) {
  if (const std::optional<bool> proven = Prove(condition)) return *proven;
  const bool holds = condition.Holds(hints_);
  const Condition assumed = holds ? condition : condition.Negated();
  if (std::ranges::find(guards_, assumed, &Guard::condition) == guards_.end()) {
    guards_.push_back({assumed, std::string(origin)});
    Learn(assumed);
  }
  return holds;
}

int64_t ShapeEnv::Specialize(const Dim& dim, std::string_view origin) {
  const int64_t value = Hint(dim);
  Decide(Equal(dim, value), origin);
  return value;
}

void ShapeEnv::Learn(const Condition& condition) {
  const Dim gap = Simplify(condition.right) - Simplify(condition.left);
  switch (condition.relation) {
    case Condition::Relation::kEqual:
      return LearnZero(gap);
    case Condition::Relation::kLessEqual:
      return LearnNonNegative(gap);
    case Condition::Relation::kNotEqual:
      if (IsNonNegative(gap, kProofDepth)) return LearnNonNegative(gap - 1);
      if (IsNonNegative(-gap, kProofDepth)) return LearnNonNegative(-gap - 1);
      non_zero_.push_back(gap);
  }
}

void ShapeEnv::LearnZero(const Dim& dim) {
  // Solving for a symbol that is a sum of others keeps sizes visibly non-negative.
  std::optional<std::pair<std::string, Dim>> best;
  for (const std::string& name : symbols_ | std::views::reverse) {
    for (const Term& term : dim.terms()) {
      if (term.factors.size() != 1 || term.factors[0]->name != name) continue;
      const Dim rest = dim - Dim::FromTerms({term}, 0);
      const std::optional<Dim> value = ExactDiv(-rest, term.coefficient);
      if (!value || value->Uses(name)) continue;
      if (!best || (BoundsOf(best->second).low < 0 && BoundsOf(*value).low >= 0))
        best = {name, *value};
    }
  }
  if (!best) {
    LearnNonNegative(dim);
    return LearnNonNegative(-dim);
  }
  const auto& [name, value] = *best;
  solved_[name] = value;
  for (auto& entry : solved_) entry.second = Simplify(entry.second);
  for (Dim& fact : non_negative_) fact = Simplify(fact);
  for (Dim& fact : non_zero_) fact = Simplify(fact);
  const Bounds bounds = bounds_[name];
  LearnNonNegative(value - bounds.low);
  if (!IsInfinite(bounds.high)) LearnNonNegative(bounds.high - value);
}

void ShapeEnv::LearnNonNegative(const Dim& dim) {
  if (BoundsOf(dim).low >= 0) return;
  const std::string* name = LinearSymbol(dim);
  if (name == nullptr) {
    non_negative_.push_back(dim);
    return;
  }
  Bounds& bounds = bounds_[*name];
  const int64_t weight = dim.terms()[0].coefficient;
  if (weight > 0) {
    bounds.low = std::max(bounds.low, -FloorDivide(dim.constant(), weight));
  } else {
    bounds.high = std::min(bounds.high, FloorDivide(dim.constant(), -weight));
  }
}

Dim ShapeEnv::Simplify(const Dim& dim) const {
  if (dim.is_constant() || (dim.symbol() != nullptr && !solved_.contains(*dim.symbol())))
    return dim;
  return dim.MapAtoms([&](const Atom& atom) {
    if (atom.kind == Atom::Kind::kSymbol) {
      const auto found = solved_.find(atom.name);
      return found == solved_.end() ? Dim::FromAtom(atom) : found->second;
    }
    const Dim left = Simplify(atom.left);
    const Dim right = Simplify(atom.right);
    if (atom.kind != Atom::Kind::kFloorDiv) {
      const bool is_min = atom.kind == Atom::Kind::kMin;
      if (IsNonNegative(right - left, kProofDepth)) return is_min ? left : right;
      if (IsNonNegative(left - right, kProofDepth)) return is_min ? right : left;
    }
    return atom.With(left, right);
  });
}

Shape ShapeEnv::Simplify(std::span<const Dim> shape) const {
  Shape simplified;
  simplified.reserve(shape.size());
  for (const Dim& dim : shape) simplified.push_back(Simplify(dim));
  return simplified;
}

}  // namespace gauntlet
