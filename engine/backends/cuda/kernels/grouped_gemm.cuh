// Matmuls of a few rows with weights in Scaling::kGroups, as a model's file has them.

#pragma once

#include "engine/backends/cuda/kernels/packed_gemm.cuh"

// The kinds of zero point, besides floats of some format.
struct MiddleZeros {};
struct PackedZeros {};

template <typename Zeros>
constexpr bool kAreFloats = true;
template <>
constexpr bool kAreFloats<MiddleZeros> = false;
template <>
constexpr bool kAreFloats<PackedZeros> = false;

template <typename Zeros>
constexpr bool kArePacked = false;
template <>
constexpr bool kArePacked<PackedZeros> = true;

template <int kCodeBits, int kGroupSize, typename Scales, typename Zeros>
struct GroupedCodes {
  static constexpr int kBits = kCodeBits;
  static constexpr U32 kMask = (1 << kBits) - 1;

  // A group's scale and zero point. They are decoded only when used, so that loading them early
  // makes no thread wait.
  struct Line {
    Stored<Scales> stored_scale;
    Stored<Zeros> stored_zero;
    U8 zero_byte;

    float scale() const { return Scales::Decode(stored_scale); }
    // `k` is a position in the group.
    float zero(int k) const {
      if constexpr (kAreFloats<Zeros>) {
        return Zeros::Decode(stored_zero);
      } else {
        return kArePacked<Zeros> ? zero_byte >> k / kGroupSize * kBits % 8 & kMask : kMask / 2 + 1;
      }
    }
  };

  template <int kDepth>
  static Line LineAt(PackedWeights weights, I64 column, int k) {
    constexpr int kGroups = kDepth / kGroupSize;
    const int group = k / kGroupSize;
    Line line{static_cast<const Stored<Scales>*>(weights.scales)[column * kGroups + group]};
    if constexpr (kAreFloats<Zeros>)
      line.stored_zero = static_cast<const Stored<Zeros>*>(weights.zeros)[column * kGroups + group];
    if constexpr (kArePacked<Zeros>) {
      constexpr int kRowBytes = (kGroups * kBits + 7) / 8;
      line.zero_byte =
          static_cast<const U8*>(weights.zeros)[column * kRowBytes + group * kBits / 8];
    }
    return line;
  }

  // Decodes eight codes, from bit `first` of `words` on. Putting a code in the low bits of the
  // float 2^23 gives exactly 2^23 + code.
  static void ToFloats(const U32* words, int first, float scale, float zero, float (&values)[8]) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int bit = first + i * kBits;
      const float large = __uint_as_float((words[bit / 32] >> bit % 32 & kMask) | 0x4B000000);
      values[i] = (kAreFloats<Zeros> ? large - 0x1p23F - zero : large - (0x1p23F + zero)) * scale;
    }
  }

  // The same, where pair i is weights i and i + 4.
  template <typename Format>
  static void ToPairs(const U32* words, int first, float scale, float zero, U32 (&pairs)[4]) {
    if constexpr (kBits == 4 && !kAreFloats<Zeros>) {
      // The difference is exact in 16 bits, so only the product rounds.
      const float offset = -(Int4Codes::kBias<Format> + zero);
      const U32 offsets = EncodePair<Format>(offset, offset);
      const U32 scales = EncodePair<Format>(scale, scale);
      Int4Codes::ToPairs<Format>(words[first / 32], pairs);
#pragma unroll
      for (U32& pair : pairs) {
        if constexpr (kIsF16<Format>) {
          asm("add.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(offsets));
          asm("mul.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(scales));
        } else {
          asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(pair) : "r"(0x3F803F80), "r"(offsets));
          asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(pair) : "r"(scales), "r"(0x80008000));
        }
      }
    } else {
      float values[8];
      ToFloats(words, first, scale, zero, values);
#pragma unroll
      for (int i = 0; i < 4; ++i) pairs[i] = EncodePair<Format>(values[i], values[i + 4]);
    }
  }

  // The weights of a column from `k` on, which is a multiple of 8.
  template <int kDepth>
  static void DecodeEight(PackedWeights weights, I64 column, int k, float (&values)[8]) {
    const U8* bytes = weights.codes + (column * kDepth + k) / 8 * kBits;
    Vector<U32, (kBits + 3) / 4> words;
    if constexpr (kBits == 2) {
      words.lane[0] = *reinterpret_cast<const U16*>(bytes);
    } else {
      words = *reinterpret_cast<const decltype(words)*>(bytes);
    }
    const Line line = LineAt<kDepth>(weights, column, k);
    ToFloats(words.lane, 0, line.scale(), line.zero(k), values);
  }
};

