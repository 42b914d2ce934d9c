#include "engine/quant/layers.h"

#include <algorithm>

#include "engine/base/name_pattern.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

// Null if the layer has no weight.
const std::string* WeightNameOf(const Graph& graph, Value layer) {
  Value weight = graph[layer].operands[1];
  if (!graph[weight].is_weight) return nullptr;
  while (!graph[weight].operands.empty()) weight = graph[weight].operands[0];
  return &graph[weight].origin;
}

}  // namespace

bool IsLayer(const Graph& graph, Value value) {
  constexpr Op kProducts[] = {Op::kMatMul,       Op::kLinear, Op::kSparseLinear,
                              Op::kPackedLinear, Op::kConv,   Op::kAttention};
  const Node& node = graph[value];
  return std::ranges::count(kProducts, node.op) > 0 && !node.is_weight && IsFloat(node.type.dtype);
}

std::string LayerNameOf(const Node& layer) {
  // An origin reads: node 'NAME' (TYPE)
  const size_t open = layer.origin.find('\'');
  const size_t close = layer.origin.rfind('\'');
  return open == close ? layer.origin : layer.origin.substr(open + 1, close - open - 1);
}

bool MatchesLayer(std::span<const std::string> patterns, const Graph& graph, Value layer) {
  if (patterns.empty()) return false;
  const std::string name = LayerNameOf(graph[layer]);
  const std::string* weight = WeightNameOf(graph, layer);
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return MatchesName(pattern, name) || (weight != nullptr && MatchesName(pattern, *weight));
  });
}

}  // namespace gauntlet
