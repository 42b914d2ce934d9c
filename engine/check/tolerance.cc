#include "engine/check/tolerance.h"

#include <algorithm>

#include "absl/log/log.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

using Scheme = Quantizer::Scheme;

// Each is some twenty roundings of the format, or more for f32, which long sums dominate.
constexpr double kF32Tolerance = 1e-4;
constexpr double kF16Tolerance = 1e-2;
constexpr double kBF16Tolerance = 8e-2;
// One rounding that goes the other way moves a value by a whole step of an 8-bit grid.
constexpr double kRoundedGridTolerance = 5e-2;
// An error of 0.25 is a cosine of 0.97.
double ToleranceOfScheme(const Quantizer& quantizer) {
  switch (quantizer.scheme()) {
    case Scheme::kNone:
      return 0;
    case Scheme::kInt8Weight:
      return 0.08;
    case Scheme::kFp8Weight:
      return 0.2;
    case Scheme::kInt8Dynamic:
    case Scheme::kFp8Tensor:
    case Scheme::kFp8Row:
    case Scheme::kFp8Block:
    case Scheme::kMxfp8:
      return 0.25;
    case Scheme::kInt4Weight:
      return 0.6;
    case Scheme::kNvfp4:
      return 0.7;
  }
  LOG(FATAL) << "not a scheme";
}

// An output of zeros has an error of 1, and one that is unrelated has 1.4.
double RuinOfScheme(const Quantizer& quantizer) {
  if (quantizer.scheme() == Scheme::kNone) return 0;
  return quantizer.scheme() == Scheme::kInt4Weight || quantizer.scheme() == Scheme::kNvfp4 ? 0.9
                                                                                           : 0.5;
}

template <typename Limit>
double LargestOverSchemes(const Quantization& quantization, Limit limit_of) {
  double largest = limit_of(quantization.quantizer);
  for (const auto& [layer, quantizer] : quantization.layers)
    largest = std::max(largest, limit_of(quantizer));
  return largest;
}

double ToleranceOfPrecision(Precision precision) {
  if (precision == Precision::kFp16 || precision == Precision::kTf32) return kF16Tolerance;
  return precision == Precision::kBf16 ? kBF16Tolerance : kF32Tolerance;
}

}  // namespace

double ToleranceOfRounding(DType dtype) {
  if (Is16BitFloat(dtype)) return dtype == DType::kF16 ? kF16Tolerance : kBF16Tolerance;
  return ElementBits(dtype) <= 8 ? kRoundedGridTolerance : kF32Tolerance;
}

bool IsLossy(const Options& options) { return DefaultLossLimit(options) > 0; }

double DefaultLossLimit(const Options& options) {
  if (options.prune) return 0.9;
  if (options.quant.automatic)
    return options.quant.error_budget + ToleranceOfPrecision(options.dtype);
  double limit = LargestOverSchemes(options.quant, RuinOfScheme);
  if (options.dtype == Precision::kFp16 || options.dtype == Precision::kTf32)
    limit = std::max(limit, 0.1);
  if (options.dtype == Precision::kBf16) limit = std::max(limit, 0.3);
  return limit;
}

// Tensor cores add fp8 products in little more precision than f16 has.
double RoundingNoiseOf(const Options& options) {
  return std::max(kF16Tolerance, ToleranceOfPrecision(options.dtype)) / 5;
}

double ToleranceOfFormats(const Graph& graph) {
  double tolerance = kF32Tolerance;
  // Whether a value has been through a sum whose order an engine is free to choose.
  std::vector<bool> is_summed;
  for (const Node& node : graph.nodes) {
    const DType dtype = node.type.dtype;
    const bool contracts = node.op == Op::kLinear || node.op == Op::kMatMul ||
                           node.op == Op::kConv || node.op == Op::kAttention ||
                           node.op == Op::kPackedLinear;
    is_summed.push_back(contracts || std::ranges::any_of(node.operands, [&](Value operand) {
                          return is_summed[operand];
                        }));
    if (node.is_weight) continue;
    if (Is16BitFloat(dtype)) tolerance = std::max(tolerance, ToleranceOfRounding(dtype));
    // Tensor cores add fp8 products in little more precision than f16 has.
    if (dtype == DType::kF8E4M3) tolerance = std::max(tolerance, kF16Tolerance);
    const bool quantizes = node.op == Op::kCast && ElementBits(dtype) <= 8 &&
                           dtype != DType::kBool && IsFloat(graph[node.operands[0]].type.dtype);
    if (quantizes && is_summed.back()) tolerance = std::max(tolerance, kRoundedGridTolerance);
  }
  return tolerance;
}

double ToleranceOf(const Options& options, double of_formats) {
  double tolerance = std::max(of_formats, ToleranceOfPrecision(options.dtype));
  if (options.quant.automatic) tolerance += options.quant.error_budget * 2;
  return std::max(tolerance, LargestOverSchemes(options.quant, ToleranceOfScheme));
}

}  // namespace gauntlet
