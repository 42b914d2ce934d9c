// How far a tensor is from the one that was expected.

#ifndef ENGINE_REFERENCE_COMPARE_H_
#define ENGINE_REFERENCE_COMPARE_H_

#include <optional>
#include <span>
#include <string>

#include "engine/api/tensor.h"

namespace gauntlet {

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

#endif  // ENGINE_REFERENCE_COMPARE_H_
