#include "engine/quant/quantize.h"

#include <algorithm>
#include <bit>

#include "engine/ir/packed_linear.h"
#include "engine/ir/padding.h"
#include "engine/quant/encode.h"
#include "engine/quant/layers.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

using Scheme = Quantizer::Scheme;

// Of K and N, for the library's 8-bit and 4-bit GEMMs.
constexpr int kScaledGemmMultiple = 16;
constexpr int kPackedGemmMultiple = 128;

Scaling NativeScalingOf(Scheme scheme) {
  switch (scheme) {
    case Scheme::kFp8Tensor:
      return Scaling::kTensor;
    case Scheme::kFp8Row:
      return Scaling::kRow;
    case Scheme::kFp8Block:
      return Scaling::kBlock128;
    case Scheme::kMxfp8:
      return Scaling::kMicro32;
    case Scheme::kNvfp4:
      return Scaling::kMicro16;
    default:
      return Scaling::kNone;
  }
}

class LayerQuantizer {
 public:
  LayerQuantizer(Builder& builder, const Node& layer, std::span<const Value> operands,
                 const Quantizer& quantizer, const Capabilities& capabilities, Reporter& reporter)
      : b_(builder),
        layer_(layer),
        quantizer_(quantizer),
        capabilities_(capabilities),
        reporter_(reporter),
        dtype_(layer.type.dtype),
        columns_(layer.type.shape.back()) {
    const Shape shape = b_.shape(operands[0]);
    rows_ = Product(std::span(shape).first(shape.size() - 1));
    x_ = b_.Reshape(operands[0], {rows_, shape.back()});
    w_ = Encode(b_, quantizer, operands[1], /*is_weight=*/true);
    if (operands.size() == 3) bias_ = operands[2];
  }

  Value Build() {
    if (layer_.attributes.two_of_four && !SkipsZeros()) {
      reporter_.Note(&Report::fallbacks, "2:4 weights run as dense: " + *ObstacleToSkippingZeros());
    }
    Value sum = IsWeightOnly(quantizer_.scheme()) ? WeightOnly() : BothOperands();
    if (bias_) sum = b_.Map(ScalarFn::kAdd, {sum, b_.Cast(*bias_, b_.dtype(sum))});
    return b_.Reshape(b_.Cast(b_.Map(layer_.attributes.fn, {sum}), dtype_), layer_.type.shape);
  }

 private:
  // Sparse tensor cores need a scheme that gives a zero the code zero, and scales after the
  // product.
  std::optional<std::string> ObstacleToSkippingZeros() const {
    const Scheme scheme = quantizer_.scheme();
    if (scheme != Scheme::kInt8Dynamic && scheme != Scheme::kFp8Row && scheme != Scheme::kFp8Tensor)
      return absl::StrCat("sparse tensor cores do not take ", quantizer_.ToString());
    if (!capabilities_.why_no_compressed_gemm) return {};
    return capabilities_.why_no_compressed_gemm(b_.dtype(w_.codes));
  }
  bool SkipsZeros() const { return layer_.attributes.two_of_four && !ObstacleToSkippingZeros(); }

  Value RescaledProduct(const Encoded& x, Value weight_codes, DType sum) {
    return Rescaled(b_.Add({.op = Op::kLinear,
                            .type = {sum},
                            .operands = {x.codes, weight_codes},
                            .attributes = {.two_of_four = SkipsZeros()}}),
                    x.scales, w_.scales);
  }

  // Stops the compiler from decoding the weight once and keeping the decoded copy.
  Value KeptPacked(Value weight) {
    return capabilities_.keeps_weights_packed ? b_.Add({.op = Op::kHold, .operands = {weight}})
                                              : weight;
  }

  Value AddGemm(Op op, std::vector<Value> operands, Scaling scaling, DType result,
                const Dim& columns) {
    if (bias_ && Is16BitFloat(result))
      operands.push_back(PlaceAlong(b_, *std::exchange(bias_, std::nullopt), 0, 0, columns));
    return b_.Add({.op = op,
                   .type = {result},
                   .operands = std::move(operands),
                   .attributes = {.scaling = scaling}});
  }

  Value WeightOnly() {
    const bool is_int4 = w_.offsets.has_value();
    const Value stored = is_int4 ? PackNibbles(b_, w_.codes) : w_.codes;
    if (capabilities_.packed_gemm_types.contains(dtype_)) {
      Value scales = w_.scales;
      if (is_int4) {
        const Shape column = {columns_, b_.shape(scales)[1], 1};
        scales = b_.Concat({b_.Reshape(scales, column), b_.Reshape(*w_.offsets, column)}, 2);
      }
      const Value x = PadToMultiple(b_, x_, 1, kPackedGemmMultiple);
      const Value codes = is_int4 ? stored : PadToMultiple(b_, stored, 1, kPackedGemmMultiple);
      return AddGemm(Op::kPackedLinear, {x, codes, scales},
                     is_int4 ? Scaling::kGroup128 : Scaling::kRow, dtype_, columns_);
    }
    if (capabilities_.decodes_weights_in_tiles && quantizer_.scheme() != Scheme::kFp8Weight)
      return InGroups({b_, stored});
    if (capabilities_.keeps_weights_packed) {
      reporter_.Note(
          &Report::fallbacks,
          absl::StrCat(quantizer_.ToString(), " has no fused kernel for ", DTypeName(dtype_),
                       " here, so weights are decoded before each matmul"));
      w_.codes = is_int4 ? UnpackNibbles(b_, KeptPacked(stored)) : KeptPacked(stored);
    }
    HoldScales();
    const Value weight = CropLast(b_, DecodeBlocks(b_, w_), b_.shape(x_)[1]);
    return b_.Linear(b_.Cast(x_, DType::kF32), weight);
  }

