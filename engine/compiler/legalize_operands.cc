#include <cmath>
#include <utility>

#include "engine/base/elements.h"
#include "engine/compiler/legalize.h"
#include "engine/compiler/precision.h"
#include "engine/indexing/indexing.h"
#include "engine/ir/composites.h"
#include "engine/ir/packed_linear.h"
#include "engine/ir/padding.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

constexpr int kByteGemmMultiple = 16;
constexpr int kCompressedMultiple = 32;

DType ComputeType(DType dtype) {
  if (IsFloat(dtype)) return AtLeastF32(dtype);
  return dtype == DType::kU64 ? dtype : DType::kI64;
}

// An upper bound on the magnitude of an integer value, seen through the casts and zero points that
// integer matmuls are written with.
double MagnitudeBound(const Builder& b, Value value, int depth = 6) {
  const Node& node = b[value];
  const double of_type =
      std::ldexp(1.0, ElementBits(node.type.dtype) - (IsSignedInteger(node.type.dtype) ? 1 : 0));
  if (depth == 0 || IsFloat(node.type.dtype)) return IsFloat(node.type.dtype) ? HUGE_VAL : of_type;
  const auto of_operand = [&](int i) { return MagnitudeBound(b, node.operands[i], depth - 1); };
  if (IsMovement(node.op)) return MagnitudeBound(b, node.operands[0], depth);
  if (node.op == Op::kConstant && node.tensor.size() == 1)
    return std::fabs(ToVector<double>(node.tensor)[0]);
  // Unsigned arithmetic wraps below zero.
  if (!IsSignedInteger(node.type.dtype)) return of_type;
  if (node.op == Op::kCast || node.op == Op::kPad) {
    return std::min(of_type,
                    node.op == Op::kPad ? std::max(of_operand(0), of_operand(1)) : of_operand(0));
  }
  if (node.op == Op::kMap &&
      (node.attributes.fn == ScalarFn::kAdd || node.attributes.fn == ScalarFn::kSub)) {
    return std::min(of_type, of_operand(0) + of_operand(1));
  }
  return of_type;
}

class ContractionFitter {
 public:
  ContractionFitter(Builder& builder, const Legalizer& legalizer)
      : b_(builder), legalizer_(legalizer) {}

  Value Fit(Node node) {
    const DType operand = b_.dtype(node.operands[0]);
    const DType result = node.type.dtype;
    // Libraries take no product over nothing, which must still give the bias.
    if (b_.env().Decide(Equal(b_.shape(node.operands[0]).back(), 0), node.origin))
      return DecomposeContraction(b_, node, node.operands);
    if (std::exchange(node.attributes.two_of_four, false) && HasCompressedGemm(operand))
      return CompressedGemm(node);
    const bool is_byte = ElementBytes(operand) == 1;
    if (Has(operand, result) && !is_byte) return WithEpilogue(std::move(node), result);
    const bool is_native_fp8 = operand == DType::kF8E4M3 && result == DType::kF32 &&
                               legalizer_.capabilities.gemm_scalings.contains(Scaling::kTensor);
    if ((Has(operand, result) || is_native_fp8) && node.op == Op::kLinear)
      return PaddedByteGemm(node);

    for (const auto& [wide, sum] : WiderTypes(node)) {
      if (!Has(wide, sum)) continue;
      if (legalizer_.capabilities.reports_missing_steps && !(is_byte && IsFloat(operand))) {
        Fallback(absl::StrCat(DTypeName(operand), " matmuls run in ", DTypeName(wide)));
      }
      for (int i = 0; i < 2; ++i) node.operands[i] = CastBelowMovement(b_, node.operands[i], wide);
      node.type.dtype = sum;
      return WithEpilogue(std::move(node), result);
    }
    if (legalizer_.capabilities.reports_missing_steps) {
      Fallback(absl::StrCat(DTypeName(operand), " matmuls run as sums of products"));
    }
    return DecomposeContraction(b_, node, node.operands);
  }

 private:
  bool Has(DType operand, DType result) const {
    return legalizer_.capabilities.gemm_types.contains({operand, result});
  }
  void Fallback(std::string text) const {
    legalizer_.reporter.Note(&Report::fallbacks, std::move(text));
  }

