// Finds the integer outputs that must be exactly right, whatever a cell's tolerance is.

#ifndef ENGINE_CHECK_EXACT_OUTPUTS_H_
#define ENGINE_CHECK_EXACT_OUTPUTS_H_

#include <vector>

#include "engine/ir/graph.h"

namespace gauntlet {

// For each output, whether it depends on a rounded value. `rounded_inputs` marks the inputs that
// are rounded already.
std::vector<bool> RoundedOutputsOf(const Graph& graph,
                                   const std::vector<bool>& rounded_inputs = {});

// The positions of the integer and bool outputs that no rounding can reach. ArgMax of an input is
// one. ArgMax of a matmul is not: a near tie may fall either way.
std::vector<int> ExactOutputsOf(const Graph& graph);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_EXACT_OUTPUTS_H_
