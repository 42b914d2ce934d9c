#include "engine/compiler/updates.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "engine/compiler/operand_layouts.h"

namespace gauntlet {

std::map<Value, Value> InputsUpdatedInPlace(const Graph& graph) {
  const std::vector<int> uses = UseCounts(graph);
  std::map<Value, Value> inputs;
  for (Value output : graph.outputs) {
    const Value writer = BelowReshapes(graph, output);
    if (graph[writer].op != Op::kUpdate && graph[writer].op != Op::kScatter) continue;
    Value source = graph[writer].operands[0];
    while (graph[source].op == Op::kReshape && uses[source] == 1)
      source = graph[source].operands[0];
    if (graph[source].op == Op::kInput && uses[source] == 1) inputs[writer] = source;
  }
  return inputs;
}

std::vector<Value> LoweringOrder(const Graph& graph, const Placement& placement) {
  const std::vector<int> uses = UseCounts(graph);
  std::vector<Value> turn(graph.size());  // the value that each comes after, or itself
  for (Value value = 0; value < graph.size(); ++value) {
    turn[value] = value;
    if (graph[value].op != Op::kAttention || graph[value].is_weight) continue;
    const Value queries = placement.sources.at({value, 0});
    const Value written =
        std::max(placement.sources.at({value, 1}), placement.sources.at({value, 2}));
    if (graph[written].op != Op::kUpdate || IsOwnStep(graph[queries].op) ||
        graph[queries].op == Op::kInput)
      continue;
    for (Value link = graph[value].operands[0]; uses[link] == 1; link = graph[link].operands[0]) {
      turn[link] = std::max(link, written);
      if (link == queries) break;
    }
  }
  std::vector<Value> order(graph.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(
      order, {}, [&](Value value) { return std::tuple(turn[value], turn[value] != value, value); });
  return order;
}

}  // namespace gauntlet