  // As Scaling::kGroups, whose values are (code - zero) * scale. An int8 code moves up by 128, the
  // default zero, and its row's scale is repeated for each group.
  Value InGroups(const Expr& stored) {
    PackedLinear layer{{b_, b_.Cast(x_, DType::kF32)}, stored, {b_, w_.scales}};
    int64_t multiple = w_.block_columns;
    if (w_.offsets) {
      layer.zeros = (Expr(b_, *w_.offsets) / layer.scales).Apply(ScalarFn::kNeg);
    } else {
      multiple = PackedLinear::kDepthMultiple;
      const Expr padded(b_, PadToMultiple(b_, stored.value(), 1, multiple));
      layer.codes = (padded.Cast(DType::kI32) + 128).Cast(DType::kU8);
      const int64_t depth = padded.dim(1).constant();
      const int64_t groups = depth >> std::countr_zero(static_cast<uint64_t>(depth));
      layer.scales = Expr(b_, b_.BroadcastTo(w_.scales, {columns_, groups}));
    }
    layer.x = Expr(b_, PadToMultiple(b_, layer.x.value(), 1, multiple));
    return layer.Add().value();
  }

  // Otherwise the scales, repeated to cover the whole matrix, would be kept as a weight of full
  // size.
  void HoldScales() {
    w_.scales = KeptPacked(w_.scales);
    if (w_.offsets) w_.offsets = KeptPacked(*w_.offsets);
  }

  Value BothOperands() {
    const Encoded x = Encode(b_, quantizer_, x_, /*is_weight=*/false);
    const Scheme scheme = quantizer_.scheme();
    if (scheme == Scheme::kInt8Dynamic) return RescaledProduct(x, w_.codes, DType::kI32);
    if (SkipsZeros() && capabilities_.why_no_compressed_gemm != nullptr)
      return RescaledProduct(x, w_.codes, DType::kF32);
    const Scaling scaling = NativeScalingOf(scheme);
    Value sum = 0;
    if (capabilities_.gemm_scalings.contains(scaling)) {
      sum = Native(x, w_, scaling, x.global_scale ? DType::kF32 : dtype_);
    } else if (scheme == Scheme::kFp8Row &&
               capabilities_.gemm_scalings.contains(Scaling::kTensor)) {
      return RescaledProduct(x, w_.codes, DType::kF32);
    } else {
      reporter_.Note(&Report::simulated, quantizer_.ToString());
      sum = Simulated(x);
    }
    return x.global_scale && w_.global_scale ? Rescaled(sum, *x.global_scale, *w_.global_scale)
                                             : sum;
  }

  Value Rescaled(Value sum, Value row_scales, Value column_scales) {
    const Value by_row = b_.Map(ScalarFn::kMul, {b_.Cast(sum, DType::kF32), row_scales});
    return b_.Map(ScalarFn::kMul, {by_row, b_.Transpose(column_scales, {1, 0})});
  }

  // Padding comes after encoding, so it cannot touch a scale.
  Value Native(const Encoded& x, const Encoded& w, Scaling scaling, DType result) {
    const auto codes_of = [&](const Encoded& encoded, int row_multiple) {
      const Value bytes =
          scaling == Scaling::kMicro16 ? PackNibbles(b_, encoded.codes) : encoded.codes;
      return PadToMultiple(b_, PadToMultiple(b_, bytes, 1, kScaledGemmMultiple), 0, row_multiple);
    };
    const Value x_codes = codes_of(x, scaling == Scaling::kBlock128 ? 4 : 1);
    const Value w_codes = codes_of(w, kScaledGemmMultiple);
    Value x_scales = x.scales;
    Value w_scales = w.scales;
    if (scaling == Scaling::kRow) {
      w_scales = PadToMultiple(b_, w.scales, 0, kScaledGemmMultiple);
    } else if (scaling == Scaling::kBlock128) {
      x_scales = b_.Transpose(PadToMultiple(b_, x.scales, 0, 4), {1, 0});
      w_scales = PadToMultiple(b_, w.scales, 1, 4);
    } else if (scaling != Scaling::kTensor) {
      x_scales = TileScales(b_, x.scales);
      w_scales = TileScales(b_, w.scales);
    }
    const Dim padded_columns = b_.shape(w_codes)[0];
    const Value sum = AddGemm(Op::kScaledLinear, {x_codes, w_codes, x_scales, w_scales}, scaling,
                              result, padded_columns);
    return b_.SliceAxis(CropLast(b_, sum, columns_), 0, 0, rows_);
  }

