#include "engine/quant/dequantized_operands.h"

#include <ranges>

#include "engine/indexing/indexing.h"
#include "engine/ir/all_zero.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

using Fn = ScalarFn;

// An i32 holds this many products of two i8.
constexpr int64_t kDeepestExactSum = 1 << 16;

// (codes - zero) * scale, where the last two have one column.
struct Dequantized {
  Value codes;
  Value scale;
  std::optional<Value> zero;
};

bool IsMap(const Node& node, Fn fn) { return node.op == Op::kMap && node.attributes.fn == fn; }

std::optional<Value> OnePerRow(Builder& b, Value parameter) {
  Value source = parameter;
  while (IsMovement(b[source].op)) source = b[source].operands[0];
  const std::optional<Strided> view = StridedWithin(b.graph(), parameter, source);
  if (!view || view->strides.back() != 0) return {};
  return b.SliceAxis(parameter, b.rank(parameter) - 1, 0, 1);
}

std::optional<Dequantized> AsDequantized(Builder& b, Value value) {
  std::vector<Node> movements;
  for (; IsMovement(b[value].op) || b[value].op == Op::kCast; value = b[value].operands[0]) {
    if (b[value].op != Op::kCast) movements.push_back(b[value]);
    if (!IsFloat(b.dtype(value)) || ElementBits(b.dtype(value)) < 16) return {};
  }
  if (!IsMap(b[value], Fn::kMul) || b.dtype(value) != DType::kF32) return {};
  Dequantized parts{b[value].operands[0], b[value].operands[1], {}};
  if (IsMap(b[parts.codes], Fn::kSub)) {
    parts.zero = b[parts.codes].operands[1];
    parts.codes = b[parts.codes].operands[0];
  }
  if (b[parts.codes].op != Op::kCast) return {};
  parts.codes = b[parts.codes].operands[0];
  const DType dtype = b.dtype(parts.codes);
  if (dtype != DType::kI8 && dtype != DType::kU8 && dtype != DType::kF8E4M3) return {};

  const auto moved = [&](Value part) {
    for (const Node& movement : movements | std::views::reverse)
      part = b.AddLike(movement, {&part, 1});
    return part;
  };
  const std::optional<Value> scale = OnePerRow(b, moved(parts.scale));
  std::optional<Value> zero = parts.zero ? OnePerRow(b, moved(*parts.zero)) : std::nullopt;
  if (!scale || zero.has_value() != parts.zero.has_value()) return {};
  if (zero && IsAllZero({b, *zero})) zero.reset();
  if (dtype != DType::kU8) return Dequantized{moved(parts.codes), *scale, zero};
  // There is no GEMM of unsigned bytes, so the codes and the zero point both move down by 128.
  const Value shifted = b.Bitcast(b.MapScalar(Fn::kXor, parts.codes, 128), DType::kI8);
  return Dequantized{moved(shifted), *scale,
                     zero ? b.MapScalar(Fn::kSub, *zero, 128)
                          : b.BroadcastTo(b.Scalar(DType::kF32, -128), b.shape(*scale))};
}

Value Product(Builder& b, const Dequantized& x, const Dequantized& w) {
  const DType sum_type = IsFloat(b.dtype(x.codes)) ? DType::kF32 : DType::kI32;
  const auto in_sum_type = [&](Value value) { return b.Cast(value, sum_type); };
  const auto as_columns = [&](Value per_row) { return b.Transpose(per_row, {1, 0}); };
  const auto row_sums = [&](Value values) {
    return b.Reduce(Fn::kAdd, values, {b.rank(values) - 1});
  };
  // (x - a)(w - c) = x w - c x - a (w - c), summed in the codes' own arithmetic so nothing cancels.
  Value sum = b.Linear(x.codes, w.codes, {}, sum_type);
  Value centered = in_sum_type(w.codes);
  if (w.zero) {
    sum = b.Map(
        Fn::kSub,
        {sum, b.Map(Fn::kMul, {row_sums(in_sum_type(x.codes)), as_columns(in_sum_type(*w.zero))})});
    centered = b.Map(Fn::kSub, {centered, in_sum_type(*w.zero)});
  }
  if (x.zero)
    sum = b.Map(Fn::kSub,
                {sum, b.Map(Fn::kMul, {in_sum_type(*x.zero), as_columns(row_sums(centered))})});
  return b.Map(Fn::kMul,
               {b.Map(Fn::kMul, {b.Cast(sum, DType::kF32), x.scale}), as_columns(w.scale)});
}

// A float that is subtracted from codes need not be a whole number.
bool HasWholeZero(const Builder& b, const Dequantized& operand) {
  if (!operand.zero || IsFloat(b.dtype(operand.codes))) return true;
  Value source = *operand.zero;
  while (IsMovement(b[source].op) ||
         (IsMap(b[source], Fn::kSub) && SplatValue(b.graph(), b[source].operands[1]) == 128))
    source = b[source].operands[0];
  return (b[source].op == Op::kCast && ElementBits(b.dtype(b[source].operands[0])) == 8 &&
          IsInteger(b.dtype(b[source].operands[0]))) ||
         SplatValue(b.graph(), source) == -128 || SplatValue(b.graph(), source) == 0;
}

}  // namespace

Graph MultiplyCodes(const Graph& graph, ShapeEnv& env) {
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const Node& node = graph[old];
        if (node.op != Op::kLinear || !IsFloat(node.type.dtype) || node.type.dtype == DType::kF64)
          return {};
        const Dim depth = b.shape(operands[1]).back();
        if (!depth.is_constant() || depth == 0 || depth.constant() >= kDeepestExactSum / 2)
          return {};
        const std::optional<Dequantized> w = AsDequantized(b, operands[1]);
        const std::optional<Dequantized> x = w ? AsDequantized(b, operands[0]) : std::nullopt;
        if (!w || !x || b.dtype(x->codes) != b.dtype(w->codes) || !HasWholeZero(b, *x) ||
            !HasWholeZero(b, *w))
          return {};
        Value product = Product(b, *x, *w);
        if (operands.size() == 3)
          product = b.Map(Fn::kAdd, {product, b.Cast(operands[2], DType::kF32)});
        return b.Cast(b.Map(node.attributes.fn, {product}), node.type.dtype);
      });
}

}  // namespace gauntlet
