#include "engine/backends/cpu/gemm_f64.h"

#include <algorithm>

#include "engine/backends/cpu/wide_vectors.h"

namespace gauntlet::cpu {
namespace {

// A block of the result stays in registers, and a panel of `b` in the first-level cache.
constexpr int64_t kBlockRows = 4;
constexpr int64_t kPanelWidth = 16;
constexpr int64_t kPanelDepth = 128;

using Line = double __attribute__((vector_size(kPanelWidth * sizeof(double))));

double At(const double* data, const MatrixLayout& layout, int64_t row, int64_t column) {
  return data[layout.is_row_major ? row * layout.leading + column : column * layout.leading + row];
}

}  // namespace

GAUNTLET_WIDE_VECTORS void MultiplyDoubles(const double* a, const MatrixLayout& a_layout,
                                           const double* b, const MatrixLayout& b_layout,
                                           double* out, int64_t out_leading) {
  const int64_t rows = a_layout.rows;
  for (int64_t row = 0; row < rows; ++row)
    std::fill_n(out + row * out_leading, b_layout.columns, 0);
  for (int64_t column = 0; column < b_layout.columns; column += kPanelWidth) {
    const int64_t width = std::min(kPanelWidth, b_layout.columns - column);
    for (int64_t first = 0; first < a_layout.columns; first += kPanelDepth) {
      const int64_t depth = std::min(kPanelDepth, a_layout.columns - first);
      Line panel[kPanelDepth];
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t j = 0; j < kPanelWidth; ++j)
          panel[k][j] = j < width ? At(b, b_layout, first + k, column + j) : 0;
      }
      for (int64_t row = 0; row < rows; row += kBlockRows) {
        // The last block repeats its last row, and stores it once.
        Line sums[kBlockRows] = {};
        for (int64_t k = 0; k < depth; ++k) {
          for (int64_t i = 0; i < kBlockRows; ++i)
            sums[i] += At(a, a_layout, std::min(row + i, rows - 1), first + k) * panel[k];
        }
        for (int64_t i = 0; i < std::min(kBlockRows, rows - row); ++i) {
          for (int64_t j = 0; j < width; ++j)
            out[(row + i) * out_leading + column + j] += sums[i][j];
        }
      }
    }
  }
}

}  // namespace gauntlet::cpu
