// Outputs, and parts of them, whose relative error misleads because they are small.

#ifndef ENGINE_CHECK_SMALL_VALUES_H_
#define ENGINE_CHECK_SMALL_VALUES_H_

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/compare/compare.h"
#include "engine/program/program.h"

namespace gauntlet {

// Whether the tensor is so small that it could be rounding noise from larger values that cancelled.
bool IsTiny(const Tensor& expected);

// Small elements hardly affect an output's relative error, so this measures them apart. It groups
// those under 2^-7 of the largest expected value, under 2^-10, and so on, and returns the worst
// group's error. Groups with few elements are ignored.
Deviation ErrorOfSmallValues(const Tensor& actual, const Tensor& expected);
// Above this error, the small values count as lost.
inline constexpr double kRuinOfSmallValues = 0.25;

// The errors that the order of its f32 sums can give an output, with a margin.
struct RoundingNoise {
  double of_all = 0;
  double of_small_values = 0;
};
// By output. It runs the reference twice.
absl::StatusOr<std::vector<RoundingNoise>> MeasureRoundingNoise(const Program& program,
                                                                std::span<const Tensor> inputs,
                                                                std::span<const Tensor> expected);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_SMALL_VALUES_H_
