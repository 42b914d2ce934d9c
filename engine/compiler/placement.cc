#include "engine/compiler/placement.h"

#include <algorithm>

#include "engine/compiler/operand_layouts.h"
#include "engine/indexing/indexing.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

// The price of computing one element of a value where it is read.
struct InlineCost {
  int loads = 0;       // of arrays as large as the value
  int operations = 0;  // weighted by time
  int nodes = 0;       // bounds the size of kernels, and the depth of the recursion that emits them
};

constexpr int kSlowOperation = 8;
constexpr int kMostRepeatedOperations = 12;
constexpr int kMostBroadcastOperations = 4;
constexpr int kFewUses = 8;
constexpr int kMostInlinedNodes = 96;
constexpr int kMostResampledNodes = 32;
constexpr int64_t kLargeWeight = 1 << 22;
// The most movement ops between a step and its operand's memory. The search is quadratic in this.
constexpr size_t kLongestView = 16;
// What is fused before or after a sparse product is written out for each of its columns or rows.
constexpr int64_t kMostUnrolledNodes = 6144;

int OperationsOf(const Node& node) {
  if (IsMovement(node.op)) return 0;
  if (node.op != Op::kMap) return node.op == Op::kGather ? kSlowOperation : 1;
  const ScalarFnFacts& facts = FactsOf(node.attributes.fn);
  const bool is_slow = (facts.domain == ScalarDomain::kFloat && !facts.is_predicate) ||
                       node.attributes.fn == ScalarFn::kPow;
  return is_slow ? kSlowOperation : 1;
}

bool IsFree(const Node& node) {
  return node.op == Op::kIota || node.op == Op::kSizes ||
         (node.op == Op::kConstant && node.tensor.size() == 1);
}

// The axis of the node that `axis` of an operand becomes, if the node leaves that axis whole.
std::optional<int> AxisAfter(const Node& node, const Shape& operand, int axis) {
  if (node.op == Op::kMap || node.op == Op::kCast || node.op == Op::kBitcast) return axis;
  if (node.op == Op::kTranspose)
    return std::ranges::find(node.attributes.axes, axis) - node.attributes.axes.begin();
  if (node.op != Op::kReshape || Product(operand) == 0) return {};
  return AxisAfterReshape(operand, node.type.shape, axis);
}

class Placer {
 public:
  Placer(const Graph& graph, const Capabilities& capabilities, const LoweringOptions& options,
         const ShapeEnv& env)
      : graph_(graph),
        capabilities_(capabilities),
        options_(options),
        env_(env),
        costs_(graph.size()),
        spread_from_(graph.size()),
        resamplings_(graph.size()) {
    placement_.stored.resize(graph.size());
  }

  Placement Place() && {
    for (Value value = 0; value < graph_.size(); ++value) StoreWhatMustBe(value);
    for (Value output : graph_.outputs) {
      const Value source = BelowReshapes(graph_, output);
      if (!IsHoisted(source)) placement_.stored[source] = true;
    }
    const std::vector<int> uses = UseCounts(graph_);
    for (Value value = 0; value < graph_.size(); ++value) {
      FollowUnrolledAxis(value, uses[value]);
      StoreWhatPays(value, uses[value]);
    }
    return std::move(placement_);
  }

 private:
  bool IsHoisted(Value value) const { return options_.hoist_weights && graph_[value].is_weight; }

  // Whether a weight is cheaply computed from far smaller ones, as the positions of a
  // GatherElements are from [heads, 1] and [1, length]. Reading it would take longer than computing
  // it.
  bool IsSpreadOut(Value value) {
    const Node& node = graph_[value];
    const int64_t elements = Product(node.type.shape).constant();
    if (node.op != Op::kMap || OperationsOf(node) > 1 || elements < kLargeWeight ||
        !options_.fusion)
      return false;
    int64_t read = 0;
    for (Value operand : node.operands) {
      const Node& source =
          graph_[graph_[operand].op == Op::kBroadcast ? graph_[operand].operands[0] : operand];
      read += spread_from_[operand].value_or(Product(source.type.shape).constant());
    }
    if (read * 16 <= elements) spread_from_[value] = read;
    return spread_from_[value].has_value();
  }

