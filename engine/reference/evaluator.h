// The plain meaning of a graph: the oracle of every test, and the constant folder.
//
// Each op is computed in double, or in 64-bit integers, and rounded once to its node's type.

#ifndef ENGINE_REFERENCE_EVALUATOR_H_
#define ENGINE_REFERENCE_EVALUATOR_H_

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/api/tensor.h"
#include "engine/ir/graph.h"
#include "engine/shape/guard.h"

namespace gauntlet {

// `bindings` gives every symbol of the graph. Outputs may share storage with inputs and constants.
absl::StatusOr<std::vector<Tensor>> EvaluateGraph(const Graph& graph,
                                                  std::span<const Tensor> inputs = {},
                                                  const Bindings& bindings = {});

// Any node but an input. Throws GraphError.
Tensor EvaluateNode(const Node& node, std::span<const Tensor> operands, const Bindings& bindings);

}  // namespace gauntlet

#endif  // ENGINE_REFERENCE_EVALUATOR_H_
