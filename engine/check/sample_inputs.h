// Inputs for a model that comes with none.

#ifndef ENGINE_CHECK_SAMPLE_INPUTS_H_
#define ENGINE_CHECK_SAMPLE_INPUTS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "engine/program/program.h"

namespace gauntlet {

struct SampleSizes {
  std::map<std::string, int64_t> named;  // by the model's name for a dimension, or as "INPUT:AXIS"
  int64_t batch = 1;                     // for the other first axes
  int64_t other = 32;
};

// A dimension whose name is a formula of others, such as "past + sequence", is worked out. Floats
// are normal; masks are ones, positions count up, and other integers are small.
absl::StatusOr<std::vector<Tensor>> SampleInputs(const Program& program, const SampleSizes& sizes,
                                                 uint64_t seed);

// The sizes chosen for the dimensions that neither the model nor `sizes.named` fixes.
std::map<std::string, int64_t> OpenDimensionsOf(const Program& program, const SampleSizes& sizes);

// Normal floats times `scale`, or integers from 0 to `scale`.
Tensor RandomTensor(DType dtype, std::vector<int64_t> shape, uint64_t seed, double scale = 1);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_SAMPLE_INPUTS_H_
