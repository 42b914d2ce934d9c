// Asks whether any cell meets some conditions, without listing cells.

#ifndef MATRIX_GATE_CONDITIONS_H_
#define MATRIX_GATE_CONDITIONS_H_

#include <optional>
#include <span>
#include <vector>

#include "matrix/spec/expression.h"

namespace gauntlet::matrix {

// A condition on an axis that a suite lacks is neither true nor false. These rewrite a condition to
// use only `axes`. The result is true exactly where the original Holds, or MayHold.
Expression WhereHolds(const Expression& condition, std::span<const Axis> axes);
Expression WhereMayHold(const Expression& condition, std::span<const Axis> axes);

// A cell that meets them all, with only the axes that they test. Conditions that are too hard to
// solve give an empty cell, as if they could be met.
std::optional<Cell> FindCellWhere(std::span<const Axis> axes, std::vector<Expression> conditions);

}  // namespace gauntlet::matrix

#endif  // MATRIX_GATE_CONDITIONS_H_
