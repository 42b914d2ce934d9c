// Two rules apply to an fp32 model that the reference can run. Both use an output's *noise*: eight
// times its change when each sum and its terms move by four units in the last place.
//
// - If all elements are under 0.01 and the noise exceeds the tolerance, as where values cancel, the
//   noise becomes the tolerance. The result says so.
// - Elements under 2^-7 of the largest are also judged as a group, as are those under 2^-10, and so
//   on to 2^-19. A group counts if 1% of all elements are in it and reach 10^-5. If its error
//   exceeds both 0.25 and its noise, the model or a lossless cell is wrong.

#include "engine/check/small_values.h"

#include <algorithm>
#include <cmath>

#include "engine/base/elements.h"
#include "engine/check/definition.h"
#include "engine/compare/dwarfing.h"
#include "engine/compare/loss.h"
#include "engine/types/dtype.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

constexpr double kTiny = 1e-2;
// As shares of the largest value.
constexpr double kCeilings[] = {0x1p-7, 0x1p-10, 0x1p-13, 0x1p-16, 0x1p-19};
// A group needs this share of all elements. Fewer are probably large values that cancelled by
// chance.
constexpr double kLeastShareOfElements = 0.01;
// Runtimes approximate exp, erf and tanh to about 10^-7, and not relative to their results.
constexpr double kLeastSmallValue = 1e-5;
// The noise is one random draw.
constexpr double kNoiseMargin = 8;

double LargestWithoutFills(const std::vector<double>& values) {
  const std::vector<bool> fills = FillsIn(values);
  double largest = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!fills[i]) largest = std::max(largest, std::fabs(values[i]));
  }
  return largest;
}

bool AreAlikeFloats(const Tensor& a, const Tensor& b) {
  return IsFloat(a.dtype()) && a.dtype() == b.dtype() && a.shape() == b.shape();
}

}  // namespace

bool IsTiny(const Tensor& expected) {
  return IsFloat(expected.dtype()) && expected.size() > 0 &&
         LargestWithoutFills(ToVector<double>(expected)) < kTiny;
}

Deviation ErrorOfSmallValues(const Tensor& actual, const Tensor& expected) {
  if (!AreAlikeFloats(actual, expected)) return {};
  std::vector<double> got = ToVector<double>(actual);
  std::vector<double> wanted = ToVector<double>(expected);
  const double largest = LargestWithoutFills(wanted);
  Deviation worst;
  for (const double ceiling : kCeilings) {
    double small = 0;
    for (size_t i = 0; i < wanted.size(); ++i) {
      const bool is_small = std::fabs(wanted[i]) < largest * ceiling;
      if (!is_small) got[i] = wanted[i] = 0;
      small += std::fabs(wanted[i]) >= kLeastSmallValue ? 1 : 0;
    }
    if (small == 0 || small < kLeastShareOfElements * static_cast<double>(wanted.size())) break;
    const Tensor sides[] = {FromVector(DType::kF64, actual.shape(), got),
                            FromVector(DType::kF64, actual.shape(), wanted)};
    Deviation deviation = DeviationOf({sides, 1}, {sides + 1, 1});
    if (deviation.error > worst.error) worst = std::move(deviation);
  }
  return worst;
}

absl::StatusOr<std::vector<RoundingNoise>> MeasureRoundingNoise(const Program& program,
                                                                std::span<const Tensor> inputs,
                                                                std::span<const Tensor> expected) {
  Definition definition(program, {});
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> plain, definition.Outputs(inputs));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> noisy,
                        definition.Outputs(inputs, {.has_f32_noise = true}));
  std::vector<RoundingNoise> noise(expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!AreAlikeFloats(plain[i], expected[i]) || !AreAlikeFloats(noisy[i], expected[i])) continue;
    // The noise is added to what is expected, so that both errors are relative to the same values.
    std::vector<double> values = ToVector<double>(expected[i]);
    const std::vector<double> from = ToVector<double>(plain[i]);
    const std::vector<double> to = ToVector<double>(noisy[i]);
    for (size_t j = 0; j < values.size(); ++j) {
      if (std::isfinite(to[j] - from[j])) values[j] += to[j] - from[j];
    }
    const Tensor moved = FromVector(expected[i].dtype(), expected[i].shape(), values);
    noise[i] = {kNoiseMargin * ErrorOf(moved, expected[i]).error,
                kNoiseMargin * ErrorOfSmallValues(moved, expected[i]).error};
  }
  return noise;
}

}  // namespace gauntlet
