// Attention for a few queries in f16 and bf16, as in generating text.
//
// Keys and values go from memory straight into the operands of tensor-core instructions, 16 bytes
// to a load. With g = lane / 4 and t = lane % 4:
//
//   scores = q * k^T    A dot product may take its terms in any order. So a thread loads columns
//                       8t to 8t + 7 of every 32, of query g and of key g, and uses them as they
//                       lie.
//   out^T = v^T * w^T   The scores then have the layout of the second operand, and need no shuffle.
//                       A thread loads columns 8g to 8g + 7 of every 64, of the keys whose scores
//                       it has, and ends up with those columns of rows 2t and 2t + 1.

#pragma once

#include "engine/backends/cuda/kernels/attention_shares.cuh"
#include "engine/backends/cuda/kernels/attention_softmax.cuh"

// A block has 8 * kRowTiles rows.
template <typename Format, int kKeySize, int kValueSize, int kRowTiles, int kKeys, int kWarps,
          typename Mask>
void AttentionDecoding(const AttentionArguments<U16, Mask>& a, Splits splits) {
  using Block =
      DecodingBlock<8 * kRowTiles, kKeys, kValueSize, kWarps, AttentionArguments<U16, Mask>>;
  using Words = Vector<U32, 4>;
  constexpr int kKeyLoads = (kKeySize + 31) / 32;
  constexpr int kValueLoads = (kValueSize + 63) / 64;
  const Block block(a, splits);
  const int g = threadIdx.x % 32 / 4;
  const int t = threadIdx.x % 4;
  const U16* const k = a.k.Of(block.batch, block.key_head);
  const U16* const v = a.v.Of(block.batch, block.key_head);
  const auto load = [](bool is_present, const U16* row, int column, int size) {
    return LoadIf(is_present && (size % 64 == 0 || column < size),
                  reinterpret_cast<const Words*>(row + column));
  };

  // Memory is otherwise idle while the small kernels before this one run.
  if (const int key = block.FirstChunk() + threadIdx.x % kKeys; key < a.keys) {
    for (int column = 0; column < kKeySize; column += 32) PrefetchToL2(k + key * a.k.row + column);
    for (int column = 0; column < kValueSize; column += 32)
      PrefetchToL2(v + key * a.v.row + column);
  }
  const QueryRow rows[2] = {block.Row(g), block.Row(kRowTiles == 2 ? g + 8 : g)};
  AwaitPreviousKernel();
  const KeptKeys kept(a, block.batch);
  Words q[2][kKeyLoads] = {};
#pragma unroll
  for (int i = 0; i < kRowTiles * kKeyLoads; ++i) {
    const QueryRow& row = rows[i / kKeyLoads];
    q[i / kKeyLoads][i % kKeyLoads] = load(true, a.q.Of(row.batch, row.head) + row.query * a.q.row,
                                           i % kKeyLoads * 32 + t * 8, kKeySize);
  }

  RunningSoftmax<kKeys, kRowTiles> softmax;
  float out[kRowTiles][kValueLoads * 16] = {};
  block.ForOwnChunks(kept, [&](int first) {
    Words keys[kKeys / 8][kKeyLoads];
    Words values[kKeys / 4][kValueLoads];
#pragma unroll
    for (int n = 0; n < kKeys / 8; ++n) {
      const int key = first + n * 8 + g;
#pragma unroll
      for (int i = 0; i < kKeyLoads; ++i)
        keys[n][i] = load(key < kept.length, k + key * a.k.row, i * 32 + t * 8, kKeySize);
    }
#pragma unroll
    for (int n = 0; n < kKeys / 4; ++n) {
      const int key = first + n / 2 * 8 + 2 * t + n % 2;
#pragma unroll
      for (int i = 0; i < kValueLoads; ++i)
        values[n][i] = load(key < kept.length, v + key * a.v.row, i * 64 + g * 8, kValueSize);
    }

    float scores[kKeys / 2] = {};
#pragma unroll
    for (int step = 0; step < 2 * kKeyLoads; ++step) {
      const U32* const upper = q[0][step / 2].lane + step % 2 * 2;
      const U32* const lower = q[1][step / 2].lane + step % 2 * 2;
#pragma unroll
      for (int n = 0; n < kKeys / 8; ++n) {
        const U32* const key = keys[n][step / 2].lane + step % 2 * 2;
        MultiplyAdd<Format>(scores + 4 * n, {upper[0], lower[0], upper[1], lower[1]}, key[0],
                            key[1]);
      }
    }
    softmax.Take(a, scores, first, !KeepsAll(kept, 0, a.queries, first, kKeys), /*is_masked=*/true,
                 [&](int r) { return KeysOfRow<true>(a, kept, rows[r]); });

#pragma unroll
    for (int m = 0; m < kRowTiles; ++m) {
      const float decay[2] = {__shfl_sync(kWholeWarp, softmax.decay[m], 8 * t),
                              __shfl_sync(kWholeWarp, softmax.decay[m], 8 * t + 4)};
#pragma unroll
      for (int i = 0; i < kValueLoads * 16; ++i) out[m][i] *= decay[i % 2];
    }
#pragma unroll
    for (int step = 0; step < kKeys / 16; ++step) {
#pragma unroll
      for (int i = 0; i < kValueLoads * 4; ++i) {
        const auto pair = [&](int n, U32 halves) {
          return __byte_perm(values[4 * step + n][i / 4].lane[i % 4],
                             values[4 * step + n + 1][i / 4].lane[i % 4], halves);
        };
        const U32 columns[4] = {pair(0, 0x5410), pair(0, 0x7632), pair(2, 0x5410), pair(2, 0x7632)};
#pragma unroll
        for (int m = 0; m < kRowTiles; ++m) {
          const float* const weights = scores + 8 * step + 2 * m;
          MultiplyAdd<Format>(out[m] + 4 * i, columns, EncodePair<Format>(weights[0], weights[1]),
                              EncodePair<Format>(weights[4], weights[5]));
        }
      }
    }
  });

  __shared__ typename Block::Results results;
  const int warp = threadIdx.x / 32;
#pragma unroll
  for (int m = 0; m < kRowTiles; ++m) {
    const float sum = ReduceAcross<4>(softmax.sum[m], [](float x, float y) { return x + y; });
    if (t == 0)
      results.peaks[warp][8 * m + g] = softmax.peak[m], results.sums[warp][8 * m + g] = sum;
#pragma unroll
    for (int i = 0; i < kValueLoads * 16; ++i) {
      const int column = i / 16 * 64 + 8 * g + i % 16 / 2;
      if (column < kValueSize) results.totals[warp][8 * m + 2 * t + i % 2][column] = out[m][i];
    }
  }
  block.template Finish<Format>(results);
}
