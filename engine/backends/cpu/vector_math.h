// The float loops that dominate transformers, in forms that vectorize as wide as the processor can.

#ifndef ENGINE_BACKENDS_CPU_VECTOR_MATH_H_
#define ENGINE_BACKENDS_CPU_VECTOR_MATH_H_

#include <cstdint>

#include "engine/base/scalar_fn.h"

namespace gauntlet::cpu {

// As ApplyScalarFn with up to two operands, to within a few units in the last place.
void ApplyToFloats(ScalarFn fn, const float* a, const float* b, float* out, int64_t count);

// Combines `count` values, of which there may be none. Sums and products accumulate in double.
float CombineFloats(ScalarFn combiner, const float* values, int64_t count);

// Sets a score to -inf where `keep` is zero.
void HideScores(const float* keep, float* scores, int64_t count);

// In place. If every score is -inf, the results are zeros with `zero_if_empty`, else NaN.
void Softmax(float* scores, int64_t count, bool zero_if_empty);

// out[i] is the sum of a[i] * b[i] over the terms.
struct Factors {
  const float* a;
  const float* b;
};
void SumProducts(const Factors* terms, int64_t term_count, int64_t count, float* out);

// Writes a matrix of `rows` by `columns` as its transpose. The leading sizes count elements.
void TransposeFloats(const float* values, int64_t rows, int64_t columns, int64_t leading,
                     float* out, int64_t out_leading);

// As ReadElements and WriteElements.
void ReadFloats(DType dtype, const void* source, int64_t stride, int64_t count, float* out);
void WriteFloats(DType dtype, const float* values, int64_t count, void* destination, int64_t stride,
                 bool saturate = false);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_VECTOR_MATH_H_
