// Matmuls of a few 16-bit rows with a 16-bit weight, whose time is that of reading the weight.
//
// The library can do these too, but it starts reading only once the previous kernel is done. This
// kernel has its first loads in registers by then, so memory stays busy during the small kernels
// between two layers. Operands are laid out as in packed_gemm.cuh.

#pragma once

#include "engine/backends/cuda/kernels/mma.cuh"

// Rows with a stride, in elements, that is a multiple of 8.
template <typename T>
struct Rows {
  T* data;
  I64 stride;
};

// A thread's part of 64 columns of one row: two vectors, 32 columns apart. Zeros from kDepth on.
template <int kDepth>
struct RowPiece {
  Vector<U32, 4> vectors[2];

  template <bool kIsWeight>
  void Load(const U16* row, int piece) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int column = piece * 64 + i * 32 + threadIdx.x % 4 * 8;
      const auto* from = reinterpret_cast<const Vector<U32, 4>*>(row + column);
      vectors[i] = {};
      if (kDepth % 64 == 0 || column < kDepth) vectors[i] = kIsWeight ? LoadOnce(from) : *from;
    }
  }

  const U32* Pairs(int step) const { return vectors[step / 2].lane + step % 2 * 2; }
};

// A block of kWarps warps makes 16 * kColumnTiles columns of up to 8 * kRowTiles rows. Its warps
// take the pieces of the depth in turn, and each has kAhead on their way from memory.
template <typename Format, int kDepth, int kRowTiles, int kColumnTiles, int kWarps, int kAhead,
          typename Out, typename Finish>
void FewRowsGemm(Rows<const U16> x, Rows<const U16> w, Rows<Out> out, int rows, int columns,
                 Finish finish) {
  constexpr int kPieces = (kDepth + 63) / 64;
  constexpr int kColumns = 16 * kColumnTiles;
  const int first_column = blockIdx.x * kColumns;
  const int warp = threadIdx.x / 32 % kWarps;
  const int g = threadIdx.x % 32 / 4;

  RowPiece<kDepth> ahead[kAhead][2 * kColumnTiles];
  const auto load_weights = [&](int slot, int piece) {
    if (piece >= kPieces) return;
#pragma unroll
    for (int n = 0; n < 2 * kColumnTiles; ++n) {
      ahead[slot][n].template Load<true>(
          w.data + min(first_column + 8 * n + g, columns - 1) * w.stride, piece);
    }
  };
#pragma unroll
  for (int slot = 0; slot < kAhead; ++slot) load_weights(slot, slot * kWarps + warp);
  AwaitPreviousKernel();

  float sums[kRowTiles][kColumnTiles][4] = {};
#pragma unroll 2
  for (int first = 0; first < kPieces; first += kAhead * kWarps) {
#pragma unroll
    for (int slot = 0; slot < kAhead; ++slot) {
      const int piece = first + slot * kWarps + warp;
      if (kPieces % (kAhead * kWarps) != 0 && piece >= kPieces) break;
#pragma unroll
      for (int m = 0; m < kRowTiles; ++m) {
        RowPiece<kDepth> row;
        row.template Load<false>(x.data + min(8 * m + g, rows - 1) * x.stride, piece);
#pragma unroll
        for (int i = 0; i < 4 * kColumnTiles; ++i) {
          const int n = i % kColumnTiles;
          const int step = i / kColumnTiles;
          const U32* const upper = ahead[slot][2 * n].Pairs(step);
          const U32* const lower = ahead[slot][2 * n + 1].Pairs(step);
          MultiplyAdd<Format>(sums[m][n], {upper[0], lower[0], upper[1], lower[1]},
                              row.Pairs(step)[0], row.Pairs(step)[1]);
        }
      }
      load_weights(slot, piece + kAhead * kWarps);
    }
  }

  __shared__ float of_warp[kWarps][8 * kRowTiles][kColumns + 4];
#pragma unroll
  for (int i = 0; i < kRowTiles * kColumnTiles * 4; ++i) {
    const int m = i / 4 / kColumnTiles;
    const int n = i / 4 % kColumnTiles;
    of_warp[warp][8 * m + threadIdx.x % 4 * 2 + i % 2][16 * n + i / 2 % 2 * 8 + g] =
        sums[m][n][i % 4];
  }
  __syncthreads();
  for (int i = threadIdx.x; i < rows * kColumns; i += 32 * kWarps) {
    const int row = i / kColumns;
    const int column = first_column + i % kColumns;
    float sum = 0;
#pragma unroll
    for (int other = 0; other < kWarps; ++other) sum += of_warp[other][row][i % kColumns];
    if (column < columns) out.data[row * out.stride + column] = finish(sum, column);
  }
}
