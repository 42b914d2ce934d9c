// If, Loop, Scan and SequenceMap. The same code unrolls them into a graph, where sizes decide their
// course, and runs them on the host at a graph break.

#include <algorithm>

#include "engine/base/elements.h"
#include "engine/onnx/lower/common.h"

namespace gauntlet::lower {
namespace {

// Past these, compiling the body once costs less than compiling every copy of it.
constexpr int64_t kMaxUnrolledSteps = 128;
constexpr Value kMaxUnrolledNodes = 50'000;

bool IsTrue(const NodeContext& n, const Expr& condition) {
  const Tensor value = n.Data(condition, "its condition is computed from data");
  Require(value.size() == 1, "its condition has ", value.size(), " elements");
  return ToVector<double>(value)[0] != 0;
}

// Counts the steps of a loop, and gives up unrolling one that grows too long.
class Steps {
 public:
  explicit Steps(const NodeContext& n) : n_(n), first_node_(n.builder().graph().size()) {}

  int64_t Pin(const Dim& count) const {
    if (!n_.bodies().is_on_host() && !n_.Decide(LessEqual(count, kMaxUnrolledSteps))) GiveUp();
    return n_.Pin(count);
  }

  // The body's results, of which the first `carried` replace as many from the step before.
  std::vector<Item> Run(const OnnxGraph& body, std::vector<Item> arguments, size_t carried) {
    if (!n_.bodies().is_on_host() &&
        (done_ == kMaxUnrolledSteps ||
         n_.builder().graph().size() - first_node_ > kMaxUnrolledNodes)) {
      GiveUp();
    }
    ++done_;
    std::vector<Item> results = n_.bodies().RunBody(body, std::move(arguments));
    for (const Item& stale : carried_) n_.bodies().Forget(stale);
    carried_.assign(results.begin(), results.begin() + static_cast<int64_t>(carried));
    return results;
  }

 private:
  [[noreturn]] static void GiveUp() { throw NeedsData("it has too many steps to unroll"); }

