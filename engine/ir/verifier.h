// Checks that a graph is one that the builder could have made.

#ifndef ENGINE_IR_VERIFIER_H_
#define ENGINE_IR_VERIFIER_H_

#include "absl/status/status.h"
#include "engine/ir/graph.h"
#include "engine/shape/shape_env.h"

namespace gauntlet {

// Operands come first, each type follows from them with no further guard, and the inputs, outputs
// and weights are marked as such. The error names the node.
absl::Status Verify(const Graph& graph, const ShapeEnv& env);

// As far as `env` can prove.
bool IsSameType(const TensorType& a, const TensorType& b, const ShapeEnv& env);

}  // namespace gauntlet

#endif  // ENGINE_IR_VERIFIER_H_
