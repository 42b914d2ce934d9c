// Builds a graph node by node.

#ifndef ENGINE_IR_BUILDER_H_
#define ENGINE_IR_BUILDER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/ir/graph.h"
#include "engine/ir/graph_error.h"
#include "engine/shape/shape_env.h"

namespace gauntlet {

// Adding a node checks it, and throws GraphError if it is wrong. A node that is already there is
// reused, and one that changes nothing (a reshape to the same shape, two transposes that cancel)
// is not added, so the value returned may be of another op. Adding invalidates references to nodes.
class Builder {
 public:
  explicit Builder(ShapeEnv& env) : env_(env) {}

  ShapeEnv& env() { return env_; }
  const Graph& graph() const { return graph_; }
  const Node& operator[](Value value) const { return graph_[value]; }
  TensorType type(Value value) const { return graph_[value].type; }
  Shape shape(Value value) const { return graph_[value].type.shape; }
  DType dtype(Value value) const { return graph_[value].type.dtype; }
  int rank(Value value) const { return graph_[value].type.rank(); }

  // Names the nodes that are added from now on, and the guards that they need.
  void set_origin(std::string origin) { origin_ = std::move(origin); }
  const std::string& origin() const { return origin_; }
  bool Decide(const Condition& condition) { return env_.Decide(condition, origin_); }

  // `node.type` needs only the parts that the op takes as given.
  Value Add(Node node);
  // A copy of `node`, usually of another graph, on other operands.
  Value AddLike(const Node& node, std::span<const Value> operands);
  Graph Finish(std::vector<Value> outputs) &&;

  // The next input.
  Value Input(TensorType type);
  // Without an id, the contents are hashed; give large weights one.
  Value Constant(Tensor tensor, std::optional<uint64_t> tensor_id = {});
  Value Scalar(DType dtype, double value);
  Value Integer(DType dtype, int64_t value);
  Value Sizes(std::vector<Dim> elements, Shape shape);
  Value Iota(Shape shape, int axis);

  // Broadcasts its operands against each other as NumPy does.
  Value Map(ScalarFn fn, std::vector<Value> operands);
  // The second operand is a scalar of x's type.
  Value MapScalar(ScalarFn fn, Value x, double scalar);
  Value Select(Value condition, Value then, Value otherwise) {
    return Map(ScalarFn::kSelect, {condition, then, otherwise});
  }
  Value Cast(Value x, DType dtype, bool saturate = true);
  Value Bitcast(Value x, DType dtype);

  // NumPy's common shape. Two different symbolic sizes are settled by a guard.
  Shape BroadcastShapes(const Shape& a, const Shape& b);
  // Adds leading axes as needed.
  Value BroadcastTo(Value x, Shape shape);
  Value Reshape(Value x, Shape shape);
  Value Transpose(Value x, std::vector<int> axes);
  Value SwapAxes(Value x, int first, int second);
  Value Slice(Value x, std::vector<Dim> starts, std::vector<int64_t> steps, Shape shape);
  Value SliceAxis(Value x, int axis, const Dim& start, const Dim& count, int64_t step = 1);
  Value Concat(std::vector<Value> parts, int axis);
  Value Pad(Value x, Value scalar, std::vector<Dim> before, Shape shape);
  // Takes `positions` windows of `size` elements along the axis.
  Value Windows(Value x, int axis, const Dim& positions, const Dim& size, int64_t step,
                int64_t dilation);
  Value Gather(Value x, Value indices, int axis);
  Value Scatter(Value x, Value indices, Value updates, ScalarFn combiner);

  Value Reduce(ScalarFn combiner, Value x, std::vector<int> axes);
  Value Scan(ScalarFn combiner, Value x, int axis);
  Value ArgSort(Value x, int axis, bool descending);

  // NumPy's matmul for ranks of 2 and more: a kLinear if `b` is one matrix, else a kMatMul.
  Value MatMul(Value a, Value b, std::optional<DType> result = {});
  Value Linear(Value x, Value w, std::optional<Value> bias = {}, std::optional<DType> result = {});
  Value Softmax(Value x, int axis);
  Value Norm(Value x, int first_axis, double epsilon, bool centered);

 private:
  Value Add(Op op, std::vector<Value> operands, TensorType given = {}, Attributes attributes = {});
  std::optional<Value> Simplified(const Node& node);

  ShapeEnv& env_;
  Graph graph_;
  std::string origin_;
  std::unordered_map<uint64_t, Value> by_hash_;
};

// Rebuilds `graph` in order. `rewrite` is given each old value, with its operands in the new graph.
// It returns a replacement of the same type, or nothing to keep the node. Throws GraphError.
using Rewriter = std::function<std::optional<Value>(Builder& builder, Value old,
                                                    std::span<const Value> operands)>;
Graph Rewrite(const Graph& graph, ShapeEnv& env, const Rewriter& rewrite);

// The value of every element, if `value` is a one-element constant, moved or broadcast.
std::optional<double> SplatValue(const Graph& graph, Value value);

}  // namespace gauntlet

#endif  // ENGINE_IR_BUILDER_H_
