#include "engine/onnx/lower/quantized.h"

#include <cmath>

#include "engine/ir/all_zero.h"
#include "engine/onnx/lower/sliding.h"

namespace gauntlet::lower {
namespace {

using enum ScalarFn;

bool IsSingle(const Expr& parameter) {
  return parameter.builder().Decide(Equal(Product(parameter.shape()), 1));
}

std::optional<Expr> Parameter(const NodeContext& n, int input) {
  if (!n.Has(input)) return {};
  return SpreadOver(n[input], n[0], n.Int("axis", 1), n.Int("block_size", 0));
}

Expr QuantizeLinear(NodeContext& n) {
  const DType scale_type =
      ElementBits(n[1].dtype()) >= 16 && IsFloat(n[1].dtype()) ? n[1].dtype() : DType::kF32;
  const DType precision = n.Type("precision", scale_type);
  const DType dtype = n.Has(2) ? n[2].dtype() : n.Type("output_dtype", DType::kU8);
  const Expr steps = n[0].Cast(precision) / Parameter(n, 1)->Cast(precision);
  return Quantized(steps, Parameter(n, 2), dtype,
                   dtype == DType::kF4E2M1 || n.Flag("saturate", true));
}

Expr DequantizeLinear(NodeContext& n) {
  const DType dtype =
      n.Type("output_dtype", n[1].dtype() == DType::kF8E8M0 ? DType::kF32 : n[1].dtype());
  return Dequantized(n[0], *Parameter(n, 1), Parameter(n, 2)).Cast(dtype);
}

void DynamicQuantizeLinear(NodeContext& n) {
  const DynamicallyQuantized quantized = QuantizeDynamically(n[0]);
  n.Give(quantized.values);
  n.Give(quantized.scale);
  n.Give(quantized.zero_point);
}

Expr PerRow(const Expr& parameter) {
  if (IsSingle(parameter)) return AsScalar(parameter);
  return parameter.rank() == 1 ? parameter.Unsqueeze(1) : parameter;
}

Expr PerColumn(const Expr& parameter) {
  return IsSingle(parameter) ? AsScalar(parameter) : parameter;
}

Expr QLinearMatMul(NodeContext& n) {
  enum Input : uint8_t { kA, kAScale, kAZero, kB, kBScale, kBZero, kYScale, kYZero };
  const Expr sums = IntegerMatMul(n, n[kA], n[kAZero], n[kB], n[kBZero]);
  const Expr factor = PerRow(n[kAScale]) * PerColumn(n[kBScale]) / PerColumn(n[kYScale]);
  return Quantized(sums.Cast(DType::kF32) * factor.Widened(), PerColumn(n[kYZero]),
                   n[kYZero].dtype());
}

// In f64, which holds these sums exactly and which every back end convolves.
Expr IntegerConv(const NodeContext& n, const Expr& x, const std::optional<Expr>& x_zero,
                 const Expr& w, const std::optional<Expr>& w_zero) {
  const auto centered = [](const Expr& values, const std::optional<Expr>& zero, int axis) {
    const Expr wide = values.Cast(DType::kF64);
    return zero ? wide - SpreadOver(*zero, values, axis).Cast(DType::kF64) : wide;
  };
  return Convolve(n, centered(x, x_zero, 1), centered(w, w_zero, 0))
      .Apply(kRound)
      .Cast(DType::kI32);
}

Expr QLinearConv(NodeContext& n) {
  enum Input : uint8_t { kX, kXScale, kXZero, kW, kWScale, kWZero, kYScale, kYZero, kBias };
  Expr sums = IntegerConv(n, n[kX], n[kXZero], n[kW], n[kWZero]);
  if (n.Has(kBias)) sums = sums + PerChannel(n[kBias], sums);
  const Expr factor = AsScalar(n[kXScale]) * SpreadOver(n[kWScale], sums, 1) / AsScalar(n[kYScale]);
  return Quantized(sums.Cast(DType::kF32) * factor.Widened(), AsScalar(n[kYZero]),
                   n[kYZero].dtype());
}

// The same differences, with i8 values and an i32 zero point.
std::pair<Expr, std::optional<Expr>> AsSigned(const Expr& x, std::optional<Expr> zero) {
  Require(x.dtype() == DType::kI8 || x.dtype() == DType::kU8, "needs 8-bit integers, not ",
          DTypeName(x.dtype()));
  if (zero && IsAllZero(*zero)) zero.reset();
  if (zero) zero = zero->Cast(DType::kI32);
  if (x.dtype() == DType::kI8) return {x, zero};
  return {x.Apply(kXor, 128).Bitcast(DType::kI8), zero.value_or(x.Like(0).Cast(DType::kI32)) - 128};
}

// Long rows are reduced first, which the kernel that makes them can do on its way.
Expr Extreme(const Expr& x, ScalarFn combiner) {
  constexpr int64_t kShortestRow = 64;
  const bool has_rows =
      x.rank() > 1 && x.dim(-1).is_constant() && x.dim(-1).constant() >= kShortestRow;
  return AsScalar(
      (has_rows ? x.Reduce(combiner, {x.rank() - 1}) : x).Reduce(combiner, AxesFrom(0, x.rank())));
}

}  // namespace

Expr Saturated(const Expr& whole, DType dtype) {
  const int bits = ElementBits(dtype) - (IsSignedInteger(dtype) ? 1 : 0);
  const Expr wide = bits > 24 ? whole.Cast(DType::kF64) : whole.Widened();
  const double lowest = IsSignedInteger(dtype) ? -std::exp2(bits) : 0;
  // NaN gives the lowest value, as in ONNX Runtime, whose quantized attention masks count on it.
  // A cast makes it zero.
  return (lowest == 0 ? wide.Max(0) : (wide > lowest).Select(wide, lowest))
      .Min(std::exp2(bits) - 1)
      .Cast(dtype);
}

Expr Quantized(const Expr& steps, const std::optional<Expr>& zero_point, DType dtype,
               bool saturate) {
  Expr x = IsFloat(dtype) ? steps.Widened() : steps.Widened().Apply(kRound);
  if (zero_point) x = x + zero_point->Cast(x.dtype());
  return IsFloat(dtype) ? x.Cast(dtype, saturate) : Saturated(x, dtype);
}

Expr Dequantized(const Expr& x, const Expr& scale, const std::optional<Expr>& zero_point) {
  const DType wide = scale.Widened().dtype();
  return (zero_point ? x.Cast(wide) - zero_point->Cast(wide) : x.Cast(wide)) * scale.Widened();
}

Expr SpreadOver(const Expr& parameter, const Expr& x, int64_t given_axis, int64_t block_size) {
  if (IsSingle(parameter)) return AsScalar(parameter);
  const int axis = x.Axis(given_axis);
  Builder& builder = x.builder();
  if (block_size == 0) {
    Require(parameter.rank() == 1 && builder.Decide(Equal(parameter.dim(0), x.dim(axis))),
            "a scale or zero point does not have one value for each position of axis ", axis);
    return parameter.Along(axis, x.rank());
  }
  Require(block_size > 0 && parameter.rank() == x.rank() &&
              builder.Decide(Equal(parameter.dim(axis), CeilDiv(x.dim(axis), block_size))),
          "a scale or zero point does not have one value for each block of ", block_size);
  Shape blocks = parameter.shape();
  blocks.insert(blocks.begin() + axis + 1, block_size);
  return parameter.Unsqueeze(axis + 1)
      .BroadcastTo(blocks)
      .ReshapeAxes(axis, axis + 2, {parameter.dim(axis) * block_size})
      .Slice(axis, 0, x.dim(axis))
      .BroadcastTo(x.shape());
}

Expr IntegerMatMul(const NodeContext& n, const Expr& a, const std::optional<Expr>& a_zero,
                   const Expr& b, const std::optional<Expr>& b_zero) {
  if (b.rank() == 1) return IntegerMatMul(n, a, a_zero, b.Unsqueeze(1), b_zero).Squeeze(-1);
  if (a.rank() == 1) return IntegerMatMul(n, a.Unsqueeze(0), a_zero, b, b_zero).Squeeze(-2);
  const auto [x, x_zero] = AsSigned(a, a_zero ? std::optional(PerRow(*a_zero)) : std::nullopt);
  const auto [y, y_zero] = AsSigned(b, b_zero ? std::optional(PerColumn(*b_zero)) : std::nullopt);
  Expr sums = MatMul(n, x, y, DType::kI32);
  if (x_zero) {
    const Expr columns = y.Cast(DType::kI32).Sum({-2});
    sums = sums - *x_zero * (y_zero ? columns - *y_zero * x.dim(-1) : columns);
  }
  return y_zero ? sums - x.Cast(DType::kI32).Sum({-1}) * *y_zero : sums;
}

DynamicallyQuantized QuantizeDynamically(const Expr& x) {
  const Expr low = Extreme(x, kMin).Min(0);
  const Expr range = Extreme(x, kMax).Max(0) - low;
  const Expr scale = range.Equals(0).Select(1, range / 255);
  const Expr zero_point = Saturated((-low / scale).Apply(kRound), DType::kU8);
  return {Quantized(x / scale, zero_point, DType::kU8), scale, zero_point};
}

LoweringTable Quantization() {
  using N = NodeContext&;
  return {
      {"QuantizeLinear", QuantizeLinear},
      {"DequantizeLinear", DequantizeLinear},
      {"com.microsoft.QuantizeLinear", QuantizeLinear},
      {"com.microsoft.DequantizeLinear", DequantizeLinear},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear},
      {"MatMulInteger",
       +[](N n) { return IntegerMatMul(n, n[0], n.Optional(2), n[1], n.Optional(3)); }},
      {"QLinearMatMul", QLinearMatMul},
      {"ConvInteger",
       +[](N n) { return IntegerConv(n, n[0], n.Optional(2), n[1], n.Optional(3)); }},
      {"QLinearConv", QLinearConv},
  };
}

}  // namespace gauntlet::lower
