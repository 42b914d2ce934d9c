// Matmuls of a few 16-bit rows with quantized weights, which are decoded in registers.
//
// The weights are the 16-row operand of the tensor-core instruction and the activations its 8
// columns. A dot product does not depend on the order of its terms, so each thread takes whichever
// 16 bytes are quickest to load, and reads the activations in the same order.

#pragma once

#include "engine/backends/cuda/kernels/mma.cuh"

template <typename Format>
struct StoredAs {
  using Type = U16;
};
template <>
struct StoredAs<F32> {
  using Type = float;
};
template <typename Format>
using Stored = typename StoredAs<Format>::Type;

// The kind of code says what the scales and zeros are.
struct PackedWeights {
  const U8* codes;
  const void* scales;
  const void* zeros;
};

// Each kind of code turns a word into pairs of 16-bit floats, and states what those pairs mean.
struct Int8Codes {
  static constexpr int kPerByte = 1;
  template <typename Format>
  static constexpr float kGain = 1;

  static float Decode(U8 byte, int) { return static_cast<signed char>(byte); }

  // Putting a byte in the low mantissa bits of a large float adds exactly its value.
  template <typename Format>
  static void ToPairs(U32 word, U32* pairs) {
    word ^= 0x80808080;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if constexpr (kIsF16<Format>) {
        asm("sub.f16x2 %0, %1, %2;"
            : "=r"(pairs[i])
            : "r"(__byte_perm(word, 0x64, 0x4140 + 0x202 * i)), "r"(0x64806480));
      } else {
        const float first =
            __uint_as_float(__byte_perm(word, 0x4B000000, 0x7440 + 2 * i)) - 8388736.0F;
        const float second =
            __uint_as_float(__byte_perm(word, 0x4B000000, 0x7441 + 2 * i)) - 8388736.0F;
        pairs[i] = __byte_perm(__float_as_uint(first), __float_as_uint(second), 0x7632);
      }
    }
  }
};

struct Fp8Codes {
  static constexpr int kPerByte = 1;
  template <typename Format>
  static constexpr float kGain = kIsF16<Format> ? 256 : 1;

  static float Decode(U8 byte, int) { return F8E4M3::Decode(byte); }

  // Moving the bits into a wider float gives the value times a power of two.
  template <typename Format>
  static void ToPairs(U32 word, U32* pairs) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const U32 high = __byte_perm(word, 0, 0x1404 + 0x2020 * i);
      pairs[i] = (high & 0x80008000) | (high & 0x7F007F00) >> (kIsF16<Format> ? 1 : 4);
      if constexpr (!kIsF16<Format>) {
        asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(pairs[i]) : "r"(0x7B807B80), "r"(0x80008000));
      }
    }
  }
};

struct Int4Codes {
  static constexpr int kPerByte = 2;
  template <typename Format>
  static constexpr float kBias = kIsF16<Format> ? 1024 : 128;

  static float Decode(U8 byte, int which) { return byte >> 4 * which & 15; }

  // Pair i is codes i and i + 4, each plus kBias.
  template <typename Format>
  static void ToPairs(U32 word, U32* pairs) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      // (a & b) | c in one instruction. The compiler would use two, as there are two literals.
      asm("lop3.b32 %0, %1, 0x000F000F, %2, 0xEA;"
          : "=r"(pairs[i])
          : "r"(word >> 4 * i), "r"(kIsF16<Format> ? 0x64006400 : 0x43004300));
    }
  }
};

constexpr int kGroup = 128;

// What a thread needs of one group of its two weight rows.
template <typename Codes>
struct GroupShare {
  static constexpr bool kIsGrouped = Codes::kPerByte == 2;
  static constexpr int kLoads = 2 / Codes::kPerByte;
  using Words = Vector<U32, 4>;

  Words words[kLoads][2];
  float2 lines[2];  // scale and offset

  static int VectorOf(int group, int load) { return (group * kLoads + load) * 4 + threadIdx.x % 4; }

