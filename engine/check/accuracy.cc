#include "engine/check/accuracy.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "engine/base/dtype.h"
#include "engine/base/elements.h"

namespace gauntlet {
namespace {

using Scheme = Quantizer::Scheme;

// Each is some twenty roundings of the format, or more for f32, which long sums dominate.
constexpr double kF32Tolerance = 1e-4;
constexpr double kF16Tolerance = 1e-2;
constexpr double kBF16Tolerance = 8e-2;
// One rounding that goes the other way moves a value by a whole step of an 8-bit grid.
constexpr double kRoundedGridTolerance = 5e-2;
// Below this, what is expected counts as zero, and the error is in effect absolute.
constexpr double kSmallestMagnitude = 1e-6;

// Indexed by Scheme. An error of 0.25 is a cosine of 0.97.
constexpr double kSchemeTolerances[] = {0, 0.08, 0.25, 0.6, 0.2, 0.25, 0.25, 0.25, 0.25, 0.7};

template <typename T>
std::string ElementText(size_t index, T actual, T expected) {
  return absl::StrCat("element ", index, " is ", actual, ", not ", expected);
}

Deviation OfIntegers(const Tensor& actual, const Tensor& expected) {
  const std::vector<int64_t> a = ToVector<int64_t>(actual);
  const std::vector<int64_t> e = ToVector<int64_t>(expected);
  Deviation deviation;
  int64_t differing = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != e[i] && differing++ == 0) deviation.detail = ElementText(i, a[i], e[i]);
  }
  if (differing > 0)
    deviation.error =
        std::max(1e-3, static_cast<double>(differing) / static_cast<double>(a.size()));
  return deviation;
}

Deviation OfFloats(const Tensor& actual, const Tensor& expected) {
  const std::vector<double> a = ToVector<double>(actual);
  const std::vector<double> e = ToVector<double>(expected);
  double largest = kSmallestMagnitude;
  for (double value : e)
    largest = std::isfinite(value) ? std::max(largest, std::fabs(value)) : largest;
  double squared_difference = 0;
  double squared_expected = 0;
  double worst = 0;
  size_t worst_index = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (!std::isfinite(a[i]) || !std::isfinite(e[i])) {
      if (a[i] == e[i] || (std::isnan(a[i]) && std::isnan(e[i]))) continue;
      return {HUGE_VAL, 0, ElementText(i, a[i], e[i])};
    }
    const double difference = std::fabs(a[i] / largest - e[i] / largest);
    squared_difference += difference * difference;
    squared_expected += e[i] / largest * (e[i] / largest);
    if (difference > worst) std::tie(worst, worst_index) = std::pair(difference, i);
  }
  if (worst == 0) return {};
  return {std::max(std::sqrt(squared_difference / std::max(squared_expected, 1.0)), worst / 4), 0,
          ElementText(worst_index, a[worst_index], e[worst_index])};
}

}  // namespace

Deviation DeviationOf(std::span<const Tensor> actual, std::span<const Tensor> expected) {
  if (actual.size() != expected.size())
    return {HUGE_VAL, 0, absl::StrCat(actual.size(), " outputs, not ", expected.size())};
  Deviation furthest;
  for (int i = 0; i < std::ssize(actual); ++i) {
    const Tensor& a = actual[i];
    const Tensor& e = expected[i];
    if (a.dtype() != e.dtype() || a.shape() != e.shape()) {
      return {HUGE_VAL, i,
              absl::StrCat("it is ", TypeText(a.dtype(), a.shape()), ", not ",
                           TypeText(e.dtype(), e.shape()))};
    }
    Deviation deviation = IsFloat(a.dtype()) ? OfFloats(a, e) : OfIntegers(a, e);
    deviation.output = i;
    if (deviation.error > furthest.error) furthest = std::move(deviation);
  }
  return furthest;
}

double ToleranceOfFormats(const Graph& graph) {
  double tolerance = kF32Tolerance;
  // Whether a value has been through a sum whose order an engine is free to choose.
  std::vector<bool> is_summed;
  for (const Node& node : graph.nodes) {
    const DType dtype = node.type.dtype;
    const bool contracts = node.op == Op::kLinear || node.op == Op::kMatMul ||
                           node.op == Op::kConv || node.op == Op::kAttention;
    is_summed.push_back(contracts || std::ranges::any_of(node.operands, [&](Value operand) {
                          return is_summed[operand];
                        }));
    if (node.is_weight) continue;
    if (Is16BitFloat(dtype))
      tolerance = std::max(tolerance, dtype == DType::kF16 ? kF16Tolerance : kBF16Tolerance);
    // Tensor cores add fp8 products in little more precision than f16 has.
    if (dtype == DType::kF8E4M3) tolerance = std::max(tolerance, kF16Tolerance);
    const bool quantizes = node.op == Op::kCast && ElementBits(dtype) <= 8 &&
                           dtype != DType::kBool && IsFloat(graph[node.operands[0]].type.dtype);
    if (quantizes && is_summed.back()) tolerance = std::max(tolerance, kRoundedGridTolerance);
  }
  return tolerance;
}

double ToleranceOf(const Options& options, double of_formats) {
  double tolerance = std::max(of_formats, kF32Tolerance);
  if (options.dtype == Precision::kFp16 || options.dtype == Precision::kTf32)
    tolerance = std::max(tolerance, kF16Tolerance);
  if (options.dtype == Precision::kBf16) tolerance = std::max(tolerance, kBF16Tolerance);
  if (options.quant.automatic) tolerance += options.quant.error_budget * 2;
  const auto of_scheme = [](const Quantizer& quantizer) {
    return kSchemeTolerances[static_cast<int>(quantizer.scheme())];
  };
  for (const auto& layer : options.quant.layers)
    tolerance = std::max(tolerance, of_scheme(layer.second));
  return std::max(tolerance, of_scheme(options.quant.quantizer));
}

}  // namespace gauntlet
