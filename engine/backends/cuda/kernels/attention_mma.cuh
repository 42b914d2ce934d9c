// Attention on tensor cores, for f16 and bf16. A block of four warps takes 64 * kRowTiles queries.
// Head sizes are multiples of 8, and each row starts on a multiple of 16 bytes.

#pragma once

#include "engine/backends/cuda/kernels/attention_softmax.cuh"
#include "engine/backends/cuda/kernels/attention_tiles.cuh"
#include "engine/backends/cuda/kernels/mma.cuh"

// Rows of kSize elements in shared memory, with zeros up to a multiple of 16.
template <int kRows, int kSize>
struct SharedTile {
  static constexpr int kSteps = (kSize + 15) / 16;
  static constexpr int kPitch = kSteps * 16 + 8;  // spreads eight rows over all banks
  static constexpr int kElements = kRows * kPitch;
  U16* data;

  void StartLoad(const U16* matrix, I64 row_stride, int first, int end) const {
    constexpr int kVectors = kRows * kSteps * 2;
#pragma unroll
    for (int round = 0; round < (kVectors + 127) / 128; ++round) {
      const U32 i = round * 128 + threadIdx.x;
      const int row = i / (kSteps * 2);
      const int column = i % (kSteps * 2) * 8;
      const bool is_present = first + row < end && column < kSize;
      if (kVectors % 128 == 0 || i < kVectors) {
        StartCopy(data + row * kPitch + column,
                  is_present ? matrix + (first + row) * row_stride + column : matrix, is_present);
      }
    }
  }
  const U16* At(int row, int column) const { return data + row * kPitch + column; }
};

// kMaskHasRows is false if all queries have the same mask.
template <typename Format, int kKeySize, int kValueSize, int kRowTiles, int kKeys, typename Mask,
          bool kMaskHasRows>
void AttentionMma(const AttentionArguments<U16, Mask>& a) {
  using QTile = SharedTile<64 * kRowTiles, kKeySize>;
  using KTile = SharedTile<kKeys, kKeySize>;
  using VTile = SharedTile<kKeys, kValueSize>;
  extern __shared__ __align__(16) U16 shared[];
  const QTile q_tile{shared};
  const KTile k_tile{shared + QTile::kElements};
  const VTile v_tile{k_tile.data + KTile::kElements};

  const QueryTile tile(a, 64 * kRowTiles);
  const int lane = threadIdx.x % 32;
  const int warp_row = threadIdx.x / 32 * 16 * kRowTiles;
  const int first_query = tile.first + warp_row + lane / 4;  // and each eighth one after it
  const U16* const k = a.k.Of(tile.batch, tile.key_head);
  const U16* const v = a.v.Of(tile.batch, tile.key_head);

  AwaitPreviousKernel();
  const KeptKeys kept(a, tile.batch);
  KeyWalk<64 * kRowTiles, kKeys, U16, Mask> walk(a, tile, kept);
  KeyTile next = walk.Next();
  if (next.exists) {
    q_tile.StartLoad(a.q.Of(tile.batch, tile.head), a.q.row, tile.first, a.queries);
    k_tile.StartLoad(k, a.k.row, next.first, kept.length);
  }

  RunningSoftmax<kKeys> softmax[kRowTiles];
  float out[kRowTiles][VTile::kSteps * 8] = {};
  while (next.exists) {
    const KeyTile current = next;
    next = walk.Next();
    AwaitCopies();
    v_tile.StartLoad(v, a.v.row, current.first, kept.length);

    float scores[kRowTiles][kKeys / 2] = {};
#pragma unroll
    for (int step = 0; step < KTile::kSteps; ++step) {
      U32 q[kRowTiles][4];
#pragma unroll
      for (int m = 0; m < kRowTiles; ++m)
        LoadMatrices<false>(q[m],
                            q_tile.At(warp_row + m * 16 + lane % 16, step * 16 + lane / 16 * 8));
#pragma unroll
      for (int n = 0; n < kKeys / 16; ++n) {
        U32 keys[4];
        LoadMatrices<false>(
            keys, k_tile.At(n * 16 + lane / 16 * 8 + lane % 8, step * 16 + lane / 8 % 2 * 8));
#pragma unroll
        for (int m = 0; m < kRowTiles; ++m) {
          MultiplyAdd<Format>(&scores[m][8 * n], q[m], keys[0], keys[1]);
          MultiplyAdd<Format>(&scores[m][8 * n + 4], q[m], keys[2], keys[3]);
        }
      }
    }

    AwaitCopies();
    if (next.exists) k_tile.StartLoad(k, a.k.row, next.first, kept.length);

    const bool is_cut =
        !KeepsAll(kept, tile.first + warp_row, 16 * kRowTiles, current.first, kKeys);
#pragma unroll
    for (int m = 0; m < kRowTiles; ++m) {
      softmax[m].Take(a, scores[m], current.first, is_cut, current.is_masked, [&](int r) {
        return KeysOfRow<kMaskHasRows>(a, kept,
                                       {tile.batch, tile.head, first_query + m * 16 + r * 8});
      });
      softmax[m].Decay(out[m]);
    }

#pragma unroll
    for (int step = 0; step < kKeys / 16; ++step) {
      U32 weights[kRowTiles][4];
#pragma unroll
      for (int i = 0; i < kRowTiles * 4; ++i) {
        const float* pair = &scores[i / 4][8 * step + i % 4 * 2];
        weights[i / 4][i % 4] = EncodePair<Format>(pair[0], pair[1]);
      }
#pragma unroll
      for (int n = 0; n < VTile::kSteps; ++n) {
        U32 values[4];
        LoadMatrices<true>(values, v_tile.At(step * 16 + lane % 16, n * 16 + lane / 16 * 8));
#pragma unroll
        for (int m = 0; m < kRowTiles; ++m) {
          MultiplyAdd<Format>(&out[m][8 * n], weights[m], values[0], values[1]);
          MultiplyAdd<Format>(&out[m][8 * n + 4], weights[m], values[2], values[3]);
        }
      }
    }
  }

#pragma unroll
  for (int m = 0; m < kRowTiles; ++m) {
    StoreRows<Format, kValueSize>(a, {tile.batch, tile.head, first_query + m * 16}, out[m],
                                  softmax[m].sum);
  }
}
