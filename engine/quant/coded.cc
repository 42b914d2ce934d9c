#include "engine/quant/coded.h"

#include "engine/ir/all_zero.h"

namespace gauntlet {
namespace {

bool Is(const Expr& x, ScalarFn fn) {
  return x.node().op == Op::kMap && x.node().attributes.fn == fn;
}

bool IsCastOfBytes(const Expr& x) {
  return x.node().op == Op::kCast &&
         (x.operand(0).dtype() == DType::kI8 || x.operand(0).dtype() == DType::kU8);
}

Expr BelowSpreading(Expr x) {
  while (x.node().op == Op::kBroadcast || x.node().op == Op::kReshape) x = x.operand(0);
  return x;
}

// A scalar, or with `per_filter` a vector along the first axis.
std::optional<Expr> Parameter(const Expr& spread, bool per_filter) {
  const Expr values = BelowSpreading(spread);
  const Dim count = Product(values.shape());
  if (count == 1) return values.Reshape({});
  const Expr compact = spread.node().op == Op::kBroadcast ? spread.operand(0) : spread;
  if (!per_filter || compact.dim(0) != count || Product(compact.shape()) != count) return {};
  return values.Reshape({count});
}

}  // namespace

std::optional<Coded> AsCoded(Expr x, bool per_filter) {
  std::optional<Expr> scale;
  std::optional<Expr> zero;
  if (Is(x, ScalarFn::kMul)) {
    scale = Parameter(x.operand(1), per_filter);
    if (!scale) return {};
    x = x.operand(0);
  }
  if (Is(x, ScalarFn::kSub)) {
    zero = Parameter(x.operand(1), per_filter);
    if (!zero || !IsCastOfBytes(BelowSpreading(*zero))) return {};
    zero = BelowSpreading(*zero).operand(0).Reshape(zero->shape());
    x = x.operand(0);
  }
  if (!IsCastOfBytes(x) || (zero && zero->dtype() != x.operand(0).dtype())) return {};
  if (zero && IsAllZero(*zero)) zero.reset();
  return Coded{x.operand(0), zero, scale};
}

}  // namespace gauntlet
