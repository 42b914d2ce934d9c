// Decides which values get memory. The others are computed inside the kernels that read them.

#ifndef ENGINE_COMPILER_PLACEMENT_H_
#define ENGINE_COMPILER_PLACEMENT_H_

#include <map>
#include <utility>
#include <vector>

#include "engine/backends/backend.h"
#include "engine/ir/graph.h"
#include "engine/shape/shape_env.h"

namespace gauntlet {

struct LoweringOptions {
  bool fusion = true;
  bool allow_tf32 = false;
  // False while lowering a weight's own derivation, since every value there is a weight.
  bool hoist_weights = true;
};

struct OperandOf {
  Value node;
  int operand;

  auto operator<=>(const OperandOf&) const = default;
};

struct Placement {
  // A stored value that only its own kernel reads loses its store later.
  std::vector<bool> stored;
  // For each operand of a node that is a step of its own: the stored value that it is a view of.
  std::map<OperandOf, Value> sources;
  // For a kUnrolledLinear and what is fused after it: the axis along which the matrix's rows lie.
  std::map<Value, int> unrolled_axes;
};

// A concatenation of many parts is stored part by part, rather than selected from.
bool IsWideConcat(const Node& node);

// Whether `value` is a 16-bit product, or an elementwise function of one with nothing stored
// between. The product's epilogue can then store it at no extra cost.
bool FollowsProduct(const Graph& graph, const Placement& placement, Value value);

// What `value` is a reshape of, or itself.
Value BelowReshapes(const Graph& graph, Value value);

Placement Place(const Graph& graph, const Capabilities& capabilities,
                const LoweringOptions& options, const ShapeEnv& env);

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_PLACEMENT_H_