  // Operand and sum types that lose nothing, the cheapest first.
  std::vector<std::pair<DType, DType>> WiderTypes(const Node& node) const {
    const DType operand = b_.dtype(node.operands[0]);
    std::vector<std::pair<DType, DType>> types;
    double largest_sum = 0;
    if (!IsFloat(operand)) {
      const int64_t depth = b_.env().BoundsOf(b_.shape(node.operands[0]).back()).high;
      largest_sum = MagnitudeBound(b_, node.operands[0]) * MagnitudeBound(b_, node.operands[1]) *
                    static_cast<double>(std::min(depth, int64_t{1} << 32));
    } else if (ElementBytes(operand) == 1 && operand != DType::kF8E8M0) {
      types.emplace_back(DType::kF16, DType::kF32);
    }
    if (largest_sum <= 0x1p24 && operand != DType::kF64)
      types.emplace_back(DType::kF32, DType::kF32);
    if (largest_sum <= 0x1p53) types.emplace_back(DType::kF64, DType::kF64);
    return types;
  }

  // Adds `node`, whose bias is still of type `result`, with as much of its epilogue as a GEMM does.
  Value WithEpilogue(Node node, DType result) {
    const DType operand = b_.dtype(node.operands[0]);
    const ScalarFn activation = node.attributes.fn;
    // The library's GELU is an approximation that only 16-bit rounding hides.
    const bool activation_fits = activation == ScalarFn::kIdentity ||
                                 activation == ScalarFn::kRelu ||
                                 (activation == ScalarFn::kGeluTanh && Is16BitFloat(result));
    const bool bias_fits =
        legalizer_.capabilities.gemm_epilogues && operand == result && result != DType::kF64;
    std::optional<Value> bias;
    if (!bias_fits && node.operands.size() == 3) {
      bias = node.operands.back();
      node.operands.pop_back();
    }
    if (bias_fits && activation_fits) return b_.Add(std::move(node));
    node.attributes.fn = ScalarFn::kIdentity;
    return Finish(b_.Add(std::move(node)), bias, activation, result);
  }

  Value Finish(Value sum, std::optional<Value> bias, ScalarFn activation, DType result) {
    if (bias) sum = b_.Map(ScalarFn::kAdd, {sum, b_.Cast(*bias, b_.dtype(sum))});
    return b_.Cast(b_.Map(activation, {sum}), result);
  }

  Value RowsOf(Value x) {
    const Shape shape = b_.shape(x);
    return b_.Reshape(x, {Product(std::span(shape).first(shape.size() - 1)), shape.back()});
  }

  bool HasCompressedGemm(DType operand) const {
    if (!legalizer_.capabilities.why_no_compressed_gemm) {
      legalizer_.reporter.Note(&Report::simulated, "2:4");
      return false;
    }
    const auto obstacle = legalizer_.capabilities.why_no_compressed_gemm(operand);
    if (obstacle) Fallback("2:4 weights run as dense: " + *obstacle);
    return !obstacle;
  }

  Value CompressedGemm(const Node& node) {
    const Value rows = RowsOf(node.operands[0]);
    const Value w = PadToMultiple(b_, PadToMultiple(b_, node.operands[1], 0, kCompressedMultiple),
                                  1, kCompressedMultiple);
    const Dim columns = b_.shape(w)[0];
    // Half of the values, and two bits for the place of each, in whole tiles.
    const Dim bytes = CeilDiv(columns, 128) * CeilDiv(b_.shape(w)[1], 256) * (128 * 256 / 8) *
                      (4 * ElementBytes(b_.dtype(w)) + 1);
    Node gemm{.op = Op::kCompressedLinear,
              .type = {node.type.dtype},
              .operands = {
                  PadToMultiple(b_, rows, 1, kCompressedMultiple),
                  b_.Add({.op = Op::kCompress, .type = {DType::kU8, {bytes}}, .operands = {w}})}};
    std::optional<Value> bias;
    if (node.operands.size() == 3 && Is16BitFloat(node.type.dtype)) {
      gemm.operands.push_back(PlaceAlong(b_, node.operands[2], 0, 0, columns));
    } else if (node.operands.size() == 3) {
      bias = node.operands[2];
    }
    const Value sum =
        b_.Reshape(CropLast(b_, b_.Add(std::move(gemm)), node.type.shape.back()), node.type.shape);
    return Finish(sum, bias, node.attributes.fn, node.type.dtype);
  }

