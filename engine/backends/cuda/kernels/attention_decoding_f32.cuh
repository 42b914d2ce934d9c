// Attention for a few queries in strict f32. Eight lanes share a key, each with four neighbouring
// columns of every 32, and keep a softmax of their own until the end.

#pragma once

#include "engine/backends/cuda/kernels/attention_shares.cuh"

// This lane's columns of a row. With kIsDense, they lie together on a multiple of 16 bytes.
template <int kSize, bool kIsDense>
struct RowShare {
  static constexpr int kCount = (kSize + 31) / 32 * 4;
  float values[kCount];

  static int ColumnOf(int i) { return i / 4 * 32 + threadIdx.x % 8 * 4 + i % 4; }

  void Load(bool is_present, const float* row, I64 stride) {
#pragma unroll
    for (int i = 0; i < kCount; i += kIsDense ? 4 : 1) {
      const bool loads = is_present && ColumnOf(i) < kSize;
      if constexpr (kIsDense) {
        const auto four =
            LoadIf(loads, reinterpret_cast<const Vector<float, 4>*>(row + ColumnOf(i)));
#pragma unroll
        for (int j = 0; j < 4; ++j) values[i + j] = four.lane[j];
      } else {
        values[i] = LoadIf(loads, row + ColumnOf(i) * stride);
      }
    }
  }
};

template <int kKeySize, int kValueSize, int kRows, int kKeys, int kWarps, bool kIsDense,
          typename Mask>
void AttentionDecodingF32(const AttentionArguments<float, Mask>& a, Splits splits) {
  using Block = DecodingBlock<kRows, kKeys, kValueSize, kWarps, AttentionArguments<float, Mask>>;
  using Key = RowShare<kKeySize, kIsDense>;
  using Value = RowShare<kValueSize, kIsDense>;
  constexpr int kOwnKeys = kKeys / 4;
  const Block block(a, splits);
  const int first_own = threadIdx.x % 32 / 8;

  AwaitPreviousKernel();
  const KeptKeys kept(a, block.batch);
  QueryRow rows[kRows];
  Key q[kRows];
  float peak[kRows];
  float sum[kRows] = {};
  float out[kRows][Value::kCount] = {};
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    rows[r] = block.Row(r);
    q[r].Load(true, a.q.Of(block.batch, rows[r].head) + rows[r].query * a.q.row, a.q.column);
    peak[r] = MinusInfinity();
  }

  block.ForOwnChunks(kept, [&](int first) {
    Key keys[kOwnKeys];
    Value values[kOwnKeys];
#pragma unroll
    for (int n = 0; n < kOwnKeys; ++n) {
      const int key = first + first_own + 4 * n;
      keys[n].Load(key < kept.length, a.k.Of(block.batch, block.key_head) + key * a.k.row,
                   a.k.column);
      values[n].Load(key < kept.length, a.v.Of(block.batch, block.key_head) + key * a.v.row,
                     a.v.column);
    }
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      float scores[kOwnKeys];
      float new_peak = peak[r];
#pragma unroll
      for (int n = 0; n < kOwnKeys; ++n) {
        float product = 0;
#pragma unroll
        for (int i = 0; i < Key::kCount; ++i) product += q[r].values[i] * keys[n].values[i];
        product = ReduceAcross<8>(product, [](float x, float y) { return x + y; });
        const int key = first + first_own + 4 * n;
        const bool is_kept = key >= kept.Begin(rows[r].query) && key < kept.End(rows[r].query);
        scores[n] = is_kept ? ScoreInF32(a, rows[r], key, product) : MinusInfinity();
        new_peak = fmaxf(new_peak, scores[n]);
      }
      const float decay = FastExp2((peak[r] - FiniteOrZero(new_peak)) * kLog2E);
      peak[r] = new_peak;
      sum[r] *= decay;
      for (float& total : out[r]) total *= decay;
#pragma unroll
      for (int n = 0; n < kOwnKeys; ++n) {
        const float weight = FastExp2((scores[n] - FiniteOrZero(new_peak)) * kLog2E);
        sum[r] += weight;
#pragma unroll
        for (int i = 0; i < Value::kCount; ++i) out[r][i] += weight * values[n].values[i];
      }
    }
  });

  __shared__ typename Block::Results results;
  const int warp = threadIdx.x / 32;
  const auto across_keys = [](float value, auto combine) {
    value = combine(value, __shfl_xor_sync(kWholeWarp, value, 8));
    return combine(value, __shfl_xor_sync(kWholeWarp, value, 16));
  };
  const auto add = [](float x, float y) { return x + y; };
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    const float highest = across_keys(peak[r], [](float x, float y) { return fmaxf(x, y); });
    const float decay = FastExp2((peak[r] - FiniteOrZero(highest)) * kLog2E);
    const float whole_sum = across_keys(sum[r] * decay, add);
    if (threadIdx.x % 32 == 0) results.peaks[warp][r] = highest, results.sums[warp][r] = whole_sum;
#pragma unroll
    for (int i = 0; i < Value::kCount; ++i) {
      const float total = across_keys(out[r][i] * decay, add);
      if (first_own == 0 && Value::ColumnOf(i) < kValueSize)
        results.totals[warp][r][Value::ColumnOf(i)] = total;
    }
  }
  block.template Finish<F32>(results);
}
