#include "engine/state/pad_past.h"

#include <algorithm>
#include <limits>
#include <set>

#include "engine/ir/attention.h"
#include "engine/state/decoder.h"

namespace gauntlet::state {
namespace {

bool Varies(const Dim& dim) { return dim.Uses(kPastSymbol); }
bool Varies(std::span<const Dim> dims) {
  return std::ranges::any_of(dims, [](const Dim& dim) { return Varies(dim); });
}

// For each axis that varies, how many elements the axes before it have. A reshape that keeps these
// keeps the true elements first.
Shape CountsBeforeVaryingAxes(const Shape& shape) {
  Shape counts;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (Varies(shape[axis])) counts.push_back(Product(std::span(shape).first(axis)));
  }
  return counts;
}

class Padder {
 public:
  Padder(const Graph& graph, Dim longest, ShapeEnv& env)
      : graph_(graph), longest_(std::move(longest)), env_(env), builder_(env) {}

  Graph Run() && {
    for (const Node& node : graph_.nodes) {
      node_ = &node;
      builder_.set_origin(node.origin);
      in_.clear();
      for (Value operand : node.operands) in_.push_back(padded_[operand]);
      const auto varies = [&](Value operand) { return Varies(graph_[operand].type.shape); };
      const bool is_plain = !Varies(node.type.shape) && !Varies(node.attributes.dims) &&
                            std::ranges::none_of(node.operands, varies);
      padded_.push_back(is_plain ? AtLongest() : Pad());
    }
    std::vector<Value> outputs;
    for (Value output : graph_.outputs) outputs.push_back(padded_[output].value());
    return std::move(builder_).Finish(std::move(outputs));
  }

 private:
  const Shape& ShapeOf(int operand) const { return graph_[node_->operands[operand]].type.shape; }

  [[noreturn]] void Refuse() const {
    throw GraphError(Refusal(node_->origin, ": a state cannot pad its ", OpName(node_->op),
                             " to a capacity, and its sizes depend on the length of the past"));
  }

  Dim Largest(const Dim& dim) const {
    return env_.Simplify(dim.Substitute([&](const std::string& symbol) {
      return symbol == kPastSymbol ? std::optional(longest_) : std::nullopt;
    }));
  }

  void CheckNeverLarger(const Dim& size) {
    if (!Varies(size) || !checked_.insert(size.hash()).second ||
        env_.IsProven(LessEqual(size, Largest(size))))
      return;
    const int64_t largest = env_.Hint(Largest(size));
    Bindings bindings = env_.hints();
    for (int64_t past = env_.Hint(longest_); past >= 0; --past) {
      bindings[kPastSymbol] = past;
      if (Evaluate(size, bindings) > largest) Refuse();
    }
  }

  // The true value of a size, as a scalar.
  Expr Now(const Dim& dim) {
    const Expr past = padded_[graph_.inputs[1]].Reshape({});
    if (!Varies(dim)) return past.Like(dim);
    std::vector<Term> fixed;
    std::optional<Expr> sum;
    for (const Term& term : dim.terms()) {
      if (!Varies(Dim::FromTerms({term}, 0))) {
        fixed.push_back(term);
        continue;
      }
      Expr product = Now(*term.factors[0], past);
      for (const auto& atom : std::span(term.factors).subspan(1))
        product = product * Now(*atom, past);
      if (term.coefficient != 1) product = product * Dim(term.coefficient);
      sum = sum ? *sum + product : product;
    }
    const Dim rest = Dim::FromTerms(std::move(fixed), dim.constant());
    return rest == 0 ? *sum : *sum + rest;
  }

  Expr Now(const Atom& atom, const Expr& past) {
    if (atom.kind == Atom::Kind::kSymbol)
      return atom.name == kPastSymbol ? past : past.Like(Dim::FromAtom(atom));
    const Expr left = Now(atom.left);
    const Expr right = Now(atom.right);
    if (atom.kind == Atom::Kind::kFloorDiv)
      return (left - left.Apply(ScalarFn::kMod, right)) / right;
    return atom.kind == Atom::Kind::kMin ? left.Min(right) : left.Max(right);
  }

