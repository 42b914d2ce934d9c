// Ops in terms of simpler ones. For composites this is the definition; for contractions it is what
// a back end falls back on.

#ifndef ENGINE_IR_COMPOSITES_H_
#define ENGINE_IR_COMPOSITES_H_

#include <span>

#include "engine/ir/builder.h"
#include "engine/ir/expr.h"

namespace gauntlet {

// Each adds the equivalent of `node` on `operands`, which are values of `builder`.

Value DecomposeSoftmax(Builder& builder, const Node& node, std::span<const Value> operands);
Value DecomposeNorm(Builder& builder, const Node& node, std::span<const Value> operands);
// The same over any ascending axes.
Expr DecomposeNormOver(const Node& node, const Expr& operand, const std::vector<int>& axes);
// Two kMatMul around a softmax.
Value DecomposeAttention(Builder& builder, const Node& node, std::span<const Value> operands);
// A kScatter of rows.
Value DecomposeUpdate(Builder& builder, const Node& node, std::span<const Value> operands);
// A kMatMul over kWindows.
Value DecomposeConv(Builder& builder, const Node& node, std::span<const Value> operands);
// A kMatMul or kLinear as the sum of a broadcast product, for types that no GEMM takes.
Value DecomposeContraction(Builder& builder, const Node& node, std::span<const Value> operands);

// f32 for narrower floats, else the type itself.
DType AtLeastF32(DType dtype);

}  // namespace gauntlet

#endif  // ENGINE_IR_COMPOSITES_H_
