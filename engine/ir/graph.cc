#include "engine/ir/graph.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_cat.h"

namespace gauntlet {
namespace {

// Indexed by Op.
constexpr auto kOpNames = std::to_array<std::string_view>({
    "input",         "constant",
    "shared",        "sizes",
    "iota",          "map",
    "cast",          "bitcast",
    "broadcast",     "reshape",
    "transpose",     "slice",
    "concat",        "pad",
    "windows",       "gather",
    "scatter",       "update",
    "reduce",        "scan",
    "argsort",       "matmul",
    "linear",        "sparse_linear",
    "conv",          "softmax",
    "norm",          "attention",
    "hold",          "scaled_linear",
    "packed_linear", "unrolled_linear",
    "compress",      "compressed_linear",
});

}  // namespace

std::string_view OpName(Op op) { return kOpNames.at(static_cast<size_t>(op)); }

std::optional<Op> OpFromName(std::string_view name) {
  const auto* found = std::ranges::find(kOpNames, name);
  if (found == kOpNames.end()) return {};
  return static_cast<Op>(found - kOpNames.begin());
}

std::string TensorType::ToString() const {
  return absl::StrCat(DTypeName(dtype), ShapeText(shape));
}

std::vector<int> UseCounts(const Graph& graph) {
  std::vector<int> counts(graph.size());
  for (const Node& node : graph.nodes) {
    for (Value operand : node.operands) ++counts[operand];
  }
  for (Value output : graph.outputs) ++counts[output];
  return counts;
}

Graph WithoutDeadNodes(Graph graph) {
  std::vector<bool> live(graph.size());
  for (Value input : graph.inputs) live[input] = true;
  for (Value output : graph.outputs) live[output] = true;
  for (Value value = graph.size() - 1; value >= 0; --value) {
    if (!live[value]) continue;
    for (Value operand : graph[value].operands) live[operand] = true;
  }
  std::vector<Value> moved_to(graph.size());
  Value kept = 0;
  for (Value value = 0; value < graph.size(); ++value) {
    if (!live[value]) continue;
    for (Value& operand : graph.nodes[value].operands) operand = moved_to[operand];
    if (kept != value) graph.nodes[kept] = std::move(graph.nodes[value]);
    moved_to[value] = kept++;
  }
  graph.nodes.resize(kept);
  for (Value& input : graph.inputs) input = moved_to[input];
  for (Value& output : graph.outputs) output = moved_to[output];
  return graph;
}

Graph ExtractWeight(const Graph& graph, Value value) {
  std::map<Value, Value> moved_to = {{value, 0}};
  for (std::vector<Value> pending = {value}; !pending.empty();) {
    const Node& node = graph[pending.back()];
    pending.pop_back();
    for (Value operand : node.operands) {
      if (moved_to.emplace(operand, 0).second) pending.push_back(operand);
    }
  }
  Graph weight;
  for (auto& [from, to] : moved_to) {
    to = weight.size();
    for (Value& operand : weight.nodes.emplace_back(graph[from]).operands)
      operand = moved_to[operand];
  }
  weight.outputs = {weight.size() - 1};
  return weight;
}

}  // namespace gauntlet
