// Reads a mask off the way that it is computed, for every size at once.
//
// Exporters build masks from positions, in many ways: by comparing ranges, slicing a triangular
// constant, or gathering from a cumulative sum. All are followed from an element back to the
// leaves, with the element's coordinates as variables. An integer becomes a formula in those, and a
// comparison of formulas becomes a function of the diagonal, key - query. For example:
//
//   %k = iota along keys                 j
//   %q = add(iota along queries, past)   i + past
//   %c = less_equal(%k, %q)              true below the diagonal past + 1, and false from there
//   %m = select(%c, 0, -65504)           0 below past + 1, and -65504 from there

#ifndef ENGINE_PASSES_DIAGONALS_H_
#define ENGINE_PASSES_DIAGONALS_H_

#include <optional>
#include <vector>

#include "engine/passes/rewriting.h"

namespace gauntlet {

// A mask that is constant along each diagonal. Diagonals from breaks[i - 1] up to breaks[i] hold
// values[i]. Neighbouring values differ.
struct Diagonals {
  std::vector<Dim> breaks;  // ascending
  std::vector<Tensor> values;
};

// `x` broadcasts to `scores`, [B, H, M, N]. Nothing if it is not such a function, or if that is too
// hard to show.
std::optional<Diagonals> DiagonalsOf(NodeView x, const Shape& scores, const ShapeEnv& env);

// c, if each element of the integer `x` is the position of its key plus c.
std::optional<Dim> OffsetFromKey(NodeView x, const Shape& scores, const ShapeEnv& env);

}  // namespace gauntlet

#endif  // ENGINE_PASSES_DIAGONALS_H_
