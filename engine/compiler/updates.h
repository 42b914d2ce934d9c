// What lowering needs to know to write caches cheaply.

#ifndef ENGINE_COMPILER_UPDATES_H_
#define ENGINE_COMPILER_UPDATES_H_

#include <map>
#include <vector>

#include "engine/compiler/placement.h"

namespace gauntlet {

// For each kUpdate or kScatter that is an output, and the only reader of an input: that input.
std::map<Value, Value> InputsUpdatedInPlace(const Graph& graph);

// The order in which to lower the graph's values. It is the graph's order, except that an
// attention's queries come after its cache updates, so that one kernel can do both.
std::vector<Value> LoweringOrder(const Graph& graph, const Placement& placement);

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_UPDATES_H_
