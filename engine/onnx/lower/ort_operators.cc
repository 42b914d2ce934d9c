// Operators of the com.microsoft domain that ONNX Runtime's quantizers and optimizer write.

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
  return Requantized(n, Real(n, 0).Apply(kFn, Real(n, 3)), 6, n[0].dtype());
}

Expr QLinearUnary(const NodeContext& n, const Expr& y) {
  return Requantized(n, y, 3, n[0].dtype());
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
  return QLinearUnary(n, n.Of(n.builder().Softmax(lanes.value(), axis)).Reshape(x.shape()));
}

Expr QLinearConcat(NodeContext& n) {
  std::vector<Expr> parts;
  for (int input = 2; input < n.input_count(); input += 3) parts.push_back(Real(n, input));
  return Requantized(n, Concat(parts, n.Int("axis")), 0, n[1].dtype());
}

Expr QGemm(NodeContext& n) {
  Expr sums = IntegerMatMul(n, n.Flag("transA") ? n[0].SwapAxes(0, 1) : n[0], n.Optional(2),
                            n.Flag("transB") ? n[3].SwapAxes(0, 1) : n[3], n.Optional(5));
  if (n.Has(6)) sums = sums + n[6].BroadcastTo(sums.shape());
  const Expr factor = AsScalar(n[1]) * SpreadOver(n[4], sums, 1) * n.Float("alpha", 1);
  if (!n.Has(7)) return sums.Cast(DType::kF32) * factor;
  return Quantized(sums.Cast(DType::kF32) * (factor / AsScalar(n[7])), AsScalar(n[8]),
                   n[8].dtype());
}

Expr ScaledProduct(const NodeContext& n, const Expr& sums, const Expr& a_scale, const Expr& b_scale,
                   int bias) {
  const Expr y =
      (sums.Cast(DType::kF32) * (a_scale.Widened() * b_scale.Widened())).Cast(b_scale.dtype());
  return n.Has(bias) ? y + n[bias] : y;
}

Expr DynamicQuantizeMatMul(NodeContext& n) {
  const DynamicallyQuantized a = QuantizeDynamically(n[0]);
  return ScaledProduct(n, IntegerMatMul(n, a.values, a.zero_point, n[1], n.Optional(3)), a.scale,
                       n[2], 4);
}

// Each byte along the last axis holds several values, the first in its low bits.
Expr Unpacked(const NodeContext& n, const Expr& bytes) {
  const int64_t bits = n.Int("bits", 4);
  Require(bytes.dtype() == DType::kU8 && (bits == 2 || bits == 4 || bits == 8),
          "needs bytes that hold values of 2, 4 or 8 bits");
  const Expr shifts = (n.Iota(8 / bits) * Dim(bits)).Cast(DType::kU8);
  const Expr values = bytes.Unsqueeze(-1).Apply(kShiftRight, shifts) & Dim((1 << bits) - 1);
  return values.ReshapeAxes(bytes.rank() - 1, bytes.rank() + 1, {bytes.dim(-1) * (8 / bits)});
}

Expr MiddleCode(const NodeContext& n) { return n.Scalar(DType::kU8, 1 << (n.Int("bits", 4) - 1)); }

Expr MatMulNBits(NodeContext& n) {
  if (n.Has(4)) Refuse("g_idx is not supported");
  const Dim rows = n.Int("N");
  const int64_t block = n.Int("block_size");
  Require(block > 0, "its block size is ", block);
  const Dim blocks = CeilDiv(n.Int("K"), block);
  const Expr codes = Unpacked(n, n[1]).Reshape({rows, blocks, block});
  Expr zero = MiddleCode(n);
  if (n.Has(3)) {
    zero = n[3].Reshape({rows, FloorDiv(Product(n[3].shape()), rows)});
    if (zero.dtype() == DType::kU8) zero = Unpacked(n, zero).Slice(1, 0, blocks);
    zero = zero.Unsqueeze(2);
  }
  const Expr w = Dequantized(codes, n[2].Reshape({rows, blocks, 1}), zero).Cast(n[0].dtype());
  const Expr y =
      MatMul(n, n[0], w.Reshape({rows, blocks * block}).Slice(1, 0, n.Int("K")).SwapAxes(0, 1));
  return n.Has(5) ? y + n[5] : y;
}