  Value PaddedByteGemm(const Node& node) {
    const Value rows = RowsOf(node.operands[0]);
    const Value w = PadToMultiple(b_, PadToMultiple(b_, node.operands[1], 0, kByteGemmMultiple), 1,
                                  kByteGemmMultiple);
    Node gemm{.op = Op::kLinear,
              .type = node.type,
              .operands = {PadToMultiple(b_, rows, 1, kByteGemmMultiple), w}};
    if (IsFloat(node.type.dtype)) {
      gemm.op = Op::kScaledLinear;
      gemm.operands.resize(4, b_.Reshape(b_.Scalar(DType::kF32, 1), {1, 1}));
      gemm.attributes.scaling = Scaling::kTensor;
    }
    const Value sum =
        b_.Reshape(CropLast(b_, b_.Add(std::move(gemm)), node.type.shape.back()), node.type.shape);
    return Finish(sum, node.operands.size() == 3 ? std::optional(node.operands[2]) : std::nullopt,
                  node.attributes.fn, node.type.dtype);
  }

  Builder& b_;
  const Legalizer& legalizer_;
};

// Adds `node` with the listed operands cast to `dtype`.
Value InType(Builder& b, Node node, std::initializer_list<int> operands, DType dtype) {
  const DType result = node.type.dtype;
  for (int i : operands) node.operands[i] = CastBelowMovement(b, node.operands[i], dtype);
  node.type.dtype = dtype;
  return b.Cast(b.Add(std::move(node)), result);
}

bool IsF32Or16Bits(DType dtype) { return dtype == DType::kF32 || Is16BitFloat(dtype); }

// A step that reads the codes if there is one for them, or else a product with decoded weights.
Value FitPackedLinear(PackedLinear layer, const Legalizer& legalizer) {
  Builder& b = layer.x.builder();
  const DType result = layer.x.dtype();
  const bool has_readable_lines =
      IsF32Or16Bits(layer.scales.dtype()) &&
      (!layer.zeros || layer.zeros->dtype() == DType::kU8 || IsF32Or16Bits(layer.zeros->dtype()));
  for (const DType dtype : {result, AtLeastF32(result)}) {
    if (!has_readable_lines || !legalizer.capabilities.grouped_gemm_types.contains(dtype)) continue;
    layer.x = layer.x.With(CastBelowMovement(b, layer.x.value(), dtype));
    if (layer.bias) layer.bias = layer.bias->Cast(dtype);
    return layer.Add().Cast(result).value();
  }
  const TensorType type = layer.Add().node().type;
  Node dense{
      .op = Op::kLinear, .type = type, .operands = {layer.x.value(), layer.Decoded().value()}};
  if (layer.bias) dense.operands.push_back(layer.bias->value());
  return ContractionFitter(b, legalizer).Fit(std::move(dense));
}

}  // namespace

Graph Legalizer::FitOperands(const Graph& graph, ShapeEnv& env) const {
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const auto copy = [&] {
          Node node = graph[old];
          node.operands.assign(operands.begin(), operands.end());
          return node;
        };
        switch (graph[old].op) {
          case Op::kMatMul:
          case Op::kLinear:
            return ContractionFitter(b, *this).Fit(copy());
          case Op::kPackedLinear:
            if (graph[old].attributes.scaling != Scaling::kGroups) return {};
            return FitPackedLinear(PackedLinear::Of(b, operands), *this);
          case Op::kScan:
          case Op::kArgSort:
            return InType(b, copy(), {0}, ComputeType(b.dtype(operands[0])));
          case Op::kScatter: {
            Node node = copy();
            node.operands[1] = b.Cast(operands[1], DType::kI64);
            const DType dtype = node.attributes.fn == ScalarFn::kIdentity
                                    ? node.type.dtype
                                    : ComputeType(node.type.dtype);
            return InType(b, std::move(node), {0, 2}, dtype);
          }
          case Op::kSparseLinear:
            for (DType dtype :
                 {b.dtype(operands[0]), AtLeastF32(b.dtype(operands[0])), DType::kF64}) {
              if (capabilities.sparse_types.contains(dtype))
                return InType(b, copy(), {0, 3}, dtype);
            }
            throw GraphError(Refusal(graph[old].origin, ": this back end has no sparse matmul"));
          default:
            return {};
        }
      });
}

}  // namespace gauntlet
