#include "engine/check/index_ranges.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "engine/base/elements.h"
#include "engine/eval/evaluator.h"
#include "engine/ir/graph_error.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

constexpr int64_t kMostIndicesEvaluated = 1 << 14;

bool IsSmallAndWhole(const Node& node) {
  const Dim count = Product(node.type.shape);
  return (IsInteger(node.type.dtype) || node.type.dtype == DType::kBool) &&
         node.op != Op::kMatMul && node.op != Op::kLinear && node.op != Op::kConv &&
         count.is_constant() && count.constant() <= kMostIndicesEvaluated;
}

}  // namespace

absl::Status CheckIndexRanges(const Graph& graph, std::span<const Tensor> inputs) {
  return CatchGraphErrors([&] {
    std::vector<std::optional<Tensor>> values(graph.size());
    for (Value value = 0; value < graph.size(); ++value) {
      const Node& node = graph[value];
      if ((node.op == Op::kGather || node.op == Op::kScatter) && values[node.operands[1]]) {
        const int64_t size = graph[node.operands[0]].type.shape[node.attributes.axis].constant();
        for (const int64_t index : ToVector<int64_t>(*values[node.operands[1]])) {
          Require(index >= -size && index < size, node.origin, ": index ", index,
                  " is out of range for a size of ", size);
        }
      }
      if (!IsSmallAndWhole(node) || !std::ranges::all_of(node.operands, [&](Value operand) {
            return values[operand].has_value();
          }))
        continue;
      std::vector<Tensor> operands;
      for (const Value operand : node.operands) operands.push_back(*values[operand]);
      values[value] =
          node.op == Op::kInput
              ? inputs[node.attributes.index]
              : NamingErrors(node.origin, [&] { return EvaluateNode(node, operands, {}); });
    }
    return absl::OkStatus();
  });
}

}  // namespace gauntlet