Expr GatherBlockQuantized(NodeContext& n) {
  const bool is_packed = n[0].dtype() == DType::kU8;
  const Expr codes = is_packed ? Unpacked(n, n[0]) : n[0];
  const auto spread = [&](const Expr& parameter) {
    return SpreadOver(parameter, codes, n.Int("quantize_axis", 1), n.Int("block_size", 128));
  };
  std::optional<Expr> zero;
  if (is_packed)
    zero = n.Has(3) ? spread(Unpacked(n, n[3]).Slice(-1, 0, n[2].dim(-1))) : MiddleCode(n);
  if (!is_packed && n.Has(3)) zero = spread(n[3]);
  return Dequantized(codes, spread(n[2]), zero)
      .Cast(n[2].dtype())
      .Gather(n[1], n.Int("gather_axis", 0));
}

Expr FusedMatMul(NodeContext& n) {
  if (n.Flag("transBatchA") || n.Flag("transBatchB"))
    Refuse("transposed batches are not supported");
  const auto side = [&](int input, std::string_view flag) {
    return n.Flag(flag) && n[input].rank() > 1 ? n[input].SwapAxes(-1, -2) : n[input];
  };
  return MatMul(n, side(0, "transA"), side(1, "transB")) * n.Float("alpha", 1);
}

template <bool kCentered>
void SkipNorm(NodeContext& n) {
  if (n.Wants(1) || n.Wants(2)) Refuse("its statistics, which are for training, are not supported");
  const int bias = kCentered ? 4 : 3;
  const Expr sum = n.Has(bias) ? n[0] + n[bias] + n[1] : n[0] + n[1];
  const Expr y =
      n.Of(n.builder().Norm(sum.value(), sum.Axis(-1), n.Float("epsilon", 1e-12F), kCentered)) *
      n[2];
  n.Give(kCentered && n.Has(3) ? y + n[3] : y);
  n.Give(Item{});
  n.Give(Item{});
  n.Give(sum);
}

}  // namespace

LoweringTable OrtOperators() {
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
      {"com.microsoft.QLinearWhere",
       +[](N n) { return Requantized(n, n[0].Select(Real(n, 1), Real(n, 4)), 7, n[1].dtype()); }},
      {"com.microsoft.QGemm", QGemm},
      {"com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul},
      {"com.microsoft.MatMulIntegerToFloat",
       +[](N n) {
         return ScaledProduct(n, IntegerMatMul(n, n[0], n.Optional(4), n[1], n.Optional(5)), n[2],
                              n[3], 6);
       }},
      {"com.microsoft.MatMulNBits", MatMulNBits},
      {"com.microsoft.GatherBlockQuantized", GatherBlockQuantized},
      {"com.microsoft.FusedMatMul", FusedMatMul},
      {"com.microsoft.Gelu", +[](N n) { return n[0].Apply(kGelu); }},
      {"com.microsoft.BiasGelu", +[](N n) { return (n[0] + n[1]).Apply(kGelu); }},
      {"com.microsoft.FastGelu",
       +[](N n) { return (n.Has(1) ? n[0] + n[1] : n[0]).Apply(kGeluTanh); }},
      {"com.microsoft.QuickGelu",
       +[](N n) { return n[0] * (n[0] * n.Float("alpha", 1.702F)).Apply(kSigmoid); }},
      {"com.microsoft.SkipLayerNormalization", SkipNorm<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", SkipNorm<false>},
  };
}

}  // namespace gauntlet::lower
