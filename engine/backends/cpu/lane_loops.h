// The interpreter's common instructions as vector loops over its registers.

#ifndef ENGINE_BACKENDS_CPU_LANE_LOOPS_H_
#define ENGINE_BACKENDS_CPU_LANE_LOOPS_H_

#include <cstdint>

#include "engine/base/scalar_fn.h"

namespace gauntlet::cpu {

// The type in which a register holds `dtype`: its compute type, but i32 where that is wide enough.
DType LaneOf(DType dtype);

// A matrix with dense rows.
struct Lanes {
  char* data;
  int64_t row_bytes;  // zero if one row stands for all

  char* Row(int64_t row) const { return data + row * row_bytes; }
};

using LaneLoop = void (*)(const Lanes* operands, Lanes out, int64_t rows, int64_t columns);

// Each of these gives null where there is no such loop, and Unchanged, which copies lanes of four
// bytes, where the values stay as they are.
void Unchanged(const Lanes* operands, Lanes out, int64_t rows, int64_t columns);

// `dtype` is that of the last operand. Operand i has one value in each row if bit i of `scalars` is
// set.
LaneLoop MapLoop(ScalarFn fn, DType dtype, unsigned scalars);
LaneLoop CastLoop(DType from, DType to);
// Between dense memory and a register.
LaneLoop LoadLoop(DType dtype);
LaneLoop StoreLoop(DType dtype);

// It wraps.
int32_t SumOfIntegers(const int32_t* values, int64_t count);

// The sum of each column, accumulated in double. `leading` counts elements.
void SumColumns(const float* values, int64_t rows, int64_t leading, int64_t columns, float* out);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_LANE_LOOPS_H_
