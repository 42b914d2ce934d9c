// Runs passes on IR text.

#ifndef ENGINE_PASSES_PASS_TEST_UTIL_H_
#define ENGINE_PASSES_PASS_TEST_UTIL_H_

#include <string>
#include <string_view>

#include "engine/passes/passes.h"
#include "engine/passes/pipeline.h"

namespace gauntlet {

// Runs the pass between two clean-ups, with the verifier, and checks on random inputs that the
// graph still means the same. Gives its outputs as formulas, such as "add(linear(in0, w), 1); in1":
// "w" is any weight, and reshapes and broadcasts are left out.
std::string After(const Pass& pass, std::string_view text);

// The graph itself, checked likewise.
Graph GraphAfter(const Pass& pass, std::string_view text);

// Whether the pass leaves the cleaned-up graph as it is.
bool IsLeftAlone(const Pass& pass, std::string_view text);

// "%name = constant f32[..] values=[..]", with seeded values between 0.5 and 1.5.
std::string WeightLine(std::string_view name, const std::vector<int64_t>& shape);

// The first node with that op, of those that are not weights; and how many there are.
Node FindNode(const Graph& graph, Op op);
int CountNodes(const Graph& graph, Op op);

}  // namespace gauntlet

#endif  // ENGINE_PASSES_PASS_TEST_UTIL_H_
