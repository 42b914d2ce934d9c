#ifndef MATRIX_EXPAND_COVERING_H_
#define MATRIX_EXPAND_COVERING_H_

#include <cstdint>
#include <vector>

#include "matrix/expand/solver.h"
#include "matrix/expand/tuples.h"

namespace gauntlet::matrix {

// `fixed`, which must be allowed rows, and few more, so that every allowed tuple is in some row.
//
// Builds rows greedily, then drops one at a time and repairs the rest by weighted local search.
// Effort is counted in steps, not time, so the same input gives the same rows on any machine.
std::vector<Row> CoveringArray(Solver& solver, const Tuples& tuples, std::vector<Row> fixed,
                               uint64_t seed);

}  // namespace gauntlet::matrix

#endif  // MATRIX_EXPAND_COVERING_H_
