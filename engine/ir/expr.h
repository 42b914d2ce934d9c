// A value together with its builder, so that code reads as formulas. The lowerings of a front end
// and engine/passes add nodes through this. The compiler, which fits nodes to steps, uses Builder.

#ifndef ENGINE_IR_EXPR_H_
#define ENGINE_IR_EXPR_H_

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/ir/builder.h"

namespace gauntlet {

// Elementwise operations broadcast as NumPy does. A negative axis counts from the end. Everything
// here may throw GraphError.
class Expr {
 public:
  // An Expr, or a number or size that takes the element type of the Expr beside it.
  class Operand {
   public:
    // NOLINTBEGIN(google-explicit-constructor)
    Operand(const Expr& expr) : builder_(expr.builder_), value_(expr.value_) {}
    Operand(double number) : number_(number) {}
    Operand(Dim size) : size_(std::move(size)) {}
    // NOLINTEND(google-explicit-constructor)

   private:
    friend class Expr;
    Builder* builder_ = nullptr;
    Value value_ = 0;
    double number_ = 0;
    std::optional<Dim> size_;
  };

  Expr(Builder& builder, Value value) : builder_(&builder), value_(value) {}

  Builder& builder() const { return *builder_; }
  ShapeEnv& env() const { return builder_->env(); }
  Value value() const { return value_; }
  // Valid until the next node is added.
  const Node& node() const { return (*builder_)[value_]; }
  Expr operand(int index) const { return With(node().operands[index]); }
  std::vector<Expr> operands() const;
  Expr With(Value value) const { return {*builder_, value}; }

  DType dtype() const { return node().type.dtype; }
  int rank() const { return node().type.rank(); }
  Shape shape() const;
  Dim dim(int64_t axis) const;
  // The product of the sizes of the axes from `begin` up to `end`.
  Dim Count(int begin, int end) const;
  int Axis(int64_t axis) const;

  // A constant in the same graph.
  Expr Constant(Tensor tensor) const { return With(builder_->Constant(std::move(tensor))); }
  // A scalar of this element type.
  Expr Like(const Operand& scalar) const;

  Expr Apply(ScalarFn fn) const;
  Expr Apply(ScalarFn fn, const Operand& other) const { return Binary(fn, *this, other); }
  Expr Cast(DType dtype, bool saturate = true) const;
  Expr Bitcast(DType dtype) const;
  // In f32, if this is a narrower float.
  Expr Widened() const;
  Expr Clamp(const Operand& low, const Operand& high) const;
  // Of a bool. One of the two must be an Expr.
  Expr Select(const Operand& then, const Operand& otherwise) const;

  Expr BroadcastTo(Shape shape) const;
  Expr Reshape(Shape shape) const;
  Expr Unsqueeze(int64_t axis) const;
  Expr Squeeze(int64_t axis) const;
  // This vector as that axis of a tensor whose other sizes are 1.
  Expr Along(int axis, int rank) const;
  // Replaces the axes from `begin` up to `end`.
  Expr ReshapeAxes(int begin, int end, const Shape& sizes) const;
  Expr Transpose(std::vector<int> axes) const;
  Expr SwapAxes(int64_t first, int64_t second) const;
  Expr MoveAxis(int64_t from, int64_t to) const;
  Expr Slice(int64_t axis, const Dim& start, const Dim& count, int64_t step = 1) const;
  // One position, without the axis.
  Expr At(int64_t axis, const Dim& position) const;
  Expr Reverse(int64_t axis) const;
  Expr Pad(int64_t axis, const Dim& before, const Dim& after, const Operand& fill) const;
  Expr Windows(int64_t axis, const Dim& positions, const Dim& size, int64_t step = 1,
               int64_t dilation = 1) const;
  Expr Gather(const Expr& indices, int64_t axis) const;
  // Combines the rows of `updates` into the rows of this matrix at `indices`.
  Expr Scatter(const Expr& indices, const Expr& updates, ScalarFn combiner) const;
  // See Op::kUpdate.
  Expr Update(const Expr& updates, const Expr& starts, int64_t axis) const;
  // Each element's position along the axis, with size 1 on the other axes.
  Expr Positions(int64_t axis) const;

  Expr Reduce(ScalarFn combiner, std::vector<int> axes) const;
  Expr Sum(std::vector<int> axes) const { return Reduce(ScalarFn::kAdd, std::move(axes)); }
  // Zero over no elements.
  Expr Mean(const std::vector<int>& axes) const;
  Expr Scan(ScalarFn combiner, int64_t axis) const;
  Expr ArgSort(int64_t axis, bool descending) const;
  // The first `count` positions of that order.
  Expr ArgTop(int64_t axis, const Dim& count, bool descending) const;
  Expr Softmax(int64_t axis) const;
  // Over the axis and all later ones.
  Expr Norm(int64_t first_axis, double epsilon, bool centered) const;

  // clang-format off
  friend Expr operator+(const Operand& a, const Operand& b) { return Binary(ScalarFn::kAdd, a, b); }
  friend Expr operator-(const Operand& a, const Operand& b) { return Binary(ScalarFn::kSub, a, b); }
  friend Expr operator*(const Operand& a, const Operand& b) { return Binary(ScalarFn::kMul, a, b); }
  friend Expr operator/(const Operand& a, const Operand& b) { return Binary(ScalarFn::kDiv, a, b); }
  friend Expr operator&(const Operand& a, const Operand& b) { return Binary(ScalarFn::kAnd, a, b); }
  friend Expr operator|(const Operand& a, const Operand& b) { return Binary(ScalarFn::kOr, a, b); }
  friend Expr operator<(const Operand& a, const Operand& b) { return Binary(ScalarFn::kLess, a, b); }
  friend Expr operator<=(const Operand& a, const Operand& b) { return Binary(ScalarFn::kLessEqual, a, b); }
  friend Expr operator>(const Operand& a, const Operand& b) { return Binary(ScalarFn::kLess, b, a); }
  friend Expr operator>=(const Operand& a, const Operand& b) { return Binary(ScalarFn::kLessEqual, b, a); }
  // clang-format on
  Expr operator-() const { return Apply(ScalarFn::kNeg); }
  Expr operator!() const { return Apply(ScalarFn::kXor, 1); }
  Expr Equals(const Operand& other) const { return Apply(ScalarFn::kEqual, other); }
  Expr Min(const Operand& other) const { return Apply(ScalarFn::kMin, other); }
  Expr Max(const Operand& other) const { return Apply(ScalarFn::kMax, other); }

 private:
  static Expr Binary(ScalarFn fn, const Operand& a, const Operand& b);
  static Expr Typed(const Operand& a, const Operand& b);

  Builder* builder_;
  Value value_;
};

// The op, type and attributes of `node` on these operands, of which there must be one at least.
Expr NodeOn(Node node, const std::vector<Expr>& operands);
// Any scalar function, on as many operands as it takes.
Expr Map(ScalarFn fn, const std::vector<Expr>& operands);
// `parts` must not be empty.
Expr Concat(const std::vector<Expr>& parts, int64_t axis);
// Along a new axis.
Expr Stack(std::vector<Expr> parts, int64_t axis);
// 0, 1, .. as i64.
Expr Iota(Builder& builder, const Dim& count);

// An axis of a tensor of that rank, counted from the front.
int CheckedAxis(int64_t axis, int rank);
// begin, begin + 1, .., end - 1
std::vector<int> AxesFrom(int begin, int end);
std::vector<int> InversePermutation(std::span<const int> axes);

}  // namespace gauntlet

#endif  // ENGINE_IR_EXPR_H_