  // Whether a gather repeats whole lines, as each tap of a resize with its channels last does.
  bool Resamples(const Node& gather) const {
    const Shape& shape = graph_[gather.operands[0]].type.shape;
    return graph_[gather.operands[1]].type.rank() == 1 &&
           gather.attributes.axis + 1 < std::ssize(shape) && IsMultipleOf(shape.back(), 4);
  }

  void StoreWhatMustBe(Value value) {
    const Node& node = graph_[value];
    if (IsFree(node) || IsMovement(node.op)) return;
    if (IsHoisted(value) && IsSpreadOut(value)) return;
    if (node.op == Op::kGather && Resamples(node)) ++resamplings_[node.operands[0]];
    if (IsHoisted(value) || !options_.fusion || node.operands.empty() || node.op == Op::kReduce ||
        node.op == Op::kUpdate || IsWideConcat(node) || IsOwnStep(node.op)) {
      placement_.stored[value] = true;
    }
    if (!IsOwnStep(node.op) || IsHoisted(value)) return;
    // What a scatter starts from is computed straight into its result.
    for (int operand = node.op == Op::kScatter ? 1 : 0; operand < std::ssize(node.operands);
         ++operand) {
      const Value source = SourceOf(node, operand);
      placement_.sources[{value, operand}] = source;
      placement_.stored[source] = true;
    }
  }

  // Follows the chain of movements back, to the earliest value that the step can still read in
  // place.
  Value SourceOf(const Node& node, int operand) const {
    std::vector<Value> chain = {node.operands[operand]};
    while (IsMovement(graph_[chain.back()].op) && chain.size() < kLongestView)
      chain.push_back(graph_[chain.back()].operands[0]);
    for (; chain.size() > 1; chain.pop_back()) {
      const std::optional<Strided> view = StridedWithin(graph_, chain.front(), chain.back());
      if (view && AsStepOperand(graph_, node, operand, *view, capabilities_, env_) &&
          !IsSmallPartOf(chain))
        break;
    }
    return chain.back();
  }

  // Computing all of a value to read a slice of it is a waste, unless it is in memory anyway.
  bool IsSmallPartOf(const std::vector<Value>& chain) const {
    const auto elements = [&](Value value) { return env_.Hint(Product(graph_[value].type.shape)); };
    return !placement_.stored[chain.back()] && elements(chain.front()) * 8 < elements(chain.back());
  }

  InlineCost CostOf(Value value) const {
    return placement_.stored[value] ? InlineCost{.loads = 1, .nodes = 1} : costs_[value];
  }

  InlineCost SumOverOperands(const Node& node) const {
    InlineCost sum{.operations = OperationsOf(node), .nodes = 1};
    for (Value operand : node.operands) {
      const InlineCost cost = CostOf(operand);
      sum = {sum.loads + cost.loads, sum.operations + cost.operations, sum.nodes + cost.nodes};
    }
    return sum;
  }

  // Stores what is computed, and leaves the movement on top of it to the readers.
  void StoreComputation(Value value) {
    while (IsMovement(graph_[value].op)) {
      costs_[value] = {.loads = 1, .nodes = costs_[value].nodes};
      value = graph_[value].operands[0];
      if (placement_.stored[value]) return;
    }
    if (!IsFree(graph_[value])) placement_.stored[value] = true;
  }

