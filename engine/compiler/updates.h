// What lowering needs to know to write caches cheaply.

#ifndef ENGINE_COMPILER_UPDATES_H_
#define ENGINE_COMPILER_UPDATES_H_

#include <map>
#include <vector>

#include "engine/compiler/placement.h"

namespace gauntlet {

// For each kUpdate or kScatter that is an output, and the only reader of an input: that input.
std::map<Value, Value> InputsUpdatedInPlace(const Graph& graph);

// The graph's values in an order to lower them in. It is their own, but that the queries of an
// attention wait until its caches are written, so that they can join that kernel.
std::vector<Value> LoweringOrder(const Graph& graph, const Placement& placement);

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_UPDATES_H_
