#include "engine/ir/verifier.h"

#include <algorithm>

#include "engine/ir/graph_error.h"
#include "engine/ir/infer_type.h"

namespace gauntlet {
namespace {

void VerifyNode(const Graph& graph, Value value, ShapeEnv& env) {
  const Node& node = graph[value];
  for (Value operand : node.operands) {
    Require(operand >= 0 && operand < value, "its operand %", operand, " does not come before it");
  }
  std::vector<std::string> symbols;
  for (const Dim& dim : node.type.shape) dim.CollectSymbols(symbols);
  for (const Dim& dim : node.attributes.dims) dim.CollectSymbols(symbols);
  for (const std::string& symbol : symbols) {
    Require(env.hints().contains(symbol), "'", symbol, "' is not a symbol");
  }
  const size_t guards = env.guards().size();
  const TensorType inferred = InferType(graph, node, env);
  if (env.guards().size() > guards) {
    Require(false, "it assumes ", env.guards().back().condition.ToString(), " without a guard");
  }
  if (!IsSameType(inferred, node.type, env)) {
    Require(false, "it says ", node.type.ToString(), ", and its operands give ",
            inferred.ToString());
  }
  Require(node.is_weight == IsWeight(graph, node), "it is wrongly marked as ",
          node.is_weight ? "a weight" : "no weight");
  const int index = node.attributes.index;
  Require(node.op != Op::kInput ||
              (index >= 0 && index < std::ssize(graph.inputs) && graph.inputs[index] == value),
          "the graph does not list it as input ", index);
}

}  // namespace

bool IsSameType(const TensorType& a, const TensorType& b, const ShapeEnv& env) {
  return a.dtype == b.dtype &&
         std::ranges::equal(a.shape, b.shape, [&](const Dim& x, const Dim& y) {
           return x == y || env.IsProven(Equal(x, y));
         });
}

absl::Status Verify(const Graph& graph, const ShapeEnv& env) {
  const auto exists = [&](Value value) { return value >= 0 && value < graph.size(); };
  if (!std::ranges::all_of(graph.outputs, exists)) return EngineBug("an output is not a node");
  if (!std::ranges::all_of(graph.inputs, [&](Value input) {
        return exists(input) && graph[input].op == Op::kInput;
      })) {
    return EngineBug("an input is not an input node");
  }
  ShapeEnv scratch = env;
  for (Value value = 0; value < graph.size(); ++value) {
    const absl::Status status = CatchGraphErrors([&] {
      VerifyNode(graph, value, scratch);
      return absl::OkStatus();
    });
    if (!status.ok()) {
      return EngineBug("%", value, " (", OpName(graph[value].op), ", from ", graph[value].origin,
                       "): ", status.message());
    }
  }
  return absl::OkStatus();
}

}  // namespace gauntlet
