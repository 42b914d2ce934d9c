#include "engine/backends/cpu/packed_rows.h"

#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace gauntlet::cpu {
namespace {

template <typename T>
T LoadUnaligned(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

// Each instruction set decodes the next kLanes weights. Vectors go by reference, as the way to pass
// them by value depends on the instruction set.

struct Avx512 {
  static constexpr int kLanes = 16;
  using Floats = float __attribute__((vector_size(64)));

  template <int kBits>
  [[gnu::target("avx512f")]] static void Decode(const uint8_t* bytes, float scale, float offset,
                                                Floats& weights) {
    constexpr __mmask16 kAll = 0xFFFF;
    if constexpr (kBits == 8) {
      const __m512i codes = _mm512_maskz_cvtepu8_epi32(kAll, LoadUnaligned<__m128i>(bytes));
      weights = _mm512_maskz_cvtepi32_ps(kAll, codes) * scale + offset;
    } else {
      // A permutation reads the low four bits of each index, so it can look up a code's weight.
      const __v16si lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
      const Floats table =
          __builtin_convertvector(lanes & ((1 << kBits) - 1), Floats) * scale + offset;
      __m512i words = _mm512_set1_epi32(LoadUnaligned<int32_t>(bytes));
      if constexpr (kBits == 4)
        words = _mm512_mask_set1_epi32(words, 0xFF00, LoadUnaligned<int32_t>(bytes + 4));
      const __v16si codes = reinterpret_cast<__v16si>(words) >> (lanes * kBits & 31);
      weights = _mm512_maskz_permutexvar_ps(kAll, reinterpret_cast<__m512i>(codes), table);
    }
  }
};

struct Avx2 {
  static constexpr int kLanes = 8;
  using Floats = float __attribute__((vector_size(32)));

  template <int kBits>
  [[gnu::target("avx2,fma")]] static void Decode(const uint8_t* bytes, float scale, float offset,
                                                 Floats& weights) {
    __v8si codes = {0, 1, 2, 3, 4, 5, 6, 7};
    if constexpr (kBits == 8) {
      codes = reinterpret_cast<__v8si>(
          _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(LoadUnaligned<int64_t>(bytes))));
    } else {
      const int32_t word =
          kBits == 4 ? LoadUnaligned<int32_t>(bytes) : LoadUnaligned<uint16_t>(bytes);
      codes = word >> codes * kBits & ((1 << kBits) - 1);
    }
    weights = __builtin_convertvector(codes, Floats) * scale + offset;
  }
};

struct Sse2 {
  static constexpr int kLanes = 4;
  using Floats = float __attribute__((vector_size(16)));

  template <int kBits>
  static void Decode(const uint8_t* bytes, float scale, float offset, Floats& weights) {
    const auto code = [&](int i) {
      return static_cast<float>(bytes[i * kBits / 8] >> i * kBits % 8 & ((1 << kBits) - 1));
    };
    weights = Floats{code(0), code(1), code(2), code(3)} * scale + offset;
  }
};

struct Decoding {
  template <typename Vectors, int kBits>
  void Run() const {
    const uint8_t* bytes = weights.codes;
    float* next = out;
    for (int64_t group = 0; group < weights.count * weights.depth / weights.group_size; ++group) {
      const float scale = weights.scales[group];
      const float offset = weights.offsets[group];
      for (int64_t k = 0; k < weights.group_size; k += Vectors::kLanes) {
        typename Vectors::Floats values;
        Vectors::template Decode<kBits>(bytes, scale, offset, values);
        std::memcpy(next, &values, sizeof values);
        bytes += Vectors::kLanes * kBits / 8;
        next += Vectors::kLanes;
      }
    }
  }

  PackedRows weights;
  float* out;
};

struct Multiplication {
  // A row is too short for the processor to see that the codes are one stream.
  static constexpr int64_t kPrefetchedBytes = 4096;

  template <typename Vectors, int kBits>
  void Run() const {
    // Weights that are decoded together share the work on their scale and offset.
    const bool has_pairs = weights.group_size % (2 * Vectors::kLanes) == 0;
    if (rows == 1 && has_pairs) return InBlocks<Vectors, kBits, 1, 4, 2>();
    if (rows == 1) return InBlocks<Vectors, kBits, 1, 4, 1>();
    InBlocks<Vectors, kBits, 4, 2, 1>();
  }

