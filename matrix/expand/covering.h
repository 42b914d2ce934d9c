// Chooses a few cells that between them have every combination of a few axes' values.
//
// A *row* is a cell, and a *tuple* is one combination to cover. Three axes of two values have 8
// cells and 12 pairs of values. Four rows cover all 12:
//
//   gpu    dtype   fusion
//   cpu    fp32    on         Any two columns show all four of their combinations.
//   cpu    fp16    off        So a bug that needs only two settings, such as h100
//   h100   fp32    off        with fp16, is hit by some row.
//   h100   fp16    on
//
// 1. Build rows greedily. Start from an uncovered tuple, and give each other axis the allowed value
//    that covers most new tuples. Repeat until all are covered.
// 2. Remove the row that is the only cover of the fewest tuples.
// 3. Repair: pick an uncovered tuple, and make the cheapest single change to a row that covers it.
//    A tuple that is hard to cover gains weight, so the search does not go in circles.
// 4. If everything is covered again, go back to 2. Otherwise return the last complete set.
//
// Effort is counted in steps, not time, so the same input gives the same rows on any machine.

#ifndef MATRIX_EXPAND_COVERING_H_
#define MATRIX_EXPAND_COVERING_H_

#include <cstdint>
#include <vector>

#include "matrix/expand/solver.h"
#include "matrix/expand/tuples.h"

namespace gauntlet::matrix {

// Returns the `fixed` rows, which must be allowed, and enough others to cover every allowed tuple.
std::vector<Row> CoveringArray(Solver& solver, const Tuples& tuples, std::vector<Row> fixed,
                               uint64_t seed);

}  // namespace gauntlet::matrix

#endif  // MATRIX_EXPAND_COVERING_H_
