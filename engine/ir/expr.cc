#include "engine/ir/expr.h"

#include <algorithm>
#include <numeric>

#include "absl/log/check.h"
#include "engine/ir/composites.h"

namespace gauntlet {

namespace {

std::vector<Value> ValuesOf(const std::vector<Expr>& exprs) {
  std::vector<Value> values;
  values.reserve(exprs.size());
  for (const Expr& expr : exprs) values.push_back(expr.value());
  return values;
}

}  // namespace

int CheckedAxis(int64_t axis, int rank) {
  Require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> AxesFrom(int begin, int end) {
  std::vector<int> axes(std::max(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

std::vector<int> InversePermutation(std::span<const int> axes) {
  std::vector<int> inverse(axes.size());
  for (int i = 0; i < std::ssize(axes); ++i) inverse[axes[i]] = i;
  return inverse;
}

std::vector<Expr> Expr::operands() const {
  std::vector<Expr> all;
  for (Value operand : node().operands) all.push_back(With(operand));
  return all;
}

Shape Expr::shape() const { return builder_->env().Simplify(node().type.shape); }
int Expr::Axis(int64_t axis) const { return CheckedAxis(axis, rank()); }
Dim Expr::dim(int64_t axis) const {
  return builder_->env().Simplify(node().type.shape[Axis(axis)]);
}

Dim Expr::Count(int begin, int end) const {
  Dim count = 1;
  for (int axis = begin; axis < end; ++axis) count = count * dim(axis);
  return count;
}

Expr Expr::Like(const Operand& scalar) const {
  if (scalar.builder_ != nullptr) return With(scalar.value_);
  if (!scalar.size_) return With(builder_->Scalar(dtype(), scalar.number_));
  if (scalar.size_->is_constant())
    return With(builder_->Integer(dtype(), scalar.size_->constant()));
  return With(builder_->Sizes({*scalar.size_}, {})).Cast(dtype());
}

Expr Expr::Typed(const Operand& a, const Operand& b) {
  const Operand& typed = a.builder_ != nullptr ? a : b;
  if (typed.builder_ == nullptr) throw GraphError(EngineBug("two operands without a type"));
  return {*typed.builder_, typed.value_};
}

Expr Expr::Binary(ScalarFn fn, const Operand& a, const Operand& b) {
  const Expr typed = Typed(a, b);
  return typed.With(typed.builder_->Map(fn, {typed.Like(a).value_, typed.Like(b).value_}));
}

Expr Expr::Select(const Operand& then, const Operand& otherwise) const {
  const Expr typed = Typed(then, otherwise);
  return With(builder_->Select(value_, typed.Like(then).value_, typed.Like(otherwise).value_));
}

Expr Expr::Apply(ScalarFn fn) const { return With(builder_->Map(fn, {value_})); }
Expr Expr::Cast(DType dtype, bool saturate) const {
  return With(builder_->Cast(value_, dtype, saturate));
}
Expr Expr::Widened() const { return Cast(AtLeastF32(dtype())); }
Expr Expr::Clamp(const Operand& low, const Operand& high) const { return Max(low).Min(high); }

Expr Expr::BroadcastTo(Shape shape) const {
  return With(builder_->BroadcastTo(value_, std::move(shape)));
}
Expr Expr::Reshape(Shape shape) const { return With(builder_->Reshape(value_, std::move(shape))); }

Expr Expr::ReshapeAxes(int begin, int end, const Shape& sizes) const {
  Require(begin >= 0 && begin <= end && end <= rank(), "a tensor of rank ", rank(),
          " has too few axes");
  Shape result = shape();
  result.insert(result.erase(result.begin() + begin, result.begin() + end), sizes.begin(),
                sizes.end());
  return Reshape(std::move(result));
}

Expr Expr::Unsqueeze(int64_t axis) const {
  const int at = CheckedAxis(axis, rank() + 1);
  return ReshapeAxes(at, at, {1});
}
Expr Expr::Squeeze(int64_t axis) const { return ReshapeAxes(Axis(axis), Axis(axis) + 1, {}); }

Expr Expr::Along(int axis, int rank) const {
  Shape result(rank, 1);
  result[CheckedAxis(axis, rank)] = Count(0, this->rank());
  return Reshape(std::move(result));
}

Expr Expr::Transpose(std::vector<int> axes) const {
  return With(builder_->Transpose(value_, std::move(axes)));
}
Expr Expr::SwapAxes(int64_t first, int64_t second) const {
  return With(builder_->SwapAxes(value_, Axis(first), Axis(second)));
}

Expr Expr::MoveAxis(int64_t from, int64_t to) const {
  std::vector<int> axes = AxesFrom(0, rank());
  axes.erase(axes.begin() + Axis(from));
  axes.insert(axes.begin() + Axis(to), Axis(from));
  return Transpose(std::move(axes));
}

Expr Expr::Slice(int64_t axis, const Dim& start, const Dim& count, int64_t step) const {
  return With(builder_->SliceAxis(value_, Axis(axis), start, count, step));
}
Expr Expr::At(int64_t axis, const Dim& position) const {
  return Slice(axis, position, 1).Squeeze(axis);
}
Expr Expr::Reverse(int64_t axis) const { return Slice(axis, dim(axis) - 1, dim(axis), -1); }

Expr Expr::Pad(int64_t axis, const Dim& before, const Dim& after, const Operand& fill) const {
  std::vector<Dim> offsets(rank(), 0);
  Shape padded = shape();
  offsets[Axis(axis)] = before;
  padded[Axis(axis)] = dim(axis) + before + after;
  return With(builder_->Pad(value_, Like(fill).value_, std::move(offsets), std::move(padded)));
}

Expr Expr::Gather(const Expr& indices, int64_t axis) const {
  return With(builder_->Gather(value_, indices.value_, Axis(axis)));
}

Expr Expr::Update(const Expr& updates, const Expr& starts, int64_t axis) const {
  return NodeOn({.op = Op::kUpdate, .attributes = {.axis = Axis(axis)}}, {*this, updates, starts});
}

Expr Expr::Positions(int64_t axis) const {
  Shape lane(rank(), 1);
  lane[Axis(axis)] = dim(axis);
  return With(builder_->Iota(std::move(lane), Axis(axis)));
}

Expr Expr::Reduce(ScalarFn combiner, std::vector<int> axes) const {
  for (int& axis : axes) axis = Axis(axis);
  return With(builder_->Reduce(combiner, value_, std::move(axes)));
}

Expr Expr::Mean(const std::vector<int>& axes) const {
  Dim count = 1;
  for (int axis : axes) count = count * dim(axis);
  return (Widened().Sum(axes) / gauntlet::Max(count, 1)).Cast(dtype());
}

Expr Expr::Bitcast(DType dtype) const { return With(builder_->Bitcast(value_, dtype)); }

Expr Expr::Windows(int64_t axis, const Dim& positions, const Dim& size, int64_t step,
                   int64_t dilation) const {
  return With(builder_->Windows(value_, Axis(axis), positions, size, step, dilation));
}

Expr Expr::Scatter(const Expr& indices, const Expr& updates, ScalarFn combiner) const {
  return With(builder_->Scatter(value_, indices.value_, updates.value_, combiner));
}

Expr Expr::Scan(ScalarFn combiner, int64_t axis) const {
  return With(builder_->Scan(combiner, value_, Axis(axis)));
}

Expr Expr::ArgSort(int64_t axis, bool descending) const {
  return With(builder_->ArgSort(value_, Axis(axis), descending));
}

Expr Expr::ArgTop(int64_t axis, const Dim& count, bool descending) const {
  return NodeOn({.op = Op::kArgSort,
                 .attributes = {.axis = Axis(axis), .dims = {count}, .descending = descending}},
                {*this});
}

Expr Expr::Softmax(int64_t axis) const { return With(builder_->Softmax(value_, Axis(axis))); }

Expr Expr::Norm(int64_t first_axis, double epsilon, bool centered) const {
  return With(builder_->Norm(value_, Axis(first_axis), epsilon, centered));
}

Expr NodeOn(Node node, const std::vector<Expr>& operands) {
  DCHECK(!operands.empty());
  node.operands = ValuesOf(operands);
  return operands[0].With(operands[0].builder().Add(std::move(node)));
}

Expr Map(ScalarFn fn, const std::vector<Expr>& operands) {
  DCHECK(!operands.empty());
  return operands[0].With(operands[0].builder().Map(fn, ValuesOf(operands)));
}

Expr Concat(const std::vector<Expr>& parts, int64_t axis) {
  Require(!parts.empty(), "there is nothing to join");
  return parts[0].With(parts[0].builder().Concat(ValuesOf(parts), parts[0].Axis(axis)));
}

Expr Stack(std::vector<Expr> parts, int64_t axis) {
  for (Expr& part : parts) part = part.Unsqueeze(axis);
  return Concat(parts, axis);
}

Expr Iota(Builder& builder, const Dim& count) { return {builder, builder.Iota({count}, 0)}; }

}  // namespace gauntlet
