#include "engine/ir/builder.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "engine/base/elements.h"
#include "engine/base/interrupt.h"
#include "engine/ir/infer_type.h"
#include "engine/types/dtype.h"
#include "support/hash.h"

namespace gauntlet {
namespace {

uint64_t HashOf(const Graph& graph, const Node& node) {
  const Attributes& a = node.attributes;
  std::vector<uint64_t> words;
  const auto add = [&](auto... values) { (words.push_back(static_cast<uint64_t>(values)), ...); };
  add(node.op, node.type.dtype, a.fn, a.index, a.axis, a.groups, std::bit_cast<uint64_t>(a.scalar),
      std::bit_cast<uint64_t>(a.cap), a.saturate, a.descending, a.transposed, a.channels_last,
      a.centered, a.zero_empty_rows, a.zero_nan_rows, a.two_of_four, a.scaling, a.tensor_id,
      node.operands.size(), node.type.rank(), a.axes.size(), a.steps.size());
  for (Value operand : node.operands) add(graph[operand].hash);
  for (const Dim& dim : node.type.shape) add(dim.hash());
  for (int axis : a.axes) add(axis);
  for (int64_t step : a.steps) add(step);
  for (int64_t dilation : a.dilations) add(dilation);
  for (const Dim& dim : a.dims) add(dim.hash());
  return StableHash({reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)});
}

std::vector<int> InOrder(int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// Whether every value of `from` survives a cast to `to`.
bool IsWidening(DType from, DType to) {
  if (from == DType::kBool) return to != DType::kF8E8M0;
  if (IsFloat(from)) return to == DType::kF64 || (to == DType::kF32 && from != DType::kF64);
  return to == DType::kI64 && from != DType::kU64;
}

}  // namespace

Value Builder::Add(Node node) {
  // Every import and pass adds nodes, so this is the place to notice an interrupt.
  if (absl::Status status = CheckInterrupt(); !status.ok()) throw GraphError(std::move(status));
  if (node.origin.empty()) node.origin = origin_;
  node.attributes.dims = env_.Simplify(node.attributes.dims);
  node.type = InferType(graph_, node, env_);
  if (const std::optional<Value> simpler = Simplified(node)) return *simpler;
  node.is_weight = IsWeight(graph_, node);
  node.hash = HashOf(graph_, node);
  const auto [known, added] = by_hash_.emplace(node.hash, graph_.size());
  if (added) {
    if (node.op == Op::kInput) graph_.inputs.push_back(graph_.size());
    graph_.nodes.push_back(std::move(node));
  }
  return known->second;
}

std::optional<Value> Builder::Simplified(const Node& node) {
  if (node.operands.empty()) return {};
  const Value x = node.operands[0];
  const Node& inner = graph_[x];
  const auto on_inner_operand = [&](Node outer) {
    outer.operands = inner.operands;
    return Add(std::move(outer));
  };
  const bool same_type =
      node.type.dtype == inner.type.dtype && node.type.shape == env_.Simplify(inner.type.shape);
  switch (node.op) {
    case Op::kMap:
      if (node.attributes.fn == ScalarFn::kIdentity) return x;
      break;
    case Op::kCast:
      if (same_type) return x;
      if (inner.op == Op::kCast && IsWidening(dtype(inner.operands[0]), inner.type.dtype)) {
        return on_inner_operand(node);
      }
      break;
    case Op::kBitcast:
    case Op::kBroadcast:
    case Op::kReshape:
      if (same_type) return x;
      if (inner.op == node.op) return on_inner_operand(node);
      break;
    case Op::kTranspose:
      if (std::ranges::is_sorted(node.attributes.axes)) return x;
      if (inner.op == Op::kTranspose) {
        Node both = node;
        for (int& axis : both.attributes.axes) axis = inner.attributes.axes[axis];
        return on_inner_operand(std::move(both));
      }
      break;
    case Op::kSlice:
      if (same_type && std::ranges::all_of(node.attributes.steps, [](int64_t s) { return s == 1; }))
        return x;
      break;
    case Op::kConcat:
    case Op::kPad:
    case Op::kReduce:
      if (same_type) return x;
      break;
    default:
      break;
  }
  return {};
}

Value Builder::Add(Op op, std::vector<Value> operands, TensorType given, Attributes attributes) {
  return Add({.op = op,
              .type = std::move(given),
              .operands = std::move(operands),
              .attributes = std::move(attributes)});
}

Value Builder::AddLike(const Node& node, std::span<const Value> operands) {
  Node copy = node;
  copy.operands.assign(operands.begin(), operands.end());
  return Add(std::move(copy));
}

Graph Builder::Finish(std::vector<Value> outputs) && {
  graph_.outputs = std::move(outputs);
  return WithoutDeadNodes(std::move(graph_));
}

Value Builder::Input(TensorType type) {
  return Add(Op::kInput, {}, std::move(type), {.index = static_cast<int>(graph_.inputs.size())});
}

Value Builder::Constant(Tensor tensor, std::optional<uint64_t> tensor_id) {
  if (!tensor_id) {
    tensor_id =
        StableHash({static_cast<const char*>(tensor.data()), static_cast<size_t>(tensor.bytes())});
  }
  return Add(
      {.op = Op::kConstant, .attributes = {.tensor_id = *tensor_id}, .tensor = std::move(tensor)});
}

Value Builder::Scalar(DType dtype, double value) { return Constant(ScalarTensor(dtype, value)); }
Value Builder::Integer(DType dtype, int64_t value) { return Constant(ScalarTensor(dtype, value)); }

Value Builder::Sizes(std::vector<Dim> elements, Shape shape) {
  elements = env_.Simplify(elements);
  const auto values = StaticSizes(elements);
  const auto sizes = StaticSizes(shape);
  if (values && sizes && ElementCount(*sizes) == std::ssize(*values)) {
    return Constant(FromVector(DType::kI64, *sizes, *values));
  }
  return Add(Op::kSizes, {}, {DType::kI64, std::move(shape)}, {.dims = std::move(elements)});
}

Value Builder::Iota(Shape shape, int axis) {
  return Add(Op::kIota, {}, {DType::kI64, std::move(shape)}, {.axis = axis});
}

Value Builder::Map(ScalarFn fn, std::vector<Value> operands) {
  Shape common;
  for (Value operand : operands) common = BroadcastShapes(common, shape(operand));
  for (Value& operand : operands) operand = BroadcastTo(operand, common);
  return Add(Op::kMap, std::move(operands), {}, {.fn = fn});
}

Value Builder::MapScalar(ScalarFn fn, Value x, double scalar) {
  return Map(fn, {x, Scalar(dtype(x), scalar)});
}

Value Builder::Cast(Value x, DType dtype, bool saturate) {
  return Add(Op::kCast, {x}, {dtype},
             {.saturate = saturate && IsFloat(dtype) && ElementBits(dtype) <= 8});
}

Value Builder::Bitcast(Value x, DType dtype) { return Add(Op::kBitcast, {x}, {dtype}); }

Shape Builder::BroadcastShapes(const Shape& a, const Shape& b) {
  Shape common = env_.Simplify(a.size() >= b.size() ? a : b);
  const Shape other = env_.Simplify(a.size() >= b.size() ? b : a);
  for (size_t i = 0; i < other.size(); ++i) {
    Dim& size = common[common.size() - other.size() + i];
    if (other[i] == 1 || other[i] == size) continue;
    if (size == 1) {
      size = other[i];
    } else if (env_.Hint(size) == env_.Hint(other[i])) {
      Decide(Equal(size, other[i]));
    } else if (env_.Hint(size) == 1) {
      Decide(Equal(size, 1));
      size = other[i];
    } else if (!Decide(Equal(other[i], 1))) {
      const auto text = [&](const Shape& shape) {
        return ShapeText(ToShape(Evaluate(shape, env_.hints())));
      };
      Require(false, "shapes ", text(a), " and ", text(b), " do not broadcast");
    }
  }
  return common;
}

Value Builder::BroadcastTo(Value x, Shape shape) {
  Shape from = this->shape(x);
  if (from == shape) return x;
  Require(from.size() <= shape.size(), "cannot broadcast ", ShapeText(from), " to ",
          ShapeText(shape));
  from.insert(from.begin(), shape.size() - from.size(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (env_.Hint(from[axis]) != env_.Hint(shape[axis]) && Decide(Equal(from[axis], 1)))
      from[axis] = 1;
  }
  return Add(Op::kBroadcast, {Reshape(x, std::move(from))}, {.shape = std::move(shape)});
}

Value Builder::Reshape(Value x, Shape shape) {
  return Add(Op::kReshape, {x}, {.shape = std::move(shape)});
}

Value Builder::Transpose(Value x, std::vector<int> axes) {
  return Add(Op::kTranspose, {x}, {}, {.axes = std::move(axes)});
}

Value Builder::SwapAxes(Value x, int first, int second) {
  std::vector<int> axes = InOrder(rank(x));
  Require(std::min(first, second) >= 0 && std::max(first, second) < rank(x), "no such axis");
  std::swap(axes[first], axes[second]);
  return Transpose(x, std::move(axes));
}

Value Builder::Slice(Value x, std::vector<Dim> starts, std::vector<int64_t> steps, Shape shape) {
  return Add(Op::kSlice, {x}, {.shape = std::move(shape)},
             {.steps = std::move(steps), .dims = std::move(starts)});
}

Value Builder::SliceAxis(Value x, int axis, const Dim& start, const Dim& count, int64_t step) {
  Require(axis >= 0 && axis < rank(x), "there is no axis ", axis);
  std::vector<Dim> starts(rank(x), 0);
  std::vector<int64_t> steps(rank(x), 1);
  Shape sliced = shape(x);
  starts[axis] = start;
  steps[axis] = step;
  sliced[axis] = count;
  return Slice(x, std::move(starts), std::move(steps), std::move(sliced));
}

Value Builder::Concat(std::vector<Value> parts, int axis) {
  return Add(Op::kConcat, std::move(parts), {}, {.axis = axis});
}

Value Builder::Pad(Value x, Value scalar, std::vector<Dim> before, Shape shape) {
  return Add(Op::kPad, {x, scalar}, {.shape = std::move(shape)}, {.dims = std::move(before)});
}

Value Builder::Windows(Value x, int axis, const Dim& positions, const Dim& size, int64_t step,
                       int64_t dilation) {
  Require(axis >= 0 && axis < rank(x), "there is no axis ", axis);
  Shape windows = shape(x);
  windows[axis] = positions;
  windows.push_back(size);
  return Add(Op::kWindows, {x}, {.shape = std::move(windows)},
             {.axis = axis, .steps = {step}, .dilations = {dilation}});
}

Value Builder::Gather(Value x, Value indices, int axis) {
  return Add(Op::kGather, {x, indices}, {}, {.axis = axis});
}

Value Builder::Scatter(Value x, Value indices, Value updates, ScalarFn combiner) {
  return Add(Op::kScatter, {x, indices, updates}, {}, {.fn = combiner});
}

Value Builder::Reduce(ScalarFn combiner, Value x, std::vector<int> axes) {
  std::ranges::sort(axes);
  return Add(Op::kReduce, {x}, {}, {.fn = combiner, .axes = std::move(axes)});
}

Value Builder::Scan(ScalarFn combiner, Value x, int axis) {
  return Add(Op::kScan, {x}, {}, {.fn = combiner, .axis = axis});
}

Value Builder::ArgSort(Value x, int axis, bool descending) {
  return Add(Op::kArgSort, {x}, {}, {.axis = axis, .descending = descending});
}

Value Builder::MatMul(Value a, Value b, std::optional<DType> result) {
  Require(rank(a) >= 2 && rank(b) >= 2, "matmul needs ranks of 2 or more");
  if (rank(b) == 2) return Linear(a, Transpose(b, {1, 0}), {}, result);
  const auto batch_of = [&](Value value) {
    Shape batch = shape(value);
    batch.resize(batch.size() - 2);
    return batch;
  };
  const Shape batch = BroadcastShapes(batch_of(a), batch_of(b));
  const auto batched = [&](Value value) {
    const Shape own = shape(value);
    Shape full = batch;
    full.insert(full.end(), own.end() - 2, own.end());
    return BroadcastTo(value, std::move(full));
  };
  return Add(Op::kMatMul, {batched(a), batched(b)}, {result.value_or(dtype(a))});
}

Value Builder::Linear(Value x, Value w, std::optional<Value> bias, std::optional<DType> result) {
  std::vector<Value> operands = {x, w};
  if (bias) operands.push_back(*bias);
  return Add(Op::kLinear, std::move(operands), {result.value_or(dtype(x))});
}

Value Builder::Softmax(Value x, int axis) { return Add(Op::kSoftmax, {x}, {}, {.axis = axis}); }

Value Builder::Norm(Value x, int first_axis, double epsilon, bool centered) {
  return Add(Op::kNorm, {x}, {}, {.axis = first_axis, .scalar = epsilon, .centered = centered});
}

Graph Rewrite(const Graph& graph, ShapeEnv& env, const Rewriter& rewrite) {
  Builder builder(env);
  std::vector<Value> moved_to(graph.size());
  std::vector<Value> operands;
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    operands.clear();
    for (Value operand : node.operands) operands.push_back(moved_to[operand]);
    builder.set_origin(node.origin);
    const std::optional<Value> replacement = rewrite(builder, value, operands);
    moved_to[value] = replacement ? *replacement : builder.AddLike(node, operands);
  }
  std::vector<Value> outputs;
  outputs.reserve(graph.outputs.size());
  for (Value output : graph.outputs) outputs.push_back(moved_to[output]);
  return std::move(builder).Finish(std::move(outputs));
}

std::optional<double> SplatValue(const Graph& graph, Value value) {
  while (graph[value].op == Op::kBroadcast || graph[value].op == Op::kReshape ||
         graph[value].op == Op::kTranspose || graph[value].op == Op::kSlice) {
    value = graph[value].operands[0];
  }
  const Node& node = graph[value];
  if (node.op != Op::kConstant || node.tensor.size() != 1) return {};
  return ToVector<double>(node.tensor)[0];
}

}  // namespace gauntlet
