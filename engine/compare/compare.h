// How far tensors are from the expected ones: as a whole, or element by element.

#ifndef ENGINE_COMPARE_COMPARE_H_
#define ENGINE_COMPARE_COMPARE_H_

#include <optional>
#include <span>
#include <string>

#include "engine/types/tensor.h"

namespace gauntlet {

struct Deviation {
  double error = 0;  // infinite for another type or shape, or a NaN or infinity out of place
  int output = 0;
  std::string detail;  // the worst element, or what else is wrong
};

// The deviation of the worst output. For floats, the error is the larger of
//
//   norm(actual - expected) / norm(expected)
//   max|actual - expected| / max|expected| / 4
//
// For integers it is the share of elements that differ, and at least 0.001 if any do.
Deviation DeviationOf(std::span<const Tensor> actual, std::span<const Tensor> expected);

// An element may be off by absolute + relative * |its value| + of_largest * the largest finite
// expected value. Integers, NaNs and infinities must match exactly.
struct Allowance {
  double absolute = 0;
  double relative = 0;
  double of_largest = 0;
};

// Describes the first difference in number, type or value that is not allowed.
std::optional<std::string> FirstDifference(std::span<const Tensor> actual,
                                           std::span<const Tensor> expected,
                                           const Allowance& allowance = {});

}  // namespace gauntlet

#endif  // ENGINE_COMPARE_COMPARE_H_
