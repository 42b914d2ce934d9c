// Attention in strict f32, without tensor cores. A block of four warps takes 16 queries; a lane
// scores one key of each tile against its warp's four.

#pragma once

#include "engine/backends/cuda/kernels/attention_tiles.cuh"

template <int kKeySize, int kValueSize, typename Mask>
void AttentionF32(const AttentionArguments<float, Mask>& a) {
  constexpr int kRows = 4;
  constexpr int kKeyPitch = kKeySize | 1;  // odd, so that lanes read different banks
  constexpr int kColumns = (kValueSize + 31) / 32;
  extern __shared__ float shared[];
  float* const q_tile = shared;
  float* const k_tile = q_tile + 4 * kRows * kKeySize;
  float* const v_tile = k_tile + 32 * kKeyPitch;

  const QueryTile tile(a, 4 * kRows);
  const int lane = threadIdx.x % 32;
  const int first_row = threadIdx.x / 32 * kRows;
  const auto load = [](float* to, int pitch, const float* from, const Strided<const float>& layout,
                       int first, int rows, int end, int columns) {
    for (int i = threadIdx.x; i < rows * columns; i += 128) {
      const int row = first + i / columns;
      to[i / columns * pitch + i % columns] =
          LoadIf(row < end, from + row * layout.row + i % columns * layout.column);
    }
  };
  AwaitPreviousKernel();
  load(q_tile, kKeySize, a.q.Of(tile.batch, tile.head), a.q, tile.first, 4 * kRows, a.queries,
       kKeySize);

  float peak[kRows];
  float sum[kRows] = {};
  float out[kRows][kColumns] = {};
  for (float& value : peak) value = MinusInfinity();
  const KeptKeys kept(a, tile.batch);
  KeyWalk<4 * kRows, 32, float, Mask> walk(a, tile, kept);
  for (KeyTile keys = walk.Next(); keys.exists; keys = walk.Next()) {
    const int first_key = keys.first;
    __syncthreads();
    load(k_tile, kKeyPitch, a.k.Of(tile.batch, tile.key_head), a.k, first_key, 32, kept.length,
         kKeySize);
    load(v_tile, kValueSize, a.v.Of(tile.batch, tile.key_head), a.v, first_key, 32, kept.length,
         kValueSize);
    __syncthreads();

    float weight[kRows] = {};
#pragma unroll 4
    for (int d = 0; d < kKeySize; ++d) {
#pragma unroll
      for (int r = 0; r < kRows; ++r)
        weight[r] += q_tile[(first_row + r) * kKeySize + d] * k_tile[lane * kKeyPitch + d];
    }
    const int key = first_key + lane;
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const int query = min(tile.first + first_row + r, a.queries - 1);
      const float score = key >= kept.Begin(query) && key < kept.End(query)
                              ? ScoreInF32(a, {tile.batch, tile.head, query}, key, weight[r])
                              : MinusInfinity();
      const float new_peak =
          fmaxf(peak[r], ReduceAcross<32>(score, [](float x, float y) { return fmaxf(x, y); }));
      const float decay = expf(peak[r] - FiniteOrZero(new_peak));
      peak[r] = new_peak;
      weight[r] = expf(score - FiniteOrZero(new_peak));
      sum[r] = sum[r] * decay + weight[r];
      for (float& value : out[r]) value *= decay;
    }
#pragma unroll 4
    for (int j = 0; j < 32; ++j) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        const float of_key = __shfl_sync(kWholeWarp, weight[r], j);
#pragma unroll
        for (int c = 0; c < kColumns; ++c)
          out[r][c] += of_key * v_tile[j * kValueSize + min(c * 32 + lane, kValueSize - 1)];
      }
    }
  }

#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const float inverse =
        InverseOfSum(a, ReduceAcross<32>(sum[r], [](float x, float y) { return x + y; }));
    const int query = tile.first + first_row + r;
    if (query >= a.queries) continue;
    if (StoreIfZeroed<F32, kValueSize>(a, {tile.batch, tile.head, query}, inverse, lane, 32))
      continue;
#pragma unroll
    for (int c = 0; c < kColumns; ++c) {
      if (c * 32 + lane < kValueSize) {
        a.out.Of(tile.batch, tile.head)[query * a.out.row + c * 32 + lane] = out[r][c] * inverse;
      }
    }
  }
}
