// Loops over rows of weights in Scaling::kGroups, in vectors as wide as the processor has.

#ifndef ENGINE_BACKENDS_CPU_PACKED_ROWS_H_
#define ENGINE_BACKENDS_CPU_PACKED_ROWS_H_

#include <cstdint>

namespace gauntlet::cpu {

// A weight is code * scale + offset. All arrays are dense, and need no alignment.
struct PackedRows {
  const uint8_t* codes;
  const float* scales;  // [count, depth / group_size], as the offsets are
  const float* offsets;
  int64_t count;
  int64_t depth;
  int64_t group_size;  // a power of two, from 16
  int bits;
  int most_lanes = 16;  // a test can so reach the code of older processors
};

// `out` is [count, depth].
void DecodeRows(const PackedRows& weights, float* out);

// out [rows, count] = x [rows, depth] * weights^T, where the rows of `out` are `out_leading` apart.
// Weights are decoded in registers, once for every four rows.
void MultiplyByRows(const float* x, int64_t rows, const PackedRows& weights, float* out,
                    int64_t out_leading);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_PACKED_ROWS_H_
