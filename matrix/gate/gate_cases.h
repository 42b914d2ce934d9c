// Gives the cells of a gate's input their cases. Call these inside Database::Read, in this order.

#ifndef MATRIX_GATE_GATE_CASES_H_
#define MATRIX_GATE_GATE_CASES_H_

#include <span>

#include "matrix/gate/gate.h"
#include "matrix/store/reader.h"

namespace gauntlet::matrix {

// Pairs each head cell with one base cell. If the head adds or drops an axis, the cell at that
// axis's default pairs with the cell that lacks the axis.
void PairCells(std::span<const Axis> base_axes, GateInput& input);

// Only the cases that can bear on the verdict, which in a large run are few.
void LoadCases(Database& store, GateInput& input);

// What the main line knows of the tests that failed or flaked.
void AddFlakes(Database& store, GateInput& input);

}  // namespace gauntlet::matrix

#endif  // MATRIX_GATE_GATE_CASES_H_
