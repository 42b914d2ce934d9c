// Operators of the com.microsoft domain that ONNX Runtime's quantizers write.

#include "engine/onnx/lower/quantized.h"
#include "engine/onnx/lower/sliding.h"

namespace gauntlet::lower {
namespace {

using enum ScalarFn;

std::optional<Expr> ScalarInput(const NodeContext& n, int input) {
  return n.Has(input) ? std::optional(AsScalar(n[input])) : std::nullopt;
}

// The input, with its scale and zero point in the two that follow.
Expr Real(const NodeContext& n, int input) {
  return Dequantized(n[input], AsScalar(n[input + 1]), ScalarInput(n, input + 2));
}

Expr Requantized(const NodeContext& n, const Expr& y, int scale, DType dtype) {
  return Quantized(y / AsScalar(n[scale]), ScalarInput(n, scale + 1), dtype);
}

template <ScalarFn kFn>
Expr QLinearBinary(NodeContext& n) {
  enum Input : uint8_t { kA = 0, kB = 3, kYScale = 6 };
  return Requantized(n, Real(n, kA).Apply(kFn, Real(n, kB)), kYScale, n[kA].dtype());
}

Expr QLinearUnary(const NodeContext& n, const Expr& y) {
  return Requantized(n, y, /*scale=*/3, n[0].dtype());
}

Expr QLinearPool(NodeContext& n) {
  const bool is_last = n.Flag("channels_last");
  const Expr x = is_last ? Real(n, 0).MoveAxis(-1, 1) : Real(n, 0);
  const Expr y = n.HasAttribute("kernel_shape") ? AveragePool(n, x) : x.Mean(AxesFrom(2, x.rank()));
  return QLinearUnary(n, is_last ? y.MoveAxis(1, -1) : y);
}

Expr QLinearSoftmax(NodeContext& n) {
  const Expr x = Real(n, 0);
  const int axis = x.Axis(n.Int("axis", -1));
  const Expr lanes =
      n.Int("opset") >= 13 ? x : x.ReshapeAxes(axis, x.rank(), {x.Count(axis, x.rank())});
  return QLinearUnary(n, lanes.Softmax(axis).Reshape(x.shape()));
}

Expr QLinearConcat(NodeContext& n) {
  std::vector<Expr> parts;
  for (int input = 2; input < n.input_count(); input += 3) parts.push_back(Real(n, input));
  return Requantized(n, Concat(parts, n.Int("axis")), 0, n[1].dtype());
}

Expr QGemm(NodeContext& n) {
  enum Input : uint8_t { kA, kAScale, kAZero, kB, kBScale, kBZero, kBias, kYScale, kYZero };
  Expr sums = IntegerMatMul(n, n.Flag("transA") ? n[kA].SwapAxes(0, 1) : n[kA], n.Optional(kAZero),
                            n.Flag("transB") ? n[kB].SwapAxes(0, 1) : n[kB], n.Optional(kBZero));
  if (n.Has(kBias)) sums = sums + n[kBias].BroadcastTo(sums.shape());
  const Expr factor = AsScalar(n[kAScale]) * SpreadOver(n[kBScale], sums, 1) * n.Float("alpha", 1);
  if (!n.Has(kYScale)) return sums.Cast(DType::kF32) * factor;
  return Quantized(sums.Cast(DType::kF32) * (factor / AsScalar(n[kYScale])), AsScalar(n[kYZero]),
                   n[kYZero].dtype());
}

Expr ScaledProduct(const NodeContext& n, const Expr& sums, const Expr& a_scale, const Expr& b_scale,
                   int bias) {
  const Expr y = sums.Cast(DType::kF32) * (a_scale.Widened() * b_scale.Widened());
  return (n.Has(bias) ? y + n[bias].Widened() : y).Cast(b_scale.dtype());
}

Expr QLinearWhere(NodeContext& n) {
  enum Input : uint8_t { kCondition = 0, kX = 1, kY = 4, kResultScale = 7 };
  return Requantized(n, n[kCondition].Select(Real(n, kX), Real(n, kY)), kResultScale,
                     n[kX].dtype());
}

Expr MatMulIntegerToFloat(NodeContext& n) {
  enum Input : uint8_t { kA, kB, kAScale, kBScale, kAZero, kBZero, kBias };
  return ScaledProduct(n, IntegerMatMul(n, n[kA], n.Optional(kAZero), n[kB], n.Optional(kBZero)),
                       n[kAScale], n[kBScale], kBias);
}

Expr DynamicQuantizeMatMul(NodeContext& n) {
  enum Input : uint8_t { kA, kB, kBScale, kBZero, kBias };
  const DynamicallyQuantized a = QuantizeDynamically(n[kA]);
  return ScaledProduct(n, IntegerMatMul(n, a.values, a.zero_point, n[kB], n.Optional(kBZero)),
                       a.scale, n[kBScale], kBias);
}

}  // namespace

LoweringTable OrtQuantized() {
  using N = NodeContext&;
  return {
      {"com.microsoft.QLinearAdd", QLinearBinary<kAdd>},
      {"com.microsoft.QLinearMul", QLinearBinary<kMul>},
      {"com.microsoft.QLinearSigmoid",
       +[](N n) { return QLinearUnary(n, Real(n, 0).Apply(kSigmoid)); }},
      {"com.microsoft.QLinearLeakyRelu",
       +[](N n) {
         const Expr x = Real(n, 0);
         return QLinearUnary(n, (x < 0).Select(x * n.Float("alpha", 0.01F), x));
       }},
      {"com.microsoft.QLinearAveragePool", QLinearPool},
      {"com.microsoft.QLinearGlobalAveragePool", QLinearPool},
      {"com.microsoft.QLinearSoftmax", QLinearSoftmax},
      {"com.microsoft.QLinearConcat", QLinearConcat},
      {"com.microsoft.QLinearWhere", QLinearWhere},
      {"com.microsoft.QGemm", QGemm},
      {"com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul},
      {"com.microsoft.MatMulIntegerToFloat", MatMulIntegerToFloat},
  };
}

}  // namespace gauntlet::lower