  // A sparse product is inlined only into what has a fixed position along the matrix's rows.
  void FollowUnrolledAxis(Value value, int uses) {
    const Node& node = graph_[value];
    std::optional<int> axis;
    for (Value operand : node.operands) {
      const auto unrolled = placement_.unrolled_axes.find(operand);
      if (placement_.stored[operand] || unrolled == placement_.unrolled_axes.end()) continue;
      const std::optional<int> after =
          AxisAfter(node, graph_[operand].type.shape, unrolled->second);
      if (after && axis.value_or(*after) == after &&
          node.type.shape[*after].constant() * SumOverOperands(node).nodes <= kMostUnrolledNodes) {
        axis = after;
      } else {
        placement_.stored[operand] = true;
      }
    }
    if (node.op == Op::kUnrolledLinear) axis = node.type.rank() - 1;
    if (!axis) return;
    placement_.unrolled_axes[value] = *axis;
    if (uses > 1) placement_.stored[value] = true;
  }

  void StoreWhatPays(Value value, int uses) {
    const Node& node = graph_[value];
    if (node.operands.empty() || IsOwnStep(node.op)) return;
    const Value first = node.operands[0];
    if (node.op == Op::kUnrolledLinear) {
      const int64_t columns = std::min(graph_[first].type.shape.back().constant(),
                                       graph_[node.operands[2]].tensor.size());
      if (columns * CostOf(first).operations > kMostUnrolledNodes) StoreComputation(first);
      costs_[value] = {.nodes = 1};
      return;
    }
    const bool repeats_operand = node.op == Op::kBroadcast || node.op == Op::kWindows;
    // A table that many layers read, such as rotary angles, is stored even if it is cheap: its one
    // launch costs less than computing it in every reader.
    if (repeats_operand &&
        CostOf(first).operations > (uses > kFewUses ? 0 : kMostBroadcastOperations))
      StoreComputation(first);
    if (node.op == Op::kWindows && node.type.shape.back() != node.attributes.steps[0]) {
      const Value pooled = graph_[first].op == Op::kPad ? graph_[first].operands[0] : first;
      if (capabilities_.takes_epilogue && FollowsProduct(graph_, placement_, pooled))
        placement_.stored[pooled] = true;
    }
    if (SumOverOperands(node).nodes > kMostInlinedNodes) {
      for (Value operand : node.operands) {
        if (CostOf(operand).nodes > kMostInlinedNodes / 8) placement_.stored[operand] = true;
      }
    }
    InlineCost& cost = costs_[value] = SumOverOperands(node);
    if (node.op == Op::kBroadcast) cost.loads = 0;
    // In a bilinear resize, it is quicker for a GPU to compute the first axis twice than to store
    // it.
    if (uses == 2 && resamplings_[value] == 2 && cost.nodes <= kMostResampledNodes &&
        capabilities_.parallel_rows > 1)
      return;
    if (uses > 1 && (cost.loads > 1 || cost.operations > kMostRepeatedOperations))
      StoreComputation(value);
  }

  const Graph& graph_;
  const Capabilities& capabilities_;
  const LoweringOptions& options_;
  const ShapeEnv& env_;
  std::vector<InlineCost> costs_;
  std::vector<std::optional<int64_t>> spread_from_;  // the elements that such a weight reads
  std::vector<int> resamplings_;                     // of each value
  Placement placement_;
};

}  // namespace

bool IsWideConcat(const Node& node) { return node.op == Op::kConcat && node.operands.size() > 4; }

bool FollowsProduct(const Graph& graph, const Placement& placement, Value value) {
  const Node& node = graph[value];
  if (!Is16BitFloat(node.type.dtype)) return false;
  if (node.op == Op::kConv || node.op == Op::kLinear) return !node.is_weight;
  return node.op == Op::kMap && std::ranges::any_of(node.operands, [&](Value operand) {
           return (!placement.stored[operand] || IsOwnStep(graph[operand].op)) &&
                  FollowsProduct(graph, placement, operand);
         });
}

Value BelowReshapes(const Graph& graph, Value value) {
  while (graph[value].op == Op::kReshape) value = graph[value].operands[0];
  return value;
}

Placement Place(const Graph& graph, const Capabilities& capabilities,
                const LoweringOptions& options, const ShapeEnv& env) {
  return Placer(graph, capabilities, options, env).Place();
}

}  // namespace gauntlet
