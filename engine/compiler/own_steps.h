// Translates a node that is not fused, such as a matmul, into its step of the plan.

#ifndef ENGINE_COMPILER_OWN_STEPS_H_
#define ENGINE_COMPILER_OWN_STEPS_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "engine/ir/graph.h"
#include "engine/plan/plan.h"

namespace gauntlet {

// `in` has a view of each operand, as AsStepOperand gives it. `new_scratch` is called only for
// a kPackedLinear, and makes the buffer for its decoded weights.
Step StepOfNode(const Graph& graph, const Node& node, const std::vector<View>& in,
                const View& result, bool allow_tf32, absl::FunctionRef<View()> new_scratch);

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_OWN_STEPS_H_
