// An f32 matrix product for processors with AVX-512. The BLAS copies both operands of every call,
// which is slow for small tiles, and takes its AVX2 code on processors that it does not know.

#ifndef ENGINE_BACKENDS_CPU_GEMM_AVX512_H_
#define ENGINE_BACKENDS_CPU_GEMM_AVX512_H_

#include <cstdint>

namespace gauntlet::cpu {

bool HasAvx512();

// Strides count elements.
struct StridedMatrix {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

// out [rows, columns] = scale * a [rows, depth] * b [depth, columns], where depth is above zero and
// one stride of `b` is 1.
void MultiplyWithAvx512(StridedMatrix a, StridedMatrix b, int64_t rows, int64_t columns,
                        int64_t depth, float scale, float* out, int64_t out_leading);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_GEMM_AVX512_H_
