// The softmax of the kernels that use tensor cores. A thread holds scores as MultiplyAdd leaves
// them: two rows, and in each a pair of every eight keys. With t = lane % 4, element i is of row
// i / 2 % 2 and of key i / 4 * 8 + 2t + i % 2.

#pragma once

#include "engine/backends/cuda/kernels/attention.cuh"
#include "engine/backends/cuda/kernels/mma.cuh"

// The keys that one query keeps, and its row of the mask.
template <typename Mask>
struct RowOfKeys {
  int begin, end;
  const typename Mask::Stored* mask;
};

// kMaskHasRows is false if all queries have the same mask, whose loads two rows can then share.
template <bool kMaskHasRows, typename Mask>
RowOfKeys<Mask> KeysOfRow(const AttentionArguments<U16, Mask>& a, const KeptKeys& kept,
                          QueryRow row) {
  const int query = min(row.query, a.queries - 1);
  return {kept.Begin(query), kept.End(query),
          a.mask.Of(row.batch, row.head) + (kMaskHasRows ? query * a.mask.row : 0)};
}

// Word j of thread t becomes word t of thread j, among each four neighbouring threads.
inline Vector<U32, 4> TransposeAmongFour(Vector<U32, 4> words) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int distance = 1 + i / 2;
    U32& low = words.lane[i % 2 * (3 - distance)];
    U32& high = words.lane[i % 2 * (3 - distance) + distance];
    const bool gives_low = (threadIdx.x & distance) != 0;
    const U32 got = __shfl_xor_sync(kWholeWarp, gives_low ? low : high, distance);
    low = gives_low ? got : low;
    high = gives_low ? high : got;
  }
  return words;
}

// Its error is absolute, about 2e-7, which is nothing to a score.
inline float FastTanh(float x) { return 1 - __fdividef(2, FastExp2(2 * kLog2E * x) + 1); }

// One thread's part of a softmax that takes kKeys keys at a time. With a kRows of 1, its second row
// is ignored.
template <int kKeys, int kRows = 2>
struct RunningSoftmax {
  static constexpr int kScores = kKeys / 2;

  float peak[2] = {MinusInfinity(), MinusInfinity()};
  float sum[2] = {};  // of this thread's keys alone
  float decay[2];     // of what was summed before the latest tile

