// The typing rule of each op, shared by the builder and the verifier.

#ifndef ENGINE_IR_INFER_TYPE_H_
#define ENGINE_IR_INFER_TYPE_H_

#include "engine/ir/graph.h"
#include "engine/shape/shape_env.h"

namespace gauntlet {

// Reads the given parts of `node.type` and returns the whole type. Sizes that must agree need not
// be written alike: if they agree only by their hints, that becomes a guard. Throws GraphError.
TensorType InferType(const Graph& graph, const Node& node, ShapeEnv& env);

// What `node.is_weight` should be, once the node has its type.
bool IsWeight(const Graph& graph, const Node& node);

}  // namespace gauntlet

#endif  // ENGINE_IR_INFER_TYPE_H_
