#include "engine/backends/cpu/index_program.h"

#include <algorithm>
#include <limits>

namespace gauntlet::cpu {
namespace {

constexpr int64_t kEndless = std::numeric_limits<int64_t>::max();

Dim Bound(const Dim& index, const Bindings& bindings) {
  if (bindings.empty() || index.is_constant()) return index;
  return index.Substitute([&](const std::string& symbol) -> std::optional<Dim> {
    const auto found = bindings.find(symbol);
    return found == bindings.end() ? std::nullopt : std::optional<Dim>(found->second);
  });
}

int VariableOf(const std::string& symbol, int loops) {
  const std::optional<int> axis = AxisOfVariable(symbol);
  return axis ? *axis : loops + RegisterOfVariable(symbol).value_or(0);
}

}  // namespace

IndexProgram::IndexProgram(const Dim& index, const Bindings& bindings, int loops)
    : IndexProgram(Bound(index, bindings), loops) {
  std::vector<std::string> symbols;
  index.CollectSymbols(symbols);
  for (const std::string& symbol : symbols) {
    if (const auto position = RegisterOfVariable(symbol)) positions_.push_back(*position);
  }
  std::ranges::sort(positions_);
  positions_.erase(std::ranges::unique(positions_).begin(), positions_.end());
}

IndexProgram::IndexProgram(const Dim& bound, int loops) : constant_(bound.constant()) {
  for (const Term& term : bound.terms()) {
    if (term.factors.size() == 1 && term.factors[0]->kind == Atom::Kind::kSymbol) {
      linear_.emplace_back(VariableOf(term.factors[0]->name, loops), term.coefficient);
      continue;
    }
    Product& product = others_.emplace_back(term.coefficient);
    for (const auto& atom : term.factors) {
      if (atom->kind == Atom::Kind::kSymbol) {
        product.factors.push_back({atom->kind, VariableOf(atom->name, loops), {}});
      } else {
        product.factors.push_back(
            {atom->kind, -1, {IndexProgram(atom->left, loops), IndexProgram(atom->right, loops)}});
      }
    }
  }
}

int64_t IndexProgram::Evaluate(const int64_t* variables) const {
  int64_t sum = constant_;
  for (const auto& [variable, stride] : linear_) sum += variables[variable] * stride;
  for (const Product& product : others_) {
    int64_t value = product.coefficient;
    for (const Operation& factor : product.factors) {
      if (factor.kind == Atom::Kind::kSymbol) {
        value *= variables[factor.variable];
        continue;
      }
      const int64_t left = factor.operands[0].Evaluate(variables);
      const int64_t right = factor.operands[1].Evaluate(variables);
      if (factor.kind == Atom::Kind::kFloorDiv) {
        value *= FloorDivide(left, right);
      } else {
        value *= factor.kind == Atom::Kind::kMin ? std::min(left, right) : std::max(left, right);
      }
    }
    sum += value;
  }
  return sum;
}

IndexProgram::Piece IndexProgram::PieceOf(const Operation& operation, int variable,
                                          const int64_t* variables) {
  if (operation.kind == Atom::Kind::kSymbol)
    return {variables[operation.variable], operation.variable == variable ? 1 : 0, kEndless};
  const Piece left = operation.operands[0].PieceAlong(variable, variables);
  const Piece right = operation.operands[1].PieceAlong(variable, variables);
  const int64_t length = std::min(left.length, right.length);
  if (operation.kind == Atom::Kind::kFloorDiv) {
    const int64_t quotient = FloorDivide(left.first, right.first);
    if (right.stride != 0 || right.first <= 0) return {quotient, 0, 1};
    if (left.stride % right.first == 0) return {quotient, left.stride / right.first, length};
    const int64_t rest = left.first - quotient * right.first;
    const int64_t room = left.stride > 0 ? right.first - 1 - rest : rest;
    return {quotient, 0, std::min(length, room / std::abs(left.stride) + 1)};
  }
  // One side wins until the other has caught up.
  const int64_t sign = operation.kind == Atom::Kind::kMin ? 1 : -1;
  const bool left_wins = sign * left.first < sign * right.first;
  const Piece& winner = left_wins ? left : right;
  const Piece& loser = left_wins ? right : left;
  const int64_t lead = sign * (loser.first - winner.first);
  const int64_t gain = sign * (winner.stride - loser.stride);
  return {winner.first, winner.stride, gain > 0 ? std::min(length, lead / gain + 1) : length};
}

IndexProgram::Piece IndexProgram::PieceAlong(int variable, const int64_t* variables) const {
  Piece sum = {constant_, 0, kEndless};
  for (const auto& [which, stride] : linear_) {
    sum.first += variables[which] * stride;
    if (which == variable) sum.stride += stride;
  }
  for (const Product& product : others_) {
    Piece term = {product.coefficient, 0, kEndless};
    for (const Operation& operation : product.factors) {
      const Piece factor = PieceOf(operation, variable, variables);
      const bool is_curved = term.stride != 0 && factor.stride != 0;
      term = {term.first * factor.first, term.stride * factor.first + term.first * factor.stride,
              is_curved ? 1 : std::min(term.length, factor.length)};
    }
    sum = {sum.first + term.first, sum.stride + term.stride, std::min(sum.length, term.length)};
  }
  return sum;
}

bool IndexProgram::Uses(const Product& product, int variable) {
  return std::ranges::any_of(product.factors, [&](const Operation& factor) {
    return factor.variable == variable ||
           std::ranges::any_of(factor.operands,
                               [&](const IndexProgram& operand) { return operand.Uses(variable); });
  });
}

bool IndexProgram::Uses(int variable) const { return StrideOf(variable) != 0; }

std::optional<int64_t> IndexProgram::StrideOf(int variable) const {
  if (std::ranges::any_of(others_, [&](const Product& product) { return Uses(product, variable); }))
    return {};
  const auto found = std::ranges::find(linear_, variable, &std::pair<int, int64_t>::first);
  return found == linear_.end() ? 0 : found->second;
}

}  // namespace gauntlet::cpu
