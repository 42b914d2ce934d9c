#include "engine/state/map_sequences.h"

#include <algorithm>

#include "engine/ir/expr.h"

namespace gauntlet::state {
namespace {

class Mapper {
 public:
  Mapper(const Graph& graph, Dim sequences, ShapeEnv& env)
      : graph_(graph), sequences_(std::move(sequences)), builder_(env) {}

  Graph Run() && {
    for (const Node& node : graph_.nodes) {
      node_ = &node;
      builder_.set_origin(node.origin);
      const bool differs = node.op == Op::kInput ||
                           std::ranges::any_of(node.operands, [&](Value v) { return differs_[v]; });
      differs_.push_back(differs);
      values_.push_back(differs ? Map() : Copy());
    }
    std::vector<Value> outputs;
    for (Value output : graph_.outputs) outputs.push_back(OfEach(output).value());
    return std::move(builder_).Finish(std::move(outputs));
  }

 private:
  Shape ForAll(Shape shape) const {
    shape.insert(shape.begin(), sequences_);
    return shape;
  }
  // With the sequences' axis, even if the value is the same for all.
  Expr OfEach(Value value) const {
    const Expr& x = values_[value];
    return differs_[value] ? x : x.BroadcastTo(ForAll(x.shape()));
  }
  Expr In(int operand) const { return OfEach(node_->operands[operand]); }
  Expr AsItIs(int operand) const { return values_[node_->operands[operand]]; }
  bool Differs(int operand) const { return differs_[node_->operands[operand]]; }
  int operand_count() const { return static_cast<int>(node_->operands.size()); }
  static Expr Merged(const Expr& x) { return x.ReshapeAxes(0, 2, {x.Count(0, 2)}); }

  Expr Copy() {
    std::vector<Value> operands;
    for (Value operand : node_->operands) operands.push_back(values_[operand].value());
    return {builder_, builder_.AddLike(*node_, operands)};
  }

  // For an op that takes any rank.
  Expr OnOneMoreAxis() {
    Node node = *node_;
    Attributes& attributes = node.attributes;
    node.type.shape = ForAll(node.type.shape);
    for (int& axis : attributes.axes) ++axis;
    std::vector<Expr> operands;
    for (int i = 0; i < operand_count(); ++i) operands.push_back(In(i));
    switch (node.op) {
      case Op::kTranspose:
        attributes.axes.insert(attributes.axes.begin(), 0);
        break;
      case Op::kSlice:
        attributes.steps.insert(attributes.steps.begin(), 1);
        attributes.dims.insert(attributes.dims.begin(), 0);
        break;
      case Op::kPad:
        attributes.dims.insert(attributes.dims.begin(), 0);
        operands[1] = AsItIs(1);
        break;
      case Op::kConcat:
      case Op::kWindows:
      case Op::kScan:
      case Op::kArgSort:
      case Op::kSoftmax:
      case Op::kNorm:
        ++attributes.axis;
        break;
      default:
        break;
    }
    return NodeOn(node, operands);
  }

  // For an op whose first axis is a batch already. Only its first `batched` operands have it.
  Expr OnLargerBatch(int batched, bool merges = true) {
    std::vector<Expr> operands;
    for (int i = 0; i < operand_count(); ++i) {
      if (i >= batched && Differs(i)) {
        throw GraphError(Refusal(node_->origin, ": the weights of its ", OpName(node_->op),
                                 " depend on the tokens, and a state cannot batch that"));
      }
      operands.push_back(i >= batched ? AsItIs(i) : merges ? Merged(In(i)) : In(i));
    }
    Node node = *node_;
    node.type.shape[0] = node.type.shape[0] * sequences_;
    return NodeOn(node, operands).Reshape(ForAll(node_->type.shape));
  }

  // Positions within `size` rows of each sequence, as positions among the rows of all. One that is
  // out of range stays so.
  Expr AmongAllRows(const Expr& indices, const Dim& size) const {
    const Expr given = indices.Cast(DType::kI64);
    const Expr at = (given < 0).Select(given + size, given);
    return ((at >= 0) & (at < size)).Select(at.Positions(0) * size + at, sequences_ * size);
  }

  Expr Gather() {
    const int axis = node_->attributes.axis;
    if (!Differs(1)) return In(0).Gather(AsItIs(1), axis + 1);
    if (!Differs(0)) return AsItIs(0).Gather(In(1), axis).MoveAxis(axis, 0);
    const Expr rows = In(0).MoveAxis(axis + 1, 1);
    const Expr taken = Merged(rows).Gather(AmongAllRows(In(1), rows.dim(1)), 0);
    // From [sequences, indices.., before.., after..] to [sequences, before.., indices.., after..].
    std::vector<int> order = AxesFrom(0, taken.rank());
    const auto before = order.begin() + In(1).rank();
    std::rotate(order.begin() + 1, before, before + axis);
    return taken.Transpose(order);
  }

  Expr Scatter() {
    return Merged(In(0))
        .Scatter(Merged(AmongAllRows(In(1), In(0).dim(1))), Merged(In(2)), node_->attributes.fn)
        .Reshape(In(0).shape());
  }

  Expr PadWithOwnFill() {
    Node node = *node_;
    node.attributes.dims.insert(node.attributes.dims.begin(), 0);
    node.type.shape = ForAll(node.type.shape);
    const Expr yes(builder_, builder_.Scalar(DType::kBool, 1));
    return NodeOn(node, {yes.BroadcastTo(In(0).shape()), yes.Like(0)})
        .Select(NodeOn(node, {In(0), In(0).Like(0)}), In(1).Along(0, node.type.rank()));
  }

  Expr LinearWithOwnWeights() {
    const Expr x = In(0);
    const Expr rows = x.Reshape({sequences_, x.Count(1, x.rank() - 1), x.dim(-1)});
    Expr sum =
        x.With(builder_.MatMul(rows.value(), In(1).SwapAxes(1, 2).value(), node_->type.dtype));
    if (operand_count() == 3) sum = sum + In(2).Unsqueeze(1);
    return sum.Apply(node_->attributes.fn).Reshape(ForAll(node_->type.shape));
  }

  Expr Map() {
    switch (node_->op) {
      case Op::kInput:
        return {builder_, builder_.Input({node_->type.dtype, ForAll(node_->type.shape)})};
      case Op::kGather:
        return Gather();
      case Op::kScatter:
        return Scatter();
      case Op::kPad:
        return Differs(1) ? PadWithOwnFill() : OnOneMoreAxis();
      case Op::kLinear:
        if (Differs(1) || (operand_count() == 3 && Differs(2))) return LinearWithOwnWeights();
        [[fallthrough]];
      case Op::kSparseLinear:
      case Op::kUnrolledLinear:
        return OnLargerBatch(1, /*merges=*/false);
      case Op::kConv:
      case Op::kPackedLinear:
      case Op::kScaledLinear:
      case Op::kCompressedLinear:
        return OnLargerBatch(1);
      case Op::kUpdate:
      case Op::kAttention:
        return OnLargerBatch(operand_count());
      case Op::kMatMul:
        return node_->type.rank() > 2 ? OnLargerBatch(2) : OnOneMoreAxis();
      default:
        return OnOneMoreAxis();
    }
  }

  const Graph& graph_;
  const Dim sequences_;
  Builder builder_;
  std::vector<Expr> values_;
  std::vector<bool> differs_;  // by value: whether it has the sequences' axis
  const Node* node_ = nullptr;
};

}  // namespace

Graph MapOverSequences(const Graph& graph, const Dim& sequences, ShapeEnv& env) {
  return Mapper(graph, sequences, env).Run();
}

}  // namespace gauntlet::state
