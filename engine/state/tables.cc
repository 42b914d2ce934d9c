#include "engine/state/tables.h"

#include <algorithm>
#include <vector>

#include "engine/base/elements.h"
#include "engine/eval/evaluator.h"
#include "engine/ir/graph_error.h"
#include "engine/state/decoder.h"

namespace gauntlet::state {
namespace {

bool PassesValuesOn(const Node& node) {
  return node.op == Op::kCast || node.op == Op::kReshape || node.op == Op::kBroadcast ||
         node.op == Op::kTranspose || node.op == Op::kSlice ||
         (node.op == Op::kMap &&
          (node.attributes.fn == ScalarFn::kSelect || node.attributes.fn == ScalarFn::kIdentity));
}

// The gathers whose indices follow from the length of the past alone. Models add offsets to
// positions, or count them from a mask, so the indices are evaluated and not matched.
class PositionLookups {
 public:
  PositionLookups(const Graph& graph, Bindings hints)
      : graph_(graph), bindings_(std::move(hints)), is_needed_(graph.size()) {
    std::vector<bool> needs_data;
    for (Value value = 0; value < graph.size(); ++value) {
      const Node& node = graph[value];
      needs_data.push_back(
          (node.op == Op::kInput && value != graph.inputs[1]) ||
          std::ranges::any_of(node.operands, [&](Value operand) { return needs_data[operand]; }));
      if (node.op != Op::kGather || needs_data[node.operands[0]] || needs_data[node.operands[1]] ||
          graph[node.operands[1]].is_weight)
        continue;
      gathers_.push_back(value);
      is_needed_[node.operands[1]] = true;
    }
    for (Value value = graph.size() - 1; value >= 0; --value) {
      if (!is_needed_[value]) continue;
      for (Value operand : graph[value].operands) is_needed_[operand] = true;
    }
  }

  // The first gather that passes the end of its table, or null.
  const Node* OverflowAt(int64_t past) {
    bindings_[kPastSymbol] = past;
    std::vector<Tensor> values(graph_.size());
    for (Value value = 0; value < graph_.size(); ++value) {
      const Node& node = graph_[value];
      if (std::ranges::binary_search(gathers_, value)) {
        const int64_t rows =
            Evaluate(graph_[node.operands[0]].type.shape[node.attributes.axis], bindings_);
        if (std::ranges::any_of(ToVector<int64_t>(values[node.operands[1]]),
                                [&](int64_t index) { return index >= rows; }))
          return &node;
      }
      if (!is_needed_[value]) continue;
      std::vector<Tensor> operands;
      for (Value operand : node.operands) operands.push_back(values[operand]);
      if (node.op == Op::kInput) {
        const int64_t count = node.type.shape[0].constant();
        values[value] = FromVector(DType::kI64, {count}, std::vector<int64_t>(count, past));
      } else {
        values[value] = EvaluateNode(node, operands, bindings_);
      }
    }
    return nullptr;
  }

 private:
  const Graph& graph_;
  Bindings bindings_;
  std::vector<bool> is_needed_;
  std::vector<Value> gathers_;  // ascending
};

}  // namespace

std::optional<Table> TokenTableOf(const Graph& graph, Value tokens) {
  std::optional<Table> largest;
  std::vector<bool> holds_ids;
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    holds_ids.push_back(
        value == tokens ||
        (PassesValuesOn(node) && node.type.dtype != DType::kBool &&
         std::ranges::any_of(node.operands, [&](Value operand) { return holds_ids[operand]; })));
    if (node.op != Op::kGather || !holds_ids[node.operands[1]] ||
        !graph[node.operands[0]].is_weight)
      continue;
    const int64_t rows = graph[node.operands[0]].type.shape[node.attributes.axis].constant();
    if (!largest || rows > largest->size) largest = {node.origin, rows};
  }
  return largest;
}

absl::Status CheckIds(const std::optional<Table>& table, std::span<const int64_t> tokens,
                      size_t sequence) {
  for (size_t i = 0; table && i < tokens.size(); ++i) {
    if (tokens[i] < table->size) continue;
    return BadInput("token ", i, " of sequence ", sequence, " is ", tokens[i],
                    ", and the model's ids go from 0 to ", table->size - 1);
  }
  return absl::OkStatus();
}

std::optional<Table> PositionTableOf(const Graph& graph, const Bindings& hints,
                                     int64_t longest_past) {
  PositionLookups lookups(graph, hints);
  const auto overflows = [&](int64_t past) { return lookups.OverflowAt(past) != nullptr; };
  // By doubling, since an evaluation may cost as much as the past is long.
  for (int64_t good = -1; good < longest_past;) {
    const int64_t past = std::min(2 * good + 2, longest_past);
    if (overflows(past)) {
      const int64_t first = FirstThatFails(good, past, overflows);
      return Table{lookups.OverflowAt(first)->origin, first};
    }
    good = past;
  }
  return {};
}

}  // namespace gauntlet::state
