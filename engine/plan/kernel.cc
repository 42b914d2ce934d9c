#include "engine/plan/kernel.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace gauntlet {
namespace {

// No symbol of a model starts with these.
constexpr char kLoopMark = '@';
constexpr char kPositionMark = '%';

std::optional<int> NumberAfter(char mark, std::string_view symbol) {
  int number = 0;
  if (!symbol.starts_with(mark) || !absl::SimpleAtoi(symbol.substr(1), &number)) return {};
  return number;
}

}  // namespace

Dim LoopVariable(int axis) { return Dim::Symbol(kLoopMark + absl::StrCat(axis)); }

Dim PointNumber(const Kernel& kernel) {
  const Shape strides = ContiguousStrides(kernel.extents);
  Dim number = 0;
  for (int axis = 0; axis < std::ssize(strides); ++axis)
    number = number + LoopVariable(axis) * strides[axis];
  return number;
}

Dim PositionVariable(Register position) {
  return Dim::Symbol(kPositionMark + absl::StrCat(position));
}
std::optional<int> AxisOfVariable(const std::string& symbol) {
  return NumberAfter(kLoopMark, symbol);
}
std::optional<Register> RegisterOfVariable(const std::string& symbol) {
  return NumberAfter(kPositionMark, symbol);
}

bool IsPlainlyNonNegative(const Dim& dim) {
  return dim.constant() >= 0 && std::ranges::all_of(dim.terms(), [](const Term& term) {
           return term.coefficient > 0 && std::ranges::all_of(term.factors, [](const auto& atom) {
                    return atom->kind == Atom::Kind::kSymbol ||
                           (IsPlainlyNonNegative(atom->left) && IsPlainlyNonNegative(atom->right));
                  });
         });
}

std::vector<Register> DependenciesOf(const Instruction& instruction) {
  std::vector<Register> dependencies = instruction.operands;
  if (instruction.predicate != kAlways) dependencies.push_back(instruction.predicate);
  std::vector<std::string> symbols;
  instruction.index.CollectSymbols(symbols);
  for (const std::string& symbol : symbols) {
    if (const auto position = RegisterOfVariable(symbol)) dependencies.push_back(*position);
  }
  return dependencies;
}

std::vector<bool> VariesFrom(const Kernel& kernel, int first_axis) {
  std::vector<bool> varies;
  for (const Instruction& instruction : kernel.instructions) {
    std::vector<std::string> symbols;
    instruction.index.CollectSymbols(symbols);
    const bool by_index = std::ranges::any_of(symbols, [&](const std::string& symbol) {
      return AxisOfVariable(symbol).value_or(-1) >= first_axis;
    });
    const bool by_dependency = std::ranges::any_of(DependenciesOf(instruction),
                                                   [&](Register read) { return varies[read]; });
    const bool is_constant_in_row =
        instruction.kind == Instruction::Kind::kReduce && first_axis >= kernel.row_axes();
    varies.push_back(by_index || (by_dependency && !is_constant_in_row));
  }
  return varies;
}

}  // namespace gauntlet
