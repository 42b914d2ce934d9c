#include "engine/backends/cpu/gemm_avx512.h"

#include <immintrin.h>

#include <algorithm>
#include <memory>

namespace gauntlet::cpu {
namespace {

// A block of the result is 24 of the 32 registers. A panel of `b` stays in the second-level cache
// while every row of `a` passes it.
constexpr int64_t kLanes = 16;
constexpr int64_t kBlockRows = 6;
constexpr int64_t kPanelWidth = 4 * kLanes;
constexpr int64_t kPanelDepth = 512;

struct alignas(64) Panel {
  float values[kPanelDepth][kPanelWidth];
};

__mmask16 FirstLanes(int64_t count) { return (1U << std::clamp<int64_t>(count, 0, kLanes)) - 1; }

[[gnu::target("avx512f")]] void PackRows(const float* b, int64_t stride, int64_t depth,
                                         int64_t width, Panel& panel) {
  for (int64_t k = 0; k < depth; ++k, b += stride) {
    for (int64_t column = 0; column < width; column += kLanes)
      _mm512_store_ps(&panel.values[k][column],
                      _mm512_maskz_loadu_ps(FirstLanes(width - column), b + column));
  }
}

// Interleaving the two halves of a square four times transposes it.
[[gnu::target("avx512f")]] void PackColumns(const float* b, int64_t stride, int64_t depth,
                                            int64_t width, Panel& panel) {
  const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
  for (int64_t column = 0; column < width; column += kLanes) {
    for (int64_t k = 0; k < depth; k += kLanes) {
      __m512 square[5][kLanes];
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i)
        square[0][i] = _mm512_maskz_loadu_ps(FirstLanes(depth - k),
                                             b + std::min(column + i, width - 1) * stride + k);
#pragma GCC unroll 4
      for (int round = 0; round < 4; ++round) {
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i)
          square[round + 1][i] = _mm512_permutex2var_ps(
              square[round][i / 2], i % 2 == 0 ? low : high, square[round][i / 2 + 8]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) _mm512_store_ps(&panel.values[k + i][column], square[4][i]);
    }
  }
}

struct Destination {
  float* data;
  int64_t leading;
  int64_t width;
  float scale;
  bool accumulates;
};

template <int kVectors>
[[gnu::target("avx512f")]] void MultiplyPanel(StridedMatrix a, int64_t rows, int64_t depth,
                                              const Panel& panel, Destination out) {
  for (int64_t first = 0; first < rows; first += kBlockRows) {
    // The last block repeats its last row, and stores it once.
    const float* starts[kBlockRows];
    __m512 sums[kBlockRows][kVectors];
#pragma GCC unroll 6
    for (int row = 0; row < kBlockRows; ++row) {
      starts[row] = a.data + std::min(first + row, rows - 1) * a.row_stride;
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[row][v] = _mm512_setzero_ps();
    }
    for (int64_t k = 0; k < depth; ++k) {
      __m512 right[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) right[v] = _mm512_load_ps(&panel.values[k][v * kLanes]);
#pragma GCC unroll 6
      for (int row = 0; row < kBlockRows; ++row) {
        const __m512 left = _mm512_set1_ps(starts[row][k * a.column_stride]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          sums[row][v] = _mm512_fmadd_ps(left, right[v], sums[row][v]);
      }
    }
#pragma GCC unroll 6
    for (int row = 0; row < kBlockRows; ++row) {
      if (first + row >= rows) break;
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        float* const place = out.data + (first + row) * out.leading + v * kLanes;
        const __mmask16 lanes = FirstLanes(out.width - v * kLanes);
        const __m512 before =
            out.accumulates ? _mm512_maskz_loadu_ps(lanes, place) : _mm512_setzero_ps();
        _mm512_mask_storeu_ps(place, lanes,
                              _mm512_fmadd_ps(sums[row][v], _mm512_set1_ps(out.scale), before));
      }
    }
  }
}

}  // namespace

bool HasAvx512() { return __builtin_cpu_supports("avx512f"); }

void MultiplyWithAvx512(StridedMatrix a, StridedMatrix b, int64_t rows, int64_t columns,
                        int64_t depth, float scale, float* out, int64_t out_leading) {
  constexpr decltype(&MultiplyPanel<1>) kByVectors[] = {MultiplyPanel<1>, MultiplyPanel<2>,
                                                        MultiplyPanel<3>, MultiplyPanel<4>};
  thread_local const auto panel = std::make_unique_for_overwrite<Panel>();
  for (int64_t k = 0; k < depth; k += kPanelDepth) {
    const int64_t part = std::min(kPanelDepth, depth - k);
    for (int64_t column = 0; column < columns; column += kPanelWidth) {
      const int64_t width = std::min(kPanelWidth, columns - column);
      const float* corner = b.data + k * b.row_stride + column * b.column_stride;
      if (b.column_stride == 1) {
        PackRows(corner, b.row_stride, part, width, *panel);
      } else {
        PackColumns(corner, b.column_stride, part, width, *panel);
      }
      kByVectors[(width - 1) / kLanes](
          {a.data + k * a.column_stride, a.row_stride, a.column_stride}, rows, part, *panel,
          {out + column, out_leading, width, scale, k > 0});
    }
  }
}

}  // namespace gauntlet::cpu