  Value Simulated(const Encoded& x) {
    if (x.block_columns == 0) return RescaledProduct(x, KeptPacked(w_.codes), DType::kF32);
    if (quantizer_.scheme() == Scheme::kNvfp4 && capabilities_.keeps_weights_packed) {
      const Value nibbles = UnpackNibbles(b_, KeptPacked(PackNibbles(b_, w_.codes)));
      w_.codes = b_.Bitcast(b_.Cast(nibbles, DType::kU4), DType::kF4E2M1);
    } else {
      w_.codes = KeptPacked(w_.codes);
    }
    HoldScales();
    // A code times its scale has at most 6 significant bits, unless the scale is any f32.
    const bool fits_bf16 =
        quantizer_.scheme() != Scheme::kFp8Block || quantizer_.power_of_two_scales();
    const DType exact = fits_bf16 && capabilities_.gemm_types.contains({DType::kBF16, DType::kF32})
                            ? DType::kBF16
                            : DType::kF32;
    return b_.Linear(b_.Cast(DecodeBlocks(b_, x), exact), b_.Cast(DecodeBlocks(b_, w_), exact), {},
                     DType::kF32);
  }

  Builder& b_;
  const Node& layer_;
  const Quantizer& quantizer_;
  const Capabilities& capabilities_;
  Reporter& reporter_;
  const DType dtype_;
  const Dim columns_;
  Dim rows_;
  Value x_ = 0;
  Encoded w_;
  std::optional<Value> bias_;  // until a GEMM takes it
};

}  // namespace

bool IsQuantizable(const Graph& graph, Value value) {
  const Node& node = graph[value];
  if (node.op != Op::kLinear || graph[node.operands[0]].is_weight) return false;
  const Node& weight = graph[node.operands[1]];
  return weight.is_weight && Product(weight.type.shape) != 0 &&
         weight.type.dtype == node.type.dtype &&
         (node.type.dtype == DType::kF32 || Is16BitFloat(node.type.dtype));
}

bool IsIncluded(const Graph& graph, Value layer, const Quantization& quantization) {
  return (quantization.include.empty() || MatchesLayer(quantization.include, graph, layer)) &&
         !MatchesLayer(quantization.exclude, graph, layer);
}

bool AllowsMergedLayers(const Quantization& quantization) {
  const Scheme scheme = quantization.quantizer.scheme();
  const bool scales_span_rows =
      scheme == Scheme::kFp8Tensor || scheme == Scheme::kFp8Block || scheme == Scheme::kNvfp4;
  return !scales_span_rows && quantization.include.empty() && quantization.exclude.empty();
}

Graph Quantize(const Graph& graph, ShapeEnv& env, const Quantization& quantization,
               const Capabilities& capabilities, Reporter& reporter,
               std::span<const std::string> kept) {
  int quantized = 0;
  std::map<std::string, Quantizer> unmatched = quantization.layers;
  Graph result = Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const bool is_sparse =
            graph[old].op == Op::kSparseLinear || graph[old].op == Op::kUnrolledLinear;
        if (is_sparse && quantization.quantizer.scheme() != Scheme::kNone) {
          reporter.Note(&Report::fallbacks,
                        absl::StrCat(quantization.quantizer.ToString(),
                                     " leaves csr and codegen layers unquantized"));
        }
        if (graph[old].op == Op::kPackedLinear &&
            quantization.quantizer.scheme() != Scheme::kNone) {
          reporter.Note(&Report::fallbacks,
                        absl::StrCat(quantization.quantizer.ToString(),
                                     " leaves the layers that the model has packed as they are"));
        }
        if (!IsQuantizable(graph, old)) return {};
        const auto chosen = quantization.layers.find(LayerNameOf(graph[old]));
        const bool is_chosen = chosen != quantization.layers.end();
        if (is_chosen) unmatched.erase(chosen->first);
        const Quantizer& quantizer = is_chosen ? chosen->second : quantization.quantizer;
        if (quantizer.scheme() == Scheme::kNone || MatchesLayer(kept, graph, old) ||
            (!is_chosen && !IsIncluded(graph, old, quantization)))
          return {};
        ++quantized;
        reporter.Note(&Report::paths, "quant:" + quantizer.ToString());
        return LayerQuantizer(b, graph[old], operands, quantizer, capabilities, reporter).Build();
      });
  if (!unmatched.empty()) {
    reporter.Note(&Report::fallbacks, absl::StrCat("the graph lacks ", unmatched.size(),
                                                   " of the recipe's layers, such as '",
                                                   unmatched.begin()->first, "'"));
  }
  if (quantized == 0 && quantization.quantizer.scheme() != Scheme::kNone) {
    reporter.Note(
        &Report::fallbacks,
        absl::StrCat(quantization.quantizer.ToString(),
                     " found no included dense matmul with a constant weight to apply to"));
  }
  return result;
}

}  // namespace gauntlet
