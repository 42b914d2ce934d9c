// A 16-bit convolution in which each group has few channels: a network's first layer, or a grouped
// one. Its channels are last.
//
// Each group is a matmul whose depth runs over taps and channels together, so 3 x 3 taps of 4
// channels take a depth of 64, where a tap at a time would take 144. Pixels go from the cache
// straight into the registers of the tensor cores. Those may be given the depth and the columns in
// any order, so a thread takes eight neighbours along the depth, and ends with kLanes neighbouring
// columns. The filters are the first operand, since only the second takes registers as loads leave
// them.

#pragma once

#include "engine/backends/cuda/kernels/epilogue.cuh"
#include "engine/backends/cuda/kernels/mma.cuh"
#include "engine/backends/cuda/kernels/shortcuts.cuh"
#include "engine/backends/cuda/kernels/windows.cuh"

// In each of its rounds, a warp makes 8 * kRowTiles pixels of 8 * kLanes of one group's columns.
template <typename Format, int kGroups, int kChannels, int kColumns, int kRowTiles, int kLanes,
          int kWarps, typename Geometry, typename Epilogue>
void NarrowConv(const U16* x, const U16* w, int rows, int rounds, Geometry windows,
                Epilogue epilogue) {
  constexpr int kDepth = Geometry::kTaps * kChannels;
  constexpr int kPieceSize = kChannels % 8 == 0 ? 8 : kChannels & -kChannels;  // within one tap
  constexpr int kTiles = kLanes / 2;                                           // of 16 columns
  constexpr int kParts = (kColumns + 8 * kLanes - 1) / (8 * kLanes);
  constexpr int kSteps = (kDepth + 31) / 32;
  constexpr int kRowsOfRound = kWarps * 8 * kRowTiles;
  using Piece = Vector<U16, kPieceSize>;
  using Pieces = Vector<Piece, 8 / kPieceSize>;
  using Words = Vector<U32, 4>;

  const int g = threadIdx.x % 32 / 4;
  const int t = threadIdx.x % 4;
  const int first_column = (blockIdx.x % kParts * 8 + g) * kLanes;
  const int group = blockIdx.x / kParts % kGroups;

  // As each lane will give them to the tensor cores, for each half of a step. No kernel writes
  // them, so this overlaps the end of the previous one.
  __shared__ Words filters[kSteps * kTiles][2][32];
#pragma unroll 2
  for (U32 i = threadIdx.x / 32; i < kSteps * kTiles; i += kWarps) {
    Pieces weights[2];
#pragma unroll
    for (int j = 0; j < 16 / kPieceSize; ++j) {
      const int column = first_column + i % kTiles * 2 + j % 2;
      const int k = i / kTiles * 32 + 8 * t + j / 2 * kPieceSize;
      weights[j % 2].lane[j / 2] =
          LoadIf(k < kDepth && column < kColumns,
                 reinterpret_cast<const Piece*>(w + (group * kColumns + column) * kDepth + k));
    }
    const auto even = BitCast<Words>(weights[0]);
    const auto odd = BitCast<Words>(weights[1]);
    filters[i][0][threadIdx.x % 32] = {{even.lane[0], odd.lane[0], even.lane[1], odd.lane[1]}};
    filters[i][1][threadIdx.x % 32] = {{even.lane[2], odd.lane[2], even.lane[3], odd.lane[3]}};
  }
  AwaitPreviousKernel();
  __syncthreads();

  int first_row =
      blockIdx.x / kParts / kGroups * rounds * kRowsOfRound + threadIdx.x / 32 * 8 * kRowTiles;
#pragma unroll 1
  for (; rounds > 0 && first_row < rows; --rounds, first_row += kRowsOfRound) {
    Pixel corners[kRowTiles];
    U32 starts[kRowTiles];
#pragma unroll
    for (int r = 0; r < kRowTiles; ++r) {
      corners[r] = windows.CornerOf(min(first_row + 8 * r + g, rows - 1));
      starts[r] = (windows.IndexOf(corners[r]) * kGroups + group) * kChannels;
    }

    float sums[kRowTiles][kTiles][4] = {};
#pragma unroll(kSteps <= 3 ? kSteps : 2)
    for (int step = 0; step < kSteps; ++step) {
      Pieces inputs[kRowTiles];
#pragma unroll
      for (int piece = 0; piece < 8 / kPieceSize; ++piece) {
        const U32 k = 32 * step + 8 * t + piece * kPieceSize;
        const Pixel offset = Geometry::OffsetOf(k / kChannels);
        const U32 distance = windows.IndexOf(offset) * kGroups * kChannels + k % kChannels;
#pragma unroll
        for (int r = 0; r < kRowTiles; ++r) {
          inputs[r].lane[piece] =
              LoadIf(k < kDepth && windows.IsInside(corners[r], offset),
                     reinterpret_cast<const Piece*>(x + (starts[r] + distance)));
        }
      }
#pragma unroll
      for (int i = 0; i < 2 * kTiles; ++i) {
        const int half = i / kTiles;
        const Words weights = filters[step * kTiles + i % kTiles][half][threadIdx.x % 32];
#pragma unroll
        for (int r = 0; r < kRowTiles; ++r) {
          const auto pixel = BitCast<Words>(inputs[r]);
          MultiplyAdd<Format>(sums[r][i % kTiles], weights.lane, pixel.lane[2 * half],
                              pixel.lane[2 * half + 1]);
        }
      }
    }

    // A lane that has no columns still takes part in the next round's products.
    if (first_column < kColumns) {
      StartAllThenFinish<2 * kRowTiles>([&](int i) {
        Vector<U32, kTiles> pairs;
#pragma unroll
        for (int n = 0; n < kTiles; ++n)
          pairs.lane[n] = EncodePair<Format>(sums[i / 2][n][i % 2], sums[i / 2][n][2 + i % 2]);
        const int row = first_row + i / 2 * 8 + 2 * t + i % 2;
        const auto rest = epilogue(min(row, rows - 1), (group * kColumns + first_column) / kLanes);
        return [=] {
          if (row < rows) rest(BitCast<Vector<U16, kLanes>>(pairs));
        };
      });
    }
    __syncwarp();
  }
}