// For each of its two rows, a thread has 32 neighbouring weights of 128. The matrix instruction
// adds across threads, whose groups may differ. So weights are scaled before it, not after.
template <int kBits, int kGroupSize, typename Scales, typename Zeros>
struct GroupShare<GroupedCodes<kBits, kGroupSize, Scales, Zeros>> {
  using Codes = GroupedCodes<kBits, kGroupSize, Scales, Zeros>;
  using Words = Vector<U32, 4>;
  static constexpr int kLines = kGroupSize < 32 ? 2 : 1;

  Vector<U32, kBits> words[2];
  typename Codes::Line lines[2][kLines];

  static int FirstOf(int group) { return group * kGroup + threadIdx.x % 4 * 32; }

  // Past the end of the depth, it reads the last weights again. They are multiplied by zeros.
  template <int kDepth>
  void Load(PackedWeights weights, const I64 (&column)[2], int group) {
    const int k = min(FirstOf(group), kDepth - 32);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const U8* bytes = weights.codes + (column[i] * kDepth + k) / 8 * kBits;
      if constexpr (kBits == 2) {
        words[i] = *reinterpret_cast<const Vector<U32, kBits>*>(bytes);
      } else {
#pragma unroll
        for (int word = 0; word < kBits; word += 4) {
          const Words loaded = LoadOnce(reinterpret_cast<const Words*>(bytes) + word / 4);
#pragma unroll
          for (int j = 0; j < 4; ++j) words[i].lane[word + j] = loaded.lane[j];
        }
      }
#pragma unroll
      for (int line = 0; line < kLines; ++line)
        lines[i][line] = Codes::template LineAt<kDepth>(weights, column[i], k + 16 * line);
    }
  }

  template <typename Format, int kDepth>
  void AddProducts(const Words* x_row, int group, float (&total)[4]) const {
    const int first = FirstOf(group);
#pragma unroll
    for (int eight = 0; eight < 4; ++eight) {
      U32 pairs[2][4];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const int which = eight * kLines / 4;
        const auto& line = lines[i][which];
        Codes::template ToPairs<Format>(words[i].lane, eight * 8 * kBits, line.scale(),
                                        line.zero(first + 16 * which), pairs[i]);
      }
      const Words x = LoadIf(kDepth % kGroup == 0 || first < kDepth, x_row + first / 8 + eight);
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        MultiplyAdd<Format>(
            total, {pairs[0][2 * j], pairs[1][2 * j], pairs[0][2 * j + 1], pairs[1][2 * j + 1]},
            __byte_perm(x.lane[j], x.lane[j + 2], 0x5410),
            __byte_perm(x.lane[j], x.lane[j + 2], 0x7632));
      }
    }
  }

  template <typename Format>
  static float Finished(float sum, PackedWeights, int) {
    return sum;
  }

  template <int kDepth>
  static void DecodeEight(PackedWeights weights, I64 first, float (&values)[8]) {
    Codes::template DecodeEight<kDepth>(weights, first / kDepth, first % kDepth, values);
  }
};

// For f32 rows, which no tensor core takes exactly. A block has four warps, and each makes four
// columns of four rows. Its threads take the depth in turn, eight at a time.
template <typename Codes, int kDepth>
void GroupedGemmF32(const float* x, PackedWeights weights, const float* bias, float* out, int rows,
                    int columns) {
  const int row_tiles = (rows + 3) / 4;
  const int first_row = blockIdx.x % row_tiles * 4;
  const int first_column = blockIdx.x / row_tiles * 16 + threadIdx.x / 32 * 4;
  const int lane = threadIdx.x % 32;
  AwaitPreviousKernel();
  float totals[4][4] = {};
#pragma unroll 2
  for (int k = lane * 8; k < kDepth; k += 256) {
    float values[4][8];
#pragma unroll
    for (int column = 0; column < 4; ++column) {
      Codes::template DecodeEight<kDepth>(weights, min(first_column + column, columns - 1), k,
                                          values[column]);
    }
#pragma unroll
    for (int row = 0; row < 4; ++row) {
      if (first_row + row >= rows) break;
      const auto inputs = *reinterpret_cast<const Vector<float, 8>*>(
          x + static_cast<I64>(first_row + row) * kDepth + k);
#pragma unroll
      for (int i = 0; i < 32; ++i) totals[row][i % 4] += inputs.lane[i / 4] * values[i % 4][i / 4];
    }
  }
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int row = first_row + i / 4;
    const int column = first_column + i % 4;
    if (row >= rows) break;
    const float sum =
        ReduceAcross<32>(totals[i / 4][i % 4], [](float a, float b) { return a + b; });
    if (lane == i && column < columns)
      out[static_cast<I64>(row) * columns + column] = bias == nullptr ? sum : sum + bias[column];
  }
}
