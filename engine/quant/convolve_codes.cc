#include "engine/quant/convolve_codes.h"

#include <algorithm>

#include "engine/quant/coded.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

// Differences of two bytes are at most 255. An i32, and an f32, hold this many products of two.
constexpr int64_t kDeepestInI32 = (int64_t{1} << 31) / (int64_t{255} * 255);
constexpr int64_t kDeepestInF32 = (int64_t{1} << 24) / (int64_t{255} * 255);

// The same differences in the other type of byte: codes and zero point both move by 128.
Coded As(DType dtype, Coded x) {
  if (x.codes.dtype() == dtype) return x;
  const auto shifted = [&](const Expr& bytes) {
    return bytes.Bitcast(DType::kU8).Apply(ScalarFn::kXor, 128).Bitcast(dtype);
  };
  const bool becomes_zero = x.zero && SplatValue(x.codes.builder().graph(), x.zero->value()) ==
                                          (dtype == DType::kU8 ? -128 : 128);
  if (becomes_zero) return {shifted(x.codes), {}, x.scale};
  return {shifted(x.codes), shifted(x.zero.value_or(x.codes.Like(0))), x.scale};
}

// As it broadcasts against a tensor of that rank.
Expr Along(const Expr& parameter, int axis, int rank) {
  return parameter.rank() == 0 ? parameter : parameter.Along(axis, rank);
}

// Padding stands for zero, whose code is the zero point.
Expr PaddedWithZeroPoint(const Coded& x, const Shape& filter, Node& conv) {
  std::vector<Dim> before = {0, 0};
  Shape padded = x.codes.shape();
  for (size_t i = 0; i < conv.attributes.steps.size(); ++i) {
    before.push_back(std::exchange(conv.attributes.dims[i], 0));
    const Dim covered = (conv.type.shape[i + 2] - 1) * conv.attributes.steps[i] +
                        (filter[i + 2] - 1) * conv.attributes.dilations[i] + 1;
    padded[i + 2] = Max(padded[i + 2] + before.back(), covered);
  }
  if (padded == x.codes.shape()) return x.codes;
  return x.codes.With(x.codes.builder().Pad(x.codes.value(), x.zero->value(), std::move(before),
                                            std::move(padded)));
}

// (x - a) (w - c) = x w - c x - a (w - c), summed over each window.
Expr IntegerSums(Node conv, const Coded& x, const Coded& w) {
  const int rank = conv.type.rank();
  conv.type.dtype = DType::kI32;
  const Expr image = x.zero ? PaddedWithZeroPoint(x, w.codes.shape(), conv) : x.codes;
  Expr sums = NodeOn(conv, {image, w.codes});
  Expr centered = w.codes.Cast(DType::kI32);
  if (w.zero) {
    Shape one_filter = w.codes.shape();
    one_filter[0] = conv.type.shape[1] = 1;
    const Expr window_sums = NodeOn(conv, {image, w.codes.Like(1).BroadcastTo(one_filter)});
    sums = sums - window_sums * Along(w.zero->Cast(DType::kI32), 1, rank);
    centered = centered - Along(w.zero->Cast(DType::kI32), 0, rank);
  }
  if (!x.zero) return sums;
  const Expr filter_sums = centered.Sum(AxesFrom(1, rank)).Reshape({w.codes.dim(0)});
  return sums - Along(filter_sums * x.zero->Cast(DType::kI32), 1, rank);
}

std::optional<Expr> Convolved(const Node& conv, const Expr& image, const Expr& filters) {
  const Dim depth = filters.Count(1, filters.rank());
  const bool has_padding_only = std::ranges::all_of(conv.attributes.dims, [&](const Dim& before) {
    return image.env().IsProven(LessEqual(0, before));
  });
  if (conv.attributes.transposed || conv.attributes.channels_last || !has_padding_only ||
      !depth.is_constant() || depth == 0 || depth.constant() > kDeepestInI32)
    return {};
  const std::optional<Coded> x = AsCoded(image, /*per_filter=*/false);
  const std::optional<Coded> w = x ? AsCoded(filters, /*per_filter=*/true) : std::nullopt;
  if (!x || !w) return {};
  const DType dtype = conv.type.dtype;
  if (conv.attributes.groups > 1) {
    // Products with so few terms gain nothing from bytes, and f32 holds their sums exactly.
    if (dtype != DType::kF64 || x->scale || w->scale || depth.constant() > kDeepestInF32) return {};
    const auto centered = [&](const Coded& part) {
      const Expr wide = part.codes.Cast(DType::kF32);
      return part.zero ? wide - Along(part.zero->Cast(DType::kF32), 0, wide.rank()) : wide;
    };
    Node narrow = conv;
    narrow.type.dtype = DType::kF32;
    return NodeOn(narrow, {centered(*x), centered(*w)}).Cast(DType::kI32).Cast(dtype);
  }
  const Expr sums = IntegerSums(conv, As(DType::kU8, *x), As(DType::kI8, *w)).Cast(dtype);
  if (!x->scale && !w->scale) return sums;
  const Expr one = sums.Like(1);
  return sums * Along(x->scale.value_or(one) * w->scale.value_or(one), 1, sums.rank());
}

}  // namespace

Graph ConvolveCodes(const Graph& graph, ShapeEnv& env) {
  return Rewrite(
      graph, env,
      [&](Builder& b, Value old, std::span<const Value> operands) -> std::optional<Value> {
        const Node& node = graph[old];
        if (operands.empty()) return {};
        const Expr first(b, operands[0]);
        // ConvInteger rounds its f64 sums and casts them, which are now integers all along.
        if (first.dtype() == DType::kF64 && first.node().op == Op::kCast &&
            first.operand(0).dtype() == DType::kI32) {
          if (node.op == Op::kMap && node.attributes.fn == ScalarFn::kRound) return first.value();
          if (node.op == Op::kCast && node.type.dtype == DType::kI32)
            return first.operand(0).value();
        }
        if (node.op != Op::kConv || node.type.dtype != first.dtype() ||
            (first.dtype() != DType::kF32 && first.dtype() != DType::kF64))
          return {};
        const std::optional<Expr> result = Convolved(node, first, first.With(operands[1]));
        return result ? std::optional(result->value()) : std::nullopt;
      });
}

}  // namespace gauntlet