  template <typename Vectors, int kBits, int kRows, int kColumns, int kVectors>
  void InBlocks() const {
    for (int64_t column = 0; column < weights.count; column += kColumns) {
      for (int64_t row = 0; row < rows; row += kRows)
        Block<Vectors, kBits, kRows, kColumns, kVectors>(row, column);
    }
  }

  // A block past an edge repeats the last row or column.
  template <typename Vectors, int kBits, int kRows, int kColumns, int kVectors>
  void Block(int64_t first_row, int64_t first_column) const {
    using Floats = Vectors::Floats;
    constexpr int64_t kStep = int64_t{kVectors} * Vectors::kLanes;
    const auto row_of = [&](int i) { return std::min(first_row + i, rows - 1); };
    const auto column_of = [&](int j) { return std::min(first_column + j, weights.count - 1); };
    const int64_t row_bytes = weights.depth / 8 * kBits;
    const int group_bits = std::countr_zero(static_cast<uint64_t>(weights.group_size));
    const int64_t groups = weights.depth >> group_bits;
    uintptr_t ahead =
        reinterpret_cast<uintptr_t>(weights.codes + first_column * row_bytes) + kPrefetchedBytes;
    Floats sums[kRows][kColumns] = {};
    for (int64_t k = 0, byte = 0; k < weights.depth; k += kStep, byte += kStep * kBits / 8) {
      __builtin_prefetch(std::bit_cast<const void*>(ahead));
      ahead += kColumns * kStep * kBits / 8;
#pragma GCC unroll 8
      for (int part = 0; part < kColumns * kVectors; ++part) {
        const int j = part / kVectors;
        const int64_t first = part % kVectors * Vectors::kLanes;
        const int64_t line = column_of(j) * groups + (k >> group_bits);
        Floats values;
        Vectors::template Decode<kBits>(
            weights.codes + column_of(j) * row_bytes + byte + first * kBits / 8,
            weights.scales[line], weights.offsets[line], values);
#pragma GCC unroll 4
        for (int i = 0; i < kRows; ++i) {
          Floats inputs;
          std::memcpy(&inputs, x + row_of(i) * weights.depth + k + first, sizeof inputs);
          sums[i][j] += inputs * values;
        }
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kRows * kColumns; ++i)
      out[row_of(i / kColumns) * out_leading + column_of(i % kColumns)] =
          Total<Vectors>(sums[i / kColumns][i % kColumns]);
  }

  template <typename Vectors>
  static float Total(const Vectors::Floats& lanes) {
    Sse2::Floats quarters[Vectors::kLanes / Sse2::kLanes];
    std::memcpy(quarters, &lanes, sizeof lanes);
    Sse2::Floats sum = {};
    for (const Sse2::Floats& quarter : quarters) sum += quarter;
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
  }

  const float* x;
  int64_t rows;
  PackedRows weights;
  float* out;
  int64_t out_leading;
};

template <typename Vectors, typename Job>
void RunIn(const Job& job) {
  if (job.weights.bits == 2) return job.template Run<Vectors, 2>();
  if (job.weights.bits == 4) return job.template Run<Vectors, 4>();
  job.template Run<Vectors, 8>();
}

// Everything is inlined into these, and so compiled for their instructions.
template <typename Job>
[[gnu::target("avx512f"), gnu::flatten]] void RunWithAvx512(Job job) {
  RunIn<Avx512>(job);
}

template <typename Job>
[[gnu::target("avx2,fma"), gnu::flatten]] void RunWithAvx2(Job job) {
  RunIn<Avx2>(job);
}

template <typename Job>
void Run(const Job& job, int widest) {
  if (widest >= Avx512::kLanes && __builtin_cpu_supports("avx512f")) return RunWithAvx512(job);
  if (widest >= Avx2::kLanes && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return RunWithAvx2(job);
  RunIn<Sse2>(job);
}

}  // namespace

void DecodeRows(const PackedRows& weights, float* out) {
  Run(Decoding{weights, out}, weights.most_lanes);
}

void MultiplyByRows(const float* x, int64_t rows, const PackedRows& weights, float* out,
                    int64_t out_leading) {
  Run(Multiplication{x, rows, weights, out, out_leading}, weights.most_lanes);
}

}  // namespace gauntlet::cpu
