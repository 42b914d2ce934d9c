// As few_rows_gemm.cuh, for up to 8 * kRowTiles rows. If every 16 columns read all those, that
// would take longer than reading the weights. So each warp makes 16 columns of its own, and a
// block's warps share the rows. Both operands come through a ring of stages in shared memory.
//
// That leaves few blocks, so the depth may be cut into kSplits parts. Their sums then go to
// `partial`, as [kSplits, rows, columns], for JoinDepths.

#pragma once

#include "engine/backends/cuda/kernels/few_rows_gemm.cuh"

// One piece of kRows rows, in shared memory. Odd rows swap their halves, so that a load of half of
// two rows uses every bank.
template <int kRows>
struct SharedPieces {
  Vector<U32, 4> vectors[kRows][8];

  // What lies outside the matrix is zeros.
  template <int kDepth, int kThreads>
  void StartLoad(Rows<const U16> matrix, int first_row, int rows, int piece) {
    const int vector = threadIdx.x % 8;
    const int column = piece * kPiece + vector * 8;
#pragma unroll
    for (int first = 0; first < kRows; first += kThreads / 8) {
      const int row = first + threadIdx.x / 8;
      if (kRows < kThreads / 8 && row >= kRows) break;
      const bool is_present = first_row + row < rows && (kDepth % kPiece == 0 || column < kDepth);
      StartCopy(reinterpret_cast<U16*>(&vectors[row][vector ^ row % 2 * 4]),
                matrix.data + (is_present ? (first_row + row) * matrix.stride + column : 0),
                is_present);
    }
  }

  RowPiece<kPiece> Of(int row) const {
    const int first = threadIdx.x % 4 + row % 2 * 4;
    return {{vectors[row][first], vectors[row][first ^ 4]}};
  }
};

template <typename Format, int kDepth, int kRowTiles, int kWarps, int kStages, int kSplits,
          typename Out, typename Finish>
void SharedRowsGemm(Rows<const U16> x, Rows<const U16> w, Rows<Out> out, int rows, int columns,
                    Finish finish, float* partial) {
  struct Stage {
    SharedPieces<16 * kWarps> weights;
    SharedPieces<8 * kRowTiles> x;
  };
  extern __shared__ Vector<U32, 4> memory[];
  Stage* const stages = reinterpret_cast<Stage*>(memory);
  constexpr int kPieces = (kDepth + kPiece - 1) / kPiece;
  const int split = blockIdx.x % kSplits;
  const int first_piece = split * kPieces / kSplits;
  const int pieces = (split + 1) * kPieces / kSplits - first_piece;
  const int first_column = blockIdx.x / kSplits * 16 * kWarps;
  const int own_column = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;

  const auto start_weights = [&](int i) {
    if (i >= pieces) return;
    stages[i % kStages].weights.template StartLoad<kDepth, 32 * kWarps>(w, first_column, columns,
                                                                        first_piece + i);
  };
  const auto start_rows = [&](int i) {
    if (i < pieces)
      stages[i % kStages].x.template StartLoad<kDepth, 32 * kWarps>(x, 0, rows, first_piece + i);
    asm volatile("cp.async.commit_group;" ::: "memory");
  };
#pragma unroll
  for (int i = 0; i < kStages - 1; ++i) start_weights(i);
  AwaitPreviousKernel();
#pragma unroll
  for (int i = 0; i < kStages - 1; ++i) start_rows(i);

  float sums[kRowTiles][4] = {};
#pragma unroll 1
  for (int i = 0; i < pieces; ++i) {
    asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
    __syncthreads();
    start_weights(i + kStages - 1);
    start_rows(i + kStages - 1);
    const Stage& stage = stages[i % kStages];
    const WeightPiece<kPiece> weights{stage.weights.Of(own_column),
                                      stage.weights.Of(own_column + 8)};
#pragma unroll
    for (int m = 0; m < kRowTiles; ++m)
      weights.template AddProducts<Format>(stage.x.Of(8 * m + threadIdx.x % 32 / 4), sums[m]);
  }

#pragma unroll
  for (int i = 0; i < 4 * kRowTiles; ++i) {
    const int row = i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
    const int column = first_column + own_column + i / 2 % 2 * 8;
    if (row >= rows || column >= columns) continue;
    if constexpr (kSplits == 1) {
      out.data[row * out.stride + column] = finish(sums[i / 4][i % 4], column);
    } else {
      partial[(split * rows + row) * columns + column] = sums[i / 4][i % 4];
    }
  }
}

// A thread to each element of the result.
template <int kSplits, typename Out, typename Finish>
void JoinDepths(Rows<Out> out, int rows, int columns, Finish finish, const float* partial) {
  const int element = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = element / columns;
  AwaitPreviousKernel();
  if (row >= rows) return;
  float sum = 0;
#pragma unroll
  for (int split = 0; split < kSplits; ++split) sum += partial[split * rows * columns + element];
  out.data[row * out.stride + element % columns] = finish(sum, element % columns);
}
