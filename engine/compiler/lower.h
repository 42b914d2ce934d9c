// From a legal graph to a plan.

#ifndef ENGINE_COMPILER_LOWER_H_
#define ENGINE_COMPILER_LOWER_H_

#include "engine/compiler/placement.h"
#include "engine/plan/plan.h"

namespace gauntlet {

// The graph must have been legalized for these capabilities. Throws GraphError.
Plan Lower(const Graph& graph, const Capabilities& capabilities, const LoweringOptions& options,
           ShapeEnv& env);

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_LOWER_H_
