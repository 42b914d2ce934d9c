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

constexpr int kPiece = 64;  // of the depth

// A thread's part of one piece of a row: two vectors, 32 columns apart. Zeros from kDepth on.
template <int kDepth>
struct RowPiece {
  Vector<U32, 4> vectors[2];

  template <bool kIsWeight>
  void Load(const U16* row, int piece) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int column = piece * kPiece + i * 32 + threadIdx.x % 4 * 8;
      const auto* from = reinterpret_cast<const Vector<U32, 4>*>(row + column);
      vectors[i] = {};
      if (kDepth % kPiece == 0 || column < kDepth) vectors[i] = kIsWeight ? LoadOnce(from) : *from;
    }
  }

  const U32* Pairs(int step) const { return vectors[step / 2].lane + step % 2 * 2; }
};

// One piece of the weights of 16 columns. With g = lane / 4, a thread has columns g and g + 8.
template <int kDepth>
struct WeightPiece {
  RowPiece<kDepth> upper, lower;

  void Load(Rows<const U16> w, int first_column, int columns, int piece) {
    const int column = first_column + threadIdx.x % 32 / 4;
    upper.template Load<true>(w.data + min(column, columns - 1) * w.stride, piece);
    lower.template Load<true>(w.data + min(column + 8, columns - 1) * w.stride, piece);
  }

  // `x` is of row g. With t = lane % 4, sums[i] is of row 2t + i % 2 and column g + i / 2 * 8.
  template <typename Format>
  void AddProducts(const RowPiece<kDepth>& x, float* sums) const {
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      const U32* const a = upper.Pairs(step);
      const U32* const b = lower.Pairs(step);
      MultiplyAdd<Format>(sums, {a[0], b[0], a[1], b[1]}, x.Pairs(step)[0], x.Pairs(step)[1]);
    }
  }
};

// For up to 8 rows. A block makes 16 columns. Its warps take the pieces in turn, and each has
// kAhead on their way from memory. `finish(sum, column)` gives what is stored.
template <typename Format, int kDepth, int kWarps, int kAhead, typename Out, typename Finish>
void FewRowsGemm(Rows<const U16> x, Rows<const U16> w, Rows<Out> out, int rows, int columns,
                 Finish finish) {
  constexpr int kPieces = (kDepth + kPiece - 1) / kPiece;
  const int first_column = blockIdx.x * 16;
  const int warp = threadIdx.x / 32 % kWarps;
  const int g = threadIdx.x % 32 / 4;

  WeightPiece<kDepth> ahead[kAhead];
  const auto load = [&](int slot, int piece) {
    if (piece < kPieces) ahead[slot].Load(w, first_column, columns, piece);
  };
#pragma unroll
  for (int slot = 0; slot < kAhead; ++slot) load(slot, slot * kWarps + warp);
  AwaitPreviousKernel();

  float sums[4] = {};
#pragma unroll 2
  for (int first = 0; first < kPieces; first += kAhead * kWarps) {
#pragma unroll
    for (int slot = 0; slot < kAhead; ++slot) {
      const int piece = first + slot * kWarps + warp;
      if (kPieces % (kAhead * kWarps) != 0 && piece >= kPieces) break;
      RowPiece<kDepth> row;
      row.template Load<false>(x.data + min(g, rows - 1) * x.stride, piece);
      ahead[slot].template AddProducts<Format>(row, sums);
      load(slot, piece + kAhead * kWarps);
    }
  }

  __shared__ float of_warp[kWarps][8][17];
#pragma unroll
  for (int i = 0; i < 4; ++i) of_warp[warp][threadIdx.x % 4 * 2 + i % 2][g + i / 2 * 8] = sums[i];
  __syncthreads();
  const int row = threadIdx.x / 16;
  const int column = first_column + threadIdx.x % 16;
  if (row >= rows || column >= columns) return;
  float sum = 0;
#pragma unroll
  for (int other = 0; other < kWarps; ++other) sum += of_warp[other][row][threadIdx.x % 16];
  out.data[row * out.stride + column] = finish(sum, column);
}
