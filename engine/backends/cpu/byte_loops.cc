#include "engine/backends/cpu/byte_loops.h"

#include "engine/backends/cpu/wide_vectors.h"

namespace gauntlet::cpu {

GAUNTLET_WIDE_VECTORS void MakeUnsigned(const char* a, int64_t count, char* out) {
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<char>(a[i] ^ 0x80);
}

GAUNTLET_WIDE_VECTORS void SplitTopBits(const char* a, int64_t count, char* out) {
  for (int64_t i = 0; i < count; ++i) out[count + i] = static_cast<char>(a[i] >> 7 & 1);
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<char>(a[i] & 0x7F);
}

GAUNTLET_WIDE_VECTORS void AddTimes128(const int32_t* sums, const int32_t* more, int64_t count,
                                       int32_t* out) {
  for (int64_t i = 0; i < count; ++i)
    out[i] = static_cast<int32_t>(sums[i] + 128U * static_cast<uint32_t>(more[i]));
}

GAUNTLET_WIDE_VECTORS int32_t SumOfBytes(const int8_t* values, int64_t stride, int64_t count) {
  uint32_t sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += values[i * stride];
  return static_cast<int32_t>(sum);
}

}  // namespace gauntlet::cpu
