// How a pass looks for patterns in the old graph while it builds the new one.

#ifndef ENGINE_PASSES_REWRITING_H_
#define ENGINE_PASSES_REWRITING_H_

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "engine/ir/expr.h"

namespace gauntlet {

// f16, bf16, f32 or f64: casts among these only round.
bool IsOrdinaryFloat(DType dtype);

struct NodeAndNumber;

// A value of a graph, to be matched against.
class NodeView {
 public:
  NodeView(const Graph& graph, Value value) : graph_(&graph), value_(value) {}
  explicit NodeView(const Expr& x) : NodeView(x.builder().graph(), x.value()) {}

  const Graph& graph() const { return *graph_; }
  Value value() const { return value_; }
  const Node& node() const { return (*graph_)[value_]; }
  const Attributes& attributes() const { return node().attributes; }
  DType dtype() const { return node().type.dtype; }
  const Shape& shape() const { return node().type.shape; }
  int rank() const { return node().type.rank(); }
  NodeView operator[](int operand) const { return {*graph_, node().operands[operand]}; }
  bool operator==(const NodeView&) const = default;

  bool Is(Op op) const { return node().op == op; }
  bool Is(ScalarFn fn) const { return Is(Op::kMap) && attributes().fn == fn; }
  bool IsRounding() const;  // a cast between ordinary floats
  NodeView WithoutRounding() const;
  NodeView WithoutBroadcast() const { return Is(Op::kBroadcast) ? (*this)[0] : *this; }

  // If this is a small constant whose elements are all equal, perhaps moved or broadcast: that
  // value.
  std::optional<double> Uniform() const;
  // For fn(x, c), or fn(c, x) if fn is kAdd or kMul, where c is uniform: x and c.
  std::optional<NodeAndNumber> WithNumber(ScalarFn fn) const;
  // For x * c or x / c: x and the factor.
  std::optional<NodeAndNumber> Scaled() const;
  // If this is a weight that varies only along this axis: the weight without its broadcast.
  std::optional<NodeView> WeightAlong(int axis) const;

 private:
  const Graph* graph_;
  Value value_;
};

struct NodeAndNumber {
  NodeView node;
  double number;
};

class Rewriting {
 public:
  // Gives a replacement of the same type, or nothing to keep the node.
  using Rule = std::function<std::optional<Expr>(Rewriting& rewriting, NodeView old)>;

  // Applies the rule to each node in order.
  static Graph Run(const Graph& graph, ShapeEnv& env, const Rule& rule);

  // The new graph's value for an old one. A value that the rule has not reached yet is copied.
  Expr Moved(NodeView old);
  // Copies the node into the new graph, on its rewritten operands.
  Expr Copy(NodeView old);
  int uses(NodeView old) const { return uses_[old.value()]; }

 private:
  Rewriting(const Graph& graph, ShapeEnv& env);

  const Graph& graph_;
  Builder builder_;
  std::vector<Value> moved_;
  std::vector<int> uses_;
};

}  // namespace gauntlet

#endif  // ENGINE_PASSES_REWRITING_H_
