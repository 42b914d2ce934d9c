// What goes around oneDNN's product of u8 by i8, to make it exact for any bytes.

#ifndef ENGINE_BACKENDS_CPU_BYTE_LOOPS_H_
#define ENGINE_BACKENDS_CPU_BYTE_LOOPS_H_

#include <cstdint>

namespace gauntlet::cpu {

// Adds 128 to signed bytes. Its products are taken off the sums again. `out` may be `a`.
void MakeUnsigned(const char* a, int64_t count, char* out);

// Writes the low seven bits of each byte, and then the top bit of each. Two products of seven bits
// by eight cannot saturate 16. `out` may be `a`.
void SplitTopBits(const char* a, int64_t count, char* out);

// out = sums + 128 * more. It wraps, as the sums do.
void AddTimes128(const int32_t* sums, const int32_t* more, int64_t count, int32_t* out);

int32_t SumOfBytes(const int8_t* values, int64_t stride, int64_t count);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_BYTE_LOOPS_H_
