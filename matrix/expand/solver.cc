#include "matrix/expand/solver.h"

#include <algorithm>
#include <numeric>

namespace gauntlet::matrix {
namespace {

using Kind = Expression::Kind;

// The effort that may go to dead ends, counted in constraints and axes looked at. It is a second or
// two. Each requested row adds to the allowance, so that many easy searches never exhaust it.
constexpr int64_t kMostWastedEffort = 30'000'000;
constexpr int64_t kBranchesForgiven = 16;

constexpr uint64_t Bit(int value) { return uint64_t{1} << (value % 64); }

}  // namespace

Solver::Solver(std::vector<Axis> axes, std::span<const Expression> required)
    : axes_(std::move(axes)), first_word_(1), touching_(axes_.size()) {
  for (int axis = 0; axis < size(); ++axis) {
    first_word_.push_back(first_word_.back() + (ValuesOf(axis) + 63) / 64);
    everything_.resize(first_word_.back());
    for (int value = 0; value < ValuesOf(axis); ++value) {
      everything_[first_word_[axis] + value / 64] |= Bit(value);
    }
  }
  for (const Expression& expression : required) AddConstraint(Compile(expression, false));
  conflicts_.resize(constraints_.size());
}

Solver::Node Solver::Compile(const Expression& expression, bool negated) const {
  if (expression.kind == Kind::kNot) return Compile(expression.operands[0], !negated);
  if (expression.kind != Kind::kIn) {
    Node node{.kind = (expression.kind == Kind::kAnd) != negated ? Kind::kAnd : Kind::kOr};
    for (const Expression& operand : expression.operands)
      node.operands.push_back(Compile(operand, negated));
    return node;
  }
  const Axis* axis = FindAxis(axes_, expression.axis);
  if (axis == nullptr) return {};
  Node leaf{.kind = Kind::kIn, .axis = static_cast<int>(axis - axes_.data())};
  leaf.values.resize(first_word_[leaf.axis + 1] - first_word_[leaf.axis]);
  for (int value = 0; value < ValuesOf(leaf.axis); ++value) {
    if ((std::ranges::count(expression.values, axis->values[value]) > 0) != negated) {
      leaf.values[value / 64] |= Bit(value);
    }
  }
  return leaf;
}

void Solver::AddConstraint(Node node) {
  if (node.kind == Kind::kAnd) {
    for (Node& operand : node.operands) AddConstraint(std::move(operand));
  } else if (Evaluate(node, everything_) != Truth::kTrue) {
    Watch(node, static_cast<int>(constraints_.size()));
    constraints_.push_back(std::move(node));
  }
}

void Solver::Watch(const Node& node, int constraint) {
  for (const Node& operand : node.operands) Watch(operand, constraint);
  if (node.kind != Kind::kIn) return;
  std::vector<int>& watchers = touching_[node.axis];
  if (watchers.empty() || watchers.back() != constraint) watchers.push_back(constraint);
}

Cell Solver::CellOf(const Row& row) const {
  Cell cell;
  for (int axis = 0; axis < size(); ++axis) {
    if (row[axis] != kFree) cell[axes_[axis].name] = axes_[axis].values[row[axis]];
  }
  return cell;
}

std::optional<Row> Solver::RowOf(const Cell& cell) const {
  Row row(size(), kFree);
  for (int axis = 0; axis < size(); ++axis) {
    const auto setting = cell.find(axes_[axis].name);
    if (setting == cell.end()) continue;
    const std::vector<std::string>& values = axes_[axis].values;
    row[axis] = static_cast<int>(std::ranges::find(values, setting->second) - values.begin());
    if (row[axis] == ValuesOf(axis)) return std::nullopt;
  }
  return row;
}

Row Solver::Defaults() const {
  Row row;
  for (const Axis& axis : axes_) {
    const auto found = std::ranges::find(axis.values, axis.default_value);
    row.push_back(found == axis.values.end() ? 0 : static_cast<int>(found - axis.values.begin()));
  }
  return row;
}

bool Solver::Holds(const Node& node, const Row& row) {
  if (node.kind == Kind::kIn) return (node.values[row[node.axis] / 64] & Bit(row[node.axis])) != 0;
  const bool decisive = node.kind == Kind::kOr;
  for (const Node& operand : node.operands) {
    if (Holds(operand, row) == decisive) return decisive;
  }
  return !decisive;
}

bool Solver::AllowsChange(const Row& row, int axis) const {
  return std::ranges::all_of(touching_[axis],
                             [&](int index) { return Holds(constraints_[index], row); });
}

Truth Solver::Evaluate(const Node& node, const Domains& domains) const {
  if (node.kind == Kind::kIn) {
    uint64_t inside = 0;
    uint64_t outside = 0;
    for (size_t word = 0; word < node.values.size(); ++word) {
      inside |= domains[first_word_[node.axis] + word] & node.values[word];
      outside |= domains[first_word_[node.axis] + word] & ~node.values[word];
    }
    if (inside == 0) return Truth::kFalse;
    return outside == 0 ? Truth::kTrue : Truth::kUnknown;
  }
  const Truth decisive = node.kind == Kind::kOr ? Truth::kTrue : Truth::kFalse;
  Truth truth = node.kind == Kind::kOr ? Truth::kFalse : Truth::kTrue;
  for (const Node& operand : node.operands) {
    const Truth next = Evaluate(operand, domains);
    if (next == decisive) return decisive;
    if (next == Truth::kUnknown) truth = next;
  }
  return truth;
}

// Removes the values that `node` rules out. False if it cannot hold.
bool Solver::Require(const Node& node, Domains& domains, bool& narrowed) const {
  if (node.kind == Kind::kIn) {
    uint64_t left = 0;
    for (size_t word = 0; word < node.values.size(); ++word) {
      uint64_t& domain = domains[first_word_[node.axis] + word];
      narrowed |= (domain & ~node.values[word]) != 0;
      left |= domain &= node.values[word];
    }
    return left != 0;
  }
  if (node.kind == Kind::kAnd) {
    return std::ranges::all_of(
        node.operands, [&](const Node& operand) { return Require(operand, domains, narrowed); });
  }
  const Node* last_hope = nullptr;
  for (const Node& operand : node.operands) {
    if (Evaluate(operand, domains) == Truth::kFalse) continue;
    if (last_hope != nullptr) return true;
    last_hope = &operand;
  }
  return last_hope != nullptr && Require(*last_hope, domains, narrowed);
}

// An axis whose change could make `node`, which `row` violates, hold.
int Solver::UndecidedAxis(const Node& node, const Domains& domains, const Row& row) const {
  for (const Node& operand : node.operands) {
    if (!Holds(operand, row) && Evaluate(operand, domains) == Truth::kUnknown) {
      return UndecidedAxis(operand, domains, row);
    }
  }
  return node.axis;
}

bool Solver::Possible(const Domains& domains, int axis, int value) const {
  return (domains[first_word_[axis] + value / 64] & Bit(value)) != 0;
}

void Solver::Assign(Domains& domains, int axis, int value) const {
  std::fill(domains.begin() + first_word_[axis], domains.begin() + first_word_[axis + 1], 0);
  domains[first_word_[axis] + value / 64] = Bit(value);
}

bool Solver::Search(Domains domains, std::vector<int> open, const Row& preferred, Row& found) {
  if (gave_up()) return false;
  for (bool narrowed = true; std::exchange(narrowed, false);) {
    for (const int index : open) {
      if (!Require(constraints_[index], domains, narrowed)) {
        ++conflicts_[index];
        return false;
      }
    }
  }
  found = preferred;
  for (int axis = 0; axis < size(); ++axis) {
    while (!Possible(domains, axis, found[axis])) found[axis] = (found[axis] + 1) % ValuesOf(axis);
  }
  int violated = -1;
  for (const int index : open) {
    if ((violated < 0 || conflicts_[index] > conflicts_[violated]) &&
        !Holds(constraints_[index], found)) {
      violated = index;
    }
  }
  if (violated < 0) return true;

  std::erase_if(open,
                [&](int index) { return Evaluate(constraints_[index], domains) == Truth::kTrue; });
  const int axis = UndecidedAxis(constraints_[violated], domains, found);
  const int first = found[axis];
  for (int offset = 0; offset < ValuesOf(axis); ++offset) {
    const int value = (first + offset) % ValuesOf(axis);
    if (!Possible(domains, axis, value)) continue;
    Domains branch = domains;
    Assign(branch, axis, value);
    if (Search(std::move(branch), open, preferred, found)) return true;
    wasted_effort_ += std::ssize(open) + size();
  }
  return false;
}

bool Solver::gave_up() const { return wasted_effort_ > kMostWastedEffort; }

std::optional<Row> Solver::Complete(const Row& fixed, const Row& preferred) {
  if (gave_up()) return std::nullopt;
  wasted_effort_ -=
      std::min(wasted_effort_, kBranchesForgiven * (std::ssize(constraints_) + size()));
  Domains domains = everything_;
  for (int axis = 0; axis < size(); ++axis) {
    if (fixed[axis] != kFree) Assign(domains, axis, fixed[axis]);
  }
  std::vector<int> open(constraints_.size());
  std::iota(open.begin(), open.end(), 0);
  Row found;
  if (!Search(std::move(domains), std::move(open), preferred, found)) return std::nullopt;
  return found;
}

std::optional<Row> Solver::AllowedRowOf(const Cell& cell) {
  const std::optional<Row> row = RowOf(cell);
  return row ? Complete(*row, Defaults()) : std::nullopt;
}

// `witness` is an allowed row that agrees with `fixed`.
bool Solver::EnumerateFrom(int axis, Row& fixed, Row witness,
                           const std::function<bool(const Row&)>& visit) {
  if (axis == size()) return visit(witness);
  for (int value = 0; value < ValuesOf(axis); ++value) {
    std::optional<Row> next = witness;
    fixed[axis] = (*next)[axis] = value;
    if (!AllowsChange(*next, axis)) next = Complete(fixed, witness);
    if (next && !EnumerateFrom(axis + 1, fixed, *std::move(next), visit)) return false;
  }
  fixed[axis] = kFree;
  return true;
}

void Solver::Enumerate(const std::function<bool(const Row&)>& visit) {
  Row fixed(size(), kFree);
  if (std::optional<Row> witness = Complete(fixed, Defaults())) {
    EnumerateFrom(0, fixed, *std::move(witness), visit);
  }
}

}  // namespace gauntlet::matrix
