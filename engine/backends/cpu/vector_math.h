// The float functions that dominate transformers, in forms that vectorize. The C library's do not.

#ifndef ENGINE_BACKENDS_CPU_VECTOR_MATH_H_
#define ENGINE_BACKENDS_CPU_VECTOR_MATH_H_

#include <cstdint>

#include "engine/base/scalar_fn.h"

namespace gauntlet::cpu {

// As ApplyScalarFn, to within a few units in the last place.
void ApplyToFloats(ScalarFn fn, const float* a, const float* b, const float* c, float* out,
                   int64_t count);

// Combines `count` values, of which there may be none. Sums and products accumulate in double.
float CombineFloats(ScalarFn combiner, const float* values, int64_t count);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_VECTOR_MATH_H_