  // The node as it is at the longest past.
  Expr AtLongest() {
    Node node = *node_;
    for (Dim& size : node.type.shape) size = Largest(size);
    for (Dim& dim : node.attributes.dims) dim = Largest(dim);
    return in_.empty() ? Expr(builder_, builder_.AddLike(node, {})) : NodeOn(node, in_);
  }

  // Puts `fill` in the padding of these axes of an operand.
  void Fill(int operand, const std::vector<int>& axes, const Expr::Operand& fill) {
    Expr& x = in_[operand];
    for (int axis : axes) {
      const Dim& size = ShapeOf(operand)[axis];
      if (Varies(size)) x = (x.Positions(axis) < Now(size)).Select(x, fill);
    }
  }

  // x[first + step * i] for i below `count`. What is out of range is padding.
  Expr Strided(Expr x, int axis, const Dim& first, int64_t step, const Dim& count) {
    if (!env_.IsProven(Less(0, x.dim(axis)))) x = x.Pad(axis, 0, 1, 0);
    const Expr at = Iota(builder_, Largest(count)) * Dim(step) + Now(first);
    return x.Gather(at.Clamp(0, x.dim(axis) - 1), axis);
  }

  Expr Sizes() {
    std::vector<Expr> elements;
    for (const Dim& dim : node_->attributes.dims) elements.push_back(Now(dim));
    return Stack(elements, 0).Reshape(node_->type.shape);
  }

  Expr Reshape() {
    const Shape& from = ShapeOf(0);
    const Shape& to = node_->type.shape;
    if (CountsBeforeVaryingAxes(from) == CountsBeforeVaryingAxes(to)) return AtLongest();
    // Each element's number among the true ones gives its place in the padded operand.
    const Expr result = AtLongest();
    Expr number = Now(0);
    for (int axis = 0; axis < result.rank(); ++axis)
      number = number * Now(to[axis]) + result.Positions(axis);
    const Dim count = in_[0].Count(0, in_[0].rank());
    Expr place = Now(0);
    for (int axis = in_[0].rank() - 1; axis >= 0; --axis) {
      const Expr size = Now(from[axis]).Max(1);
      place = place + number.Apply(ScalarFn::kRem, size) * in_[0].Count(axis + 1, in_[0].rank());
      number = number / size;
    }
    return in_[0].Reshape({count}).Gather(place, 0);
  }

  Expr Slice() {
    Expr x = in_[0];
    const Attributes& slice = node_->attributes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const Dim& count = node_->type.shape[axis];
      x = Varies(slice.dims[axis])
              ? Strided(x, axis, slice.dims[axis], slice.steps[axis], count)
              : x.Slice(axis, slice.dims[axis], Largest(count), slice.steps[axis]);
    }
    return x;
  }

  Expr Concatenation() {
    const int axis = node_->attributes.axis;
    Shape sizes;
    for (int part = 0; part < std::ssize(in_); ++part) sizes.push_back(ShapeOf(part)[axis]);
    if (!Varies(std::span(sizes).first(sizes.size() - 1))) return AtLongest();
    std::optional<Expr> result;
    Dim start = 0;
    for (size_t part = 0; part < in_.size(); start = start + sizes[part++]) {
      const Expr placed = Strided(in_[part], axis, -start, 1, node_->type.shape[axis]);
      result = result ? (placed.Positions(axis) < Now(start)).Select(*result, placed) : placed;
    }
    return *result;
  }

  Expr Padding() {
    Expr x = in_[0];
    for (int axis = 0; axis < x.rank(); ++axis) {
      const Dim& before = node_->attributes.dims[axis];
      const Dim& size = node_->type.shape[axis];
      if (size == ShapeOf(0)[axis]) continue;
      x = Strided(x, axis, -before, 1, size);
      const Expr at = x.Positions(axis) - Now(before);
      x = ((at >= 0) & (at < Now(ShapeOf(0)[axis]))).Select(x, in_[1]);
    }
    return x;
  }

