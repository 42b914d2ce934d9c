// The 2:4 pattern: at most two non-zeros in every four neighbours of a weight's row.

#ifndef ENGINE_SPARSE_TWO_OF_FOUR_H_
#define ENGINE_SPARSE_TWO_OF_FOUR_H_

#include <optional>

#include "engine/ir/builder.h"

namespace gauntlet {

// These take the w [N, K] of a kLinear, and throw GraphError.

// A computed weight is evaluated only with `may_evaluate`; without that, the answer is false. A
// dense weight is rejected after its first rows.
bool FollowsTwoOfFour(const Graph& graph, Value weight, bool may_evaluate);

// Keeps the two largest magnitudes of every four, the earlier of equal ones.
Value PrunedToTwoOfFour(Builder& builder, Value weight);

// The norm of what pruning removes, over the weight's. Nothing for a weight that is generated.
std::optional<double> LossOfPruning(const Graph& graph, Value weight);

}  // namespace gauntlet

#endif  // ENGINE_SPARSE_TWO_OF_FOUR_H_