  template <int kDepth>
  void Load(PackedWeights weights, const I64 (&column)[2], int group) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const auto* row =
          reinterpret_cast<const Words*>(weights.codes + column[i] * (kDepth / Codes::kPerByte));
#pragma unroll
      for (int load = 0; load < kLoads; ++load)
        words[load][i] = LoadOnce(row + VectorOf(group, load));
      if constexpr (kIsGrouped)
        lines[i] =
            static_cast<const float2*>(weights.scales)[column[i] * (kDepth / kGroup) + group];
    }
  }

  template <typename Format, int kDepth>
  void AddProducts(const Words* x_row, int group, float (&total)[4]) const {
    float dot[4] = {};
    float x_sum[4] = {};
#pragma unroll
    for (int i = 0; i < kLoads * 4; ++i) {
      const int vector = VectorOf(group, i / 4);
      const int word = i % 4;
      U32 upper[4];
      U32 lower[4];
      Codes::template ToPairs<Format>(words[i / 4][0].lane[word], upper);
      Codes::template ToPairs<Format>(words[i / 4][1].lane[word], lower);
      if constexpr (kIsGrouped) {
        constexpr U32 kOnes = kIsF16<Format> ? 0x3C003C00 : 0x3F803F80;
        const Words v = x_row[vector * 4 + word];
#pragma unroll
        for (int j = 0; j < 2; ++j) {
          const U32 b0 = __byte_perm(v.lane[j], v.lane[j + 2], 0x5410);
          const U32 b1 = __byte_perm(v.lane[j], v.lane[j + 2], 0x7632);
          MultiplyAdd<Format>(dot, {upper[2 * j], lower[2 * j], upper[2 * j + 1], lower[2 * j + 1]},
                              b0, b1);
          MultiplyAdd<Format>(x_sum, {kOnes, kOnes, kOnes, kOnes}, b0, b1);
        }
      } else {
        const Words v = x_row[vector * 2 + word / 2];
        MultiplyAdd<Format>(total, {upper[0], lower[0], upper[1], lower[1]}, v.lane[word % 2 * 2],
                            v.lane[word % 2 * 2 + 1]);
      }
    }
    if constexpr (kIsGrouped) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        total[i] += lines[i / 2].x * (dot[i] - Codes::template kBias<Format> * x_sum[i]) +
                    lines[i / 2].y * x_sum[i];
      }
    }
  }

  template <typename Format>
  static float Finished(float sum, PackedWeights weights, int column) {
    if constexpr (kIsGrouped) {
      return sum;
    } else {
      return sum * Codes::template kGain<Format> *
             static_cast<const float*>(weights.scales)[column];
    }
  }

  // From element `first` of the matrix on.
  template <int kDepth>
  static void DecodeEight(PackedWeights weights, I64 first, float (&values)[8]) {
    const auto bytes = *reinterpret_cast<const Vector<U8, 8 / Codes::kPerByte>*>(
        weights.codes + first / Codes::kPerByte);
    const float2 line = kIsGrouped
                            ? static_cast<const float2*>(weights.scales)[first / kGroup]
                            : float2{static_cast<const float*>(weights.scales)[first / kDepth], 0};
#pragma unroll
    for (int i = 0; i < 8; ++i)
      values[i] = Codes::Decode(bytes.lane[i / Codes::kPerByte], i % 2) * line.x + line.y;
  }
};

// A block of kWarps warps makes 16 columns of 8 rows. Each warp has kAhead groups on their way from
// memory. kDepth is a multiple of kGroup, but for the codes of grouped_gemm.cuh.
template <typename Format, typename Codes, int kDepth, int kWarps, int kAhead>
void PackedGemm(const U16* x, PackedWeights weights, const U16* bias, U16* out, int rows,
                int columns) {
  using Share = GroupShare<Codes>;
  constexpr int kGroups = (kDepth + kGroup - 1) / kGroup;
  constexpr int kStride = kAhead * kWarps;

  const int row_tiles = (rows + 7) / 8;
  const int first_row = blockIdx.x % row_tiles * 8;
  const int first_column = blockIdx.x / row_tiles * 16;
  const int warp = threadIdx.x / 32 % kWarps;
  const int g = threadIdx.x % 32 / 4;
  const int t = threadIdx.x % 4;
  const I64 column[2] = {min(first_column + g, columns - 1),
                         min(first_column + g + 8, columns - 1)};
  const auto* x_row = reinterpret_cast<const typename Share::Words*>(
      x + static_cast<I64>(min(first_row + g, rows - 1)) * kDepth);

  // No kernel writes the weights, so these loads overlap the end of the previous one.
  Share ahead[kAhead];
#pragma unroll
  for (int i = 0; i < kAhead; ++i) {
    if (kGroups % kStride == 0 || i * kWarps + warp < kGroups)
      ahead[i].template Load<kDepth>(weights, column, i * kWarps + warp);
  }
  AwaitPreviousKernel();
  float total[4] = {};
#pragma unroll 2
  for (int first = 0; first < kGroups; first += kStride) {
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      const int group = first + i * kWarps + warp;
      // Without this branch, the loads of x for all the groups ahead can start together.
      if (kGroups % kStride != 0 && group >= kGroups) break;
      ahead[i].template AddProducts<Format, kDepth>(x_row, group, total);
      if ((kGroups % kStride == 0 ? first : group) + kStride < kGroups)
        ahead[i].template Load<kDepth>(weights, column, group + kStride);
    }
  }

  __shared__ float of_warp[kWarps][8][17];
#pragma unroll
  for (int i = 0; i < 4; ++i) of_warp[warp][2 * t + i % 2][g + i / 2 * 8] = total[i];
  __syncthreads();
  const int row = first_row + threadIdx.x / 16;
  const int n = first_column + threadIdx.x % 16;
  if (threadIdx.x >= 128 || row >= rows || n >= columns) return;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kWarps; ++i) sum += of_warp[i][threadIdx.x / 16][threadIdx.x % 16];
  sum = Share::template Finished<Format>(sum, weights, n);
  out[static_cast<I64>(row) * columns + n] =
      Format::Encode(bias == nullptr ? sum : sum + Format::Decode(bias[n]));
}

// The whole weight matrix, eight elements to a thread, for a library GEMM of many rows.
template <typename Format, typename Codes, int kDepth>
void DecodeWeights(PackedWeights weights, Stored<Format>* out, I64 count) {
  const I64 first = (static_cast<I64>(blockIdx.x) * blockDim.x + threadIdx.x) * 8;
  AwaitPreviousKernel();
  if (first >= count) return;
  float values[8];
  GroupShare<Codes>::template DecodeEight<kDepth>(weights, first, values);
  Vector<Stored<Format>, 8> codes;
#pragma unroll
  for (int i = 0; i < 8; ++i) codes.lane[i] = Format::Encode(values[i]);
  *reinterpret_cast<decltype(codes)*>(out + first) = codes;
}