  // Turns products into weights. A tile is cut if some row does not keep all its keys, and
  // `keys_of(r)` gives a row's RowOfKeys. Most tiles are neither cut nor masked, and for them the
  // scale, which is positive, just joins the exponent.
  template <typename Mask, typename KeysOf>
  void Take(const AttentionArguments<U16, Mask>& a, float (&scores)[kScores], int first_key,
            bool is_cut, bool is_masked, KeysOf keys_of) {
    float scale = a.scale;
    if (a.cap > 0) {
      const float inward = a.scale / a.cap;
      ForEach([&](int i, int, int) { scores[i] = FastTanh(scores[i] * inward); });
      scale = a.cap;
    }
    const int first = first_key + threadIdx.x % 4 * 2;
    is_masked = kIsMasked<Mask> && (is_masked || is_cut);
    const auto adjust = [&](bool checks_keys) {
      const RowOfKeys<Mask> rows[2] = {keys_of(0), keys_of(1)};
      ForEach([&](int i, int r, int offset) {
        const bool is_kept =
            !checks_keys || (offset >= rows[r].begin - first && offset < rows[r].end - first);
        if constexpr (kIsMasked<Mask>)
          scores[i] =
              Mask::Apply(scores[i] * scale, LoadIf(is_kept, rows[r].mask + first + offset));
        if (!is_kept) scores[i] = MinusInfinity();
      });
    };
    if (is_cut) {
      adjust(true);
    } else if constexpr (kMaskVector<Mask> > 1) {
      if (is_masked) {
#pragma unroll
        for (int r = 0; r < kRows; ++r)
          ApplyWhole<Mask>(scores, r, scale, keys_of(r).mask + first_key);
      }
    } else if (is_masked) {
      adjust(false);
    }
    if (is_masked) scale = 1;

    float shift[2];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const float new_peak = fmaxf(peak[r], scale * LargestOfRow(scores, r));
      shift[r] = FiniteOrZero(new_peak);
      decay[r] = FastExp2((peak[r] - shift[r]) * kLog2E);
      peak[r] = new_peak;
      sum[r] *= decay[r];
    }
    // Subtracting must then come first: a mask of -3e38 would overflow when multiplied.
    if (is_masked) {
      ForEach([&](int i, int r, int) { scores[i] -= shift[r]; });
      shift[0] = shift[1] = 0;
    }
    ForEach([&](int i, int r, int) {
      scores[i] = FastExp2(fmaf(scores[i], scale * kLog2E, shift[r] * -kLog2E));
      sum[r] += scores[i];
    });
  }

  // A quicker Take for a tile that is neither cut, masked nor capped, which leaves nothing to
  // decay. Any number will do as a row's peak while the weights fit in 16 bits, so this tries the
  // peak of the earlier tiles. Say that it is 3. A score of 5 gets the weight e^2, which fits. A
  // score of 15 would get e^12, and then this returns false and the warp must call Take.
  template <typename Format>
  bool TakeKeepingPeaks(float scale, const float (&scores)[kScores], U32 (&weights)[kScores / 2]) {
    constexpr float kLargestSum = 1 << 14;
    float added[2];
#pragma unroll
    for (int i = 0; i < kScores; i += 2) {
      const int r = i / 2 % 2;
      const float even = FastExp2(fmaf(scores[i], scale * kLog2E, peak[r] * -kLog2E));
      const float odd = FastExp2(fmaf(scores[i + 1], scale * kLog2E, peak[r] * -kLog2E));
      weights[i / 2] = EncodePair<Format>(even, odd);
      added[r] = i < 4 ? even + odd : added[r] + (even + odd);
    }
    // A peak of -inf fails here too, with a sum that is infinite or NaN.
    if (!__all_sync(kWholeWarp, added[0] + added[1] <= kLargestSum)) return false;
    sum[0] += added[0];
    sum[1] += added[1];
    return true;
  }

  template <int kCount>
  void Decay(float (&out)[kCount]) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) out[i] *= decay[i / 2 % 2];
  }

 private:
  // Visits (element, row, its key less the thread's first).
  template <typename Visit>
  static void ForEach(Visit visit) {
#pragma unroll
    for (int i = 0; i < kScores; ++i) {
      if (i / 2 % 2 < kRows) visit(i, i / 2 % 2, i / 4 * 8 + i % 2);
    }
  }

  // A warp's load takes a cycle for each of its eight rows, however little it brings of each. So
  // the four threads of a row load eight keys each if they can, and trade pairs.
  template <typename Mask>
  static void ApplyWhole(float (&scores)[kScores], int r, float scale,
                         const typename Mask::Stored* mask) {
    using Pair = Vector<typename Mask::Stored, 2>;
    constexpr int kPairs = kMaskVector<Mask> / 2;
    Vector<Pair, kPairs> loaded[kKeys / 8 / kPairs];
#pragma unroll
    for (int i = 0; i < kKeys / 8 / kPairs; ++i)
      loaded[i] = reinterpret_cast<const Vector<Pair, kPairs>*>(mask)[4 * i + threadIdx.x % 4];
#pragma unroll
    for (int i = 0; i < kKeys / 8 / kPairs; ++i) {
      if constexpr (kPairs == 4)
        loaded[i] =
            BitCast<Vector<Pair, 4>>(TransposeAmongFour(BitCast<Vector<U32, 4>>(loaded[i])));
#pragma unroll
      for (int j = 0; j < 2 * kPairs; ++j) {
        float& score = scores[4 * (kPairs * i + j / 2) + 2 * r + j % 2];
        score = Mask::Apply(score * scale, loaded[i].lane[j / 2].lane[j % 2]);
      }
    }
  }

  static float LargestOfRow(const float (&scores)[kScores], int r) {
    float even = scores[2 * r];
    float odd = scores[2 * r + 1];
#pragma unroll
    for (int i = 4 + 2 * r; i < kScores; i += 4) {
      even = fmaxf(even, scores[i]);
      odd = fmaxf(odd, scores[i + 1]);
    }
    return ReduceAcross<4>(fmaxf(even, odd), [](float x, float y) { return fmaxf(x, y); });
  }
};

// Divides a thread's part of two rows, `first` and the eighth after it, by their sums.
template <typename Format, int kValueSize, typename Arguments>
void StoreRows(const Arguments& a, QueryRow first, const float* out, const float (&sum)[2]) {
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    const float inverse =
        InverseOfSum(a, ReduceAcross<4>(sum[r], [](float x, float y) { return x + y; }));
    const QueryRow row{first.batch, first.head, first.query + r * 8};
    const int lane = threadIdx.x % 4;
    const bool stores =
        row.query < a.queries && !StoreIfZeroed<Format, kValueSize>(a, row, inverse, lane, 4);
    U16* to = a.out.Of(row.batch, row.head) + row.query * a.out.row;
    const auto pair_at = [&](int column) {
      const float* pair = out + column / 2 + 2 * r;
      return EncodePair<Format>(pair[0] * inverse, pair[1] * inverse);
    };
    // A thread has a pair of every eight columns. By trading, it gets eight neighbours of every 32.
    constexpr int kTraded = kValueSize / 32 * 32;
#pragma unroll
    for (int column = 0; column < kTraded; column += 32) {
      const Vector<U32, 4> pairs = TransposeAmongFour(
          {pair_at(column), pair_at(column + 8), pair_at(column + 16), pair_at(column + 24)});
      if (stores) *reinterpret_cast<Vector<U32, 4>*>(to + column + 8 * lane) = pairs;
    }
#pragma unroll
    for (int column = kTraded; column < kValueSize; column += 8) {
      if (stores) *reinterpret_cast<U32*>(to + column + 2 * lane) = pair_at(column);
    }
  }
}