  const NodeContext& n_;
  Value first_node_;
  int64_t done_ = 0;
  std::vector<Item> carried_;
};

// With no step to tell, only the body's declaration gives the type.
Expr Stacked(const NodeContext& n, const std::vector<Expr>& steps, const DeclaredTensor& declared) {
  if (!steps.empty()) return Stack(steps, 0);
  Shape shape = {0};
  for (const DeclaredAxis& axis : declared.shape.value_or(std::vector<DeclaredAxis>())) {
    shape.emplace_back(axis.size.value_or(0));
  }
  return n.Scalar(declared.dtype.value_or(DType::kF32), 0).BroadcastTo(std::move(shape));
}

void If(NodeContext& n) {
  const OnnxGraph& branch = n.Subgraph(IsTrue(n, n[0]) ? "then_branch" : "else_branch");
  for (Item& result : n.bodies().RunBody(branch, {})) n.Give(std::move(result));
}

int64_t TripCount(const NodeContext& n, const Steps& steps) {
  if (!n.Has(0)) {
    Require(n.Has(1), "it has neither a trip count nor a condition, and would never end");
    return INT64_MAX;
  }
  if (!n.IsKnown(n[0])) throw NeedsData("its trip count is computed from data");
  // A while loop has a constant count that it never reaches.
  const Dim count = n.Size(0);
  return count.is_constant() && n.Has(1) ? count.constant() : steps.Pin(count);
}

void Loop(NodeContext& n) {
  const OnnxGraph& body = n.Subgraph("body");
  // The condition, then the values that the steps hand on.
  std::vector<Item> state = {Item::Of((n.Has(1) ? n[1] : n.Scalar(DType::kBool, 1)).value())};
  for (int i = 2; i < n.input_count(); ++i) state.push_back(n.item(i));
  Require(body.outputs.size() >= state.size(), "its body has too few outputs");
  std::vector<std::vector<Expr>> collected(body.outputs.size() - state.size());
  Steps steps(n);
  const int64_t count = TripCount(n, steps);
  for (int64_t step = 0; step < count && (!n.Has(1) || IsTrue(n, n.TensorOf(state[0]))); ++step) {
    std::vector<Item> arguments = {Item::Of(n.builder().Integer(DType::kI64, step))};
    arguments.insert(arguments.end(), state.begin(), state.end());
    const std::vector<Item> results = steps.Run(body, std::move(arguments), state.size());
    std::copy_n(results.begin(), state.size(), state.begin());
    for (size_t i = 0; i < collected.size(); ++i)
      collected[i].push_back(n.TensorOf(results[state.size() + i]));
  }
  for (size_t i = 1; i < state.size(); ++i) n.Give(state[i]);
  for (size_t i = 0; i < collected.size(); ++i) {
    n.Give(Stacked(n, collected[i], body.declared_outputs[state.size() + i]));
  }
}

std::vector<int64_t> OnePer(const NodeContext& n, std::string_view attribute, size_t count) {
  std::vector<int64_t> values = n.Ints(attribute, std::vector<int64_t>(count));
  Require(values.size() == count, "'", attribute, "' needs ", count, " values");
  return values;
}

void Scan(NodeContext& n) {
  if (n.opset() < 9) Refuse("Scan before opset 9, with its batch axis, is not supported");
  const OnnxGraph& body = n.Subgraph("body");
  const int64_t scanned = n.Int("num_scan_inputs");
  Require(scanned > 0 && scanned <= n.input_count() &&
              std::ssize(body.outputs) >= n.input_count() - scanned,
          "num_scan_inputs does not fit its inputs and its body");
  const int carried = n.input_count() - static_cast<int>(scanned);
  std::vector<Item> state;
  state.reserve(carried);
  for (int i = 0; i < carried; ++i) state.push_back(n.item(i));
  std::vector<std::vector<Expr>> collected(body.outputs.size() - carried);
  const std::vector<int64_t> axes = OnePer(n, "scan_input_axes", scanned);
  const std::vector<int64_t> backward = OnePer(n, "scan_input_directions", scanned);
  Steps steps(n);
  const int64_t count = steps.Pin(n[carried].dim(axes[0]));
  for (int64_t step = 0; step < count; ++step) {
    std::vector<Item> arguments = state;
    for (int i = 0; i < scanned; ++i) {
      const Expr x = n[carried + i];
      Require(n.Decide(Equal(x.dim(axes[i]), count)), "its inputs differ in length");
      arguments.push_back(
          Item::Of(x.At(axes[i], backward[i] != 0 ? count - 1 - step : step).value()));
    }
    const std::vector<Item> results = steps.Run(body, std::move(arguments), carried);
    std::copy_n(results.begin(), carried, state.begin());
    for (size_t i = 0; i < collected.size(); ++i)
      collected[i].push_back(n.TensorOf(results[carried + i]));
  }
  for (Item& item : state) n.Give(std::move(item));
  const std::vector<int64_t> result_axes = OnePer(n, "scan_output_axes", collected.size());
  const std::vector<int64_t> prepends = OnePer(n, "scan_output_directions", collected.size());
  for (size_t i = 0; i < collected.size(); ++i) {
    if (prepends[i] != 0) std::ranges::reverse(collected[i]);
    n.Give(
        Stacked(n, collected[i], body.declared_outputs[carried + i]).MoveAxis(0, result_axes[i]));
  }
}

void SequenceMap(NodeContext& n) {
  const OnnxGraph& body = n.Subgraph("body");
  const size_t count = n.Sequence(0).size();
  std::vector<std::vector<Expr>> collected(body.outputs.size());
  Steps steps(n);
  for (size_t step = 0; step < count; ++step) {
    std::vector<Item> arguments;
    for (int i = 0; i < n.input_count(); ++i) {
      const Item& item = n.item(i);
      const bool is_sequence = item.kind == Item::Kind::kSequence;
      Require(!is_sequence || item.elements.size() == count, "its sequences differ in length");
      arguments.push_back(is_sequence ? Item::Of(item.elements[step]) : item);
    }
    const std::vector<Item> results = steps.Run(body, std::move(arguments), 0);
    for (size_t i = 0; i < collected.size(); ++i) collected[i].push_back(n.TensorOf(results[i]));
  }
  for (const std::vector<Expr>& sequence : collected) n.GiveSequence(sequence);
}

}  // namespace

LoweringTable ControlFlow() {
  return {{"If", If}, {"Loop", Loop}, {"Scan", Scan}, {"SequenceMap", SequenceMap}};
}

}  // namespace gauntlet::lower