  // A negative index counts from the true end.
  void CountFromStart(const Dim& size) {
    const Expr at = in_[1].Cast(DType::kI64);
    in_[1] = (at < 0).Select(at + Now(size), at);
  }

  Expr Gather() {
    if (const Dim& size = ShapeOf(0)[node_->attributes.axis]; Varies(size)) CountFromStart(size);
    Fill(1, AxesFrom(0, in_[1].rank()), 0);
    return AtLongest();
  }

  // The padding of the updates goes to one more row, which is dropped.
  Expr Scatter() {
    const Dim rows = in_[0].dim(0);
    CountFromStart(ShapeOf(0)[0]);
    Fill(1, {0}, rows);
    return in_[0].Pad(0, 0, 1, 0).Scatter(in_[1], in_[2], node_->attributes.fn).Slice(0, 0, rows);
  }

  Expr Attend() {
    std::vector<Value> operands;
    for (const Expr& operand : in_) operands.push_back(operand.value());
    Attention a = Attention::Of(builder_, *node_, operands);
    if (Varies(ShapeOf(0)[1]) || Varies(ShapeOf(0)[3]) || Varies(ShapeOf(1)[1])) Refuse();
    if (const Dim& keys = ShapeOf(1)[2]; Varies(keys)) {
      const Expr length = Now(keys).BroadcastTo({a.q.dim(0)});
      a.spans = a.spans
                    ? SpansOf(a.spans->At(1, 0).Cast(DType::kI64).Min(length), a.spans->At(1, 1))
                    : SpansOf(length, length.Like(0).BroadcastTo(length.shape()));
    }
    return a.Add();
  }

  Expr Pad() {
    const Attributes& attributes = node_->attributes;
    for (const Dim& size : node_->type.shape) CheckNeverLarger(size);
    switch (node_->op) {
      case Op::kSizes:
        return Sizes();
      case Op::kReshape:
        return Reshape();
      case Op::kSlice:
        return Slice();
      case Op::kConcat:
        return Concatenation();
      case Op::kPad:
        return Padding();
      case Op::kGather:
        return Gather();
      case Op::kScatter:
        return Scatter();
      case Op::kAttention:
        return Attend();
      case Op::kReduce:
        Fill(0, attributes.axes, in_[0].Constant(CombinerIdentity(attributes.fn, in_[0].dtype())));
        break;
      case Op::kSoftmax:
        Fill(0, {attributes.axis}, -std::numeric_limits<double>::infinity());
        break;
      case Op::kMatMul:
      case Op::kLinear:
        Fill(0, {in_[0].rank() - 1}, 0);
        Fill(1, {in_[1].rank() - (node_->op == Op::kMatMul ? 2 : 1)}, 0);
        break;
      case Op::kNorm:
        if (Varies(std::span(ShapeOf(0)).subspan(attributes.axis))) Refuse();
        break;
      case Op::kArgSort:
        if (Varies(ShapeOf(0)[attributes.axis])) Refuse();
        break;
      case Op::kUpdate:
        if (Varies(ShapeOf(1)[attributes.axis]) || Varies(ShapeOf(2))) Refuse();
        break;
      case Op::kIota:
      case Op::kMap:
      case Op::kCast:
      case Op::kBitcast:
      case Op::kBroadcast:
      case Op::kTranspose:
      case Op::kWindows:
      case Op::kScan:
      case Op::kHold:
      case Op::kSparseLinear:
      case Op::kUnrolledLinear:
      case Op::kPackedLinear:
        break;
      default:
        Refuse();
    }
    return AtLongest();
  }

  const Graph& graph_;
  const Dim longest_;
  ShapeEnv& env_;
  Builder builder_;
  std::vector<Expr> padded_;  // by value
  std::set<uint64_t> checked_;
  // The node at hand, and its padded operands.
  const Node* node_ = nullptr;
  std::vector<Expr> in_;
};

}  // namespace

Graph PadPast(const Graph& graph, const Dim& longest, ShapeEnv& env) {
  return Padder(graph, longest, env).Run();
}

}  // namespace gauntlet::state
