// How the decoding kernels share out the keys, and put the shares' results together.
//
// With a few queries there is little to compute, and the time is that of reading the keys and
// values. So a block takes all the queries of all the heads that use one head of keys, and the
// keys are dealt out in chunks: to its warps, and if there are too few blocks to fill the GPU, to
// several blocks. Those leave their results in the workspace, for a second kernel to join.

#pragma once

#include "engine/backends/cuda/kernels/attention_tiles.cuh"

// What some of the keys give for one column of one row. With weights w = exp(score - peak), `sum`
// is the sum of w, and `total` that of w * value.
struct Share {
  float peak = MinusInfinity(), sum = 0, total = 0;
};

template <int kCount>
Share Joined(const Share (&shares)[kCount]) {
  Share all;
#pragma unroll
  for (const Share& share : shares) all.peak = fmaxf(all.peak, share.peak);
#pragma unroll
  for (const Share& share : shares) {
    const float weight = FastExp2((share.peak - FiniteOrZero(all.peak)) * kLog2E);
    all.sum += weight * share.sum;
    all.total += weight * share.total;
  }
  return all;
}

// The workspace. For each row of the output and each of `count` blocks, it has that block's totals,
// its peak and its sum.
struct Splits {
  float* shares;
  int count;

  template <int kValueSize, typename Arguments>
  float* Of(const Arguments& a, QueryRow row, int split) const {
    const I64 number = (static_cast<I64>(row.batch) * a.heads + row.head) * a.queries + row.query;
    return shares + (number * count + split) * (kValueSize + 2);
  }
};

template <typename Format, int kValueSize, typename Arguments>
void StoreColumn(const Arguments& a, QueryRow row, int column, const Share& all) {
  const float inverse = InverseOfSum(a, all.sum);
  if (StoreIfZeroed<Format, kValueSize>(a, row, inverse, column, kValueSize)) return;
  a.out.Of(row.batch, row.head)[row.query * a.out.row + column * a.out.column] =
      Format::Encode(all.total * inverse);
}

// A block of kWarps warps, which has up to kRows rows and takes kKeys keys to a warp at a time.
template <int kRows, int kKeys, int kValueSize, int kWarps, typename Arguments>
struct DecodingBlock {
  // What each warp found, in shared memory.
  struct Results {
    float peaks[kWarps][kRows], sums[kWarps][kRows], totals[kWarps][kRows][kValueSize + 1];
  };

  const Arguments& a;
  const Splits splits;
  int batch, key_head, split, first_row, rows;

  DecodingBlock(const Arguments& arguments, Splits of_keys) : a(arguments), splits(of_keys) {
    const U32 rows_of_group = a.heads_per_key * a.queries;
    const U32 parts = (rows_of_group + kRows - 1) / kRows;
    const U32 group = blockIdx.x / parts / splits.count;
    first_row = blockIdx.x % parts * kRows;
    rows = min(kRows, static_cast<int>(rows_of_group) - first_row);
    split = blockIdx.x / parts % splits.count;
    key_head = group % (a.heads / a.heads_per_key);
    batch = group / (a.heads / a.heads_per_key);
  }

  // Past the last row, the last again.
  QueryRow Row(int which) const {
    const int row = first_row + min(which, rows - 1);
    return {batch, key_head * a.heads_per_key + row / a.queries, row % a.queries};
  }

  // The first key of this warp's first chunk, if the sequence is kept from its start.
  int FirstChunk() const { return (split * kWarps + threadIdx.x / 32) * kKeys; }

  // Calls visit(first key) for each of this warp's chunks that some row may keep.
  template <typename Visit>
  void ForOwnChunks(const KeptKeys& kept, Visit visit) const {
    const int end = kept.End(a.queries - 1);
    if (kept.Begin(0) >= end) return;
#pragma unroll 1
    for (int first = kept.Begin(0) / kKeys * kKeys + FirstChunk(); first < end;
         first += splits.count * kWarps * kKeys) {
      // The queries are fewer than a square of the mask has rows, and a chunk lies in one square.
      if (a.tiles.data == nullptr ||
          (a.tiles.Of(batch, 0)[first / kMaskTile * a.tiles.column] & kKeepsSome) != 0)
        visit(first);
    }
  }

  // Once every warp has filled its part of `results`.
  template <typename Format>
  void Finish(const Results& results) const {
    __syncthreads();
#pragma unroll 1
    for (int i = threadIdx.x; i < rows * kValueSize; i += 32 * kWarps) {
      const int r = i / kValueSize;
      const int column = i % kValueSize;
      Share shares[kWarps];
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp)
        shares[warp] = {results.peaks[warp][r], results.sums[warp][r],
                        results.totals[warp][r][column]};
      const Share all = Joined(shares);
      if (splits.count == 1) {
        StoreColumn<Format, kValueSize>(a, Row(r), column, all);
        continue;
      }
      float* const to = splits.Of<kValueSize>(a, Row(r), split);
      to[column] = all.total;
      if (column == 0) to[kValueSize] = all.peak, to[kValueSize + 1] = all.sum;
    }
  }
};

// The second kernel. A block takes a row, and a thread a column.
template <typename Format, int kValueSize, typename T, typename Mask>
void JoinSplits(const AttentionArguments<T, Mask>& a, Splits splits) {
  constexpr int kAtOnce = 16;
  const int matrix = blockIdx.x / a.queries;
  const QueryRow row{matrix / a.heads, matrix % a.heads, static_cast<int>(blockIdx.x % a.queries)};
  AwaitPreviousKernel();
  Share all;
  for (int first = 0; first < splits.count; first += kAtOnce) {
    Share shares[kAtOnce + 1];
    shares[kAtOnce] = all;
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const float* from = splits.Of<kValueSize>(a, row, first + i);
      if (first + i < splits.count)
        shares[i] = {from[kValueSize], from[kValueSize + 1], from[threadIdx.x]};
    }
    all = Joined(shares);
  }
  StoreColumn<Format, kValueSize>(a, row, threadIdx.x, all);
}
