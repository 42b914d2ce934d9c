// Stable argsorts along the middle axis of x [outer, length, inner]. NaN is the largest value.

#pragma once

#include "engine/backends/cuda/kernels/prelude.cuh"

// Ties are broken by position. So no two entries are equal, and any sort of them is stable.
template <typename T, bool kDescending>
struct SortEntry {
  T key;
  I64 position;

  bool operator<(const SortEntry& other) const {
    const auto is_below = [](T low, T high) { return low < high || (low == low && high != high); };
    if (is_below(key, other.key)) return !kDescending;
    return is_below(other.key, key) ? kDescending : position < other.position;
  }
};

// For short lines. A thread per element counts those that go before it.
template <typename T, bool kDescending>
void SortByCounting(const T* x, I64* out, I64 count, I64 length, I64 inner) {
  using Entry = SortEntry<T, kDescending>;
  const I64 element = static_cast<I64>(blockIdx.x) * blockDim.x + threadIdx.x;
  AwaitPreviousKernel();
  if (element >= count) return;
  const Entry own{x[element], element / inner % length};
  const I64 first = element - own.position * inner;
  I64 rank = 0;
  for (I64 i = 0; i < length; ++i) rank += Entry{x[first + i * inner], i} < own;
  out[first + rank * inner] = own.position;
}

// A comparator of a bitonic network that merges stretches of `sorted` entries. Every one puts the
// lesser entry first, so a line needs no padding: those that reach past its end do nothing.
template <typename Index>
struct Comparator {
  Index lower, upper;

  Comparator(Index number, Index sorted, Index distance) {
    upper = 2 * number - (number & (distance - 1)) + distance;
    lower = distance == sorted ? upper ^ (2 * sorted - 1) : upper - distance;
  }
};

// One launch of that network, in place on the positions in `out`. A block has kTile / 2 threads. If
// `distance` is kTile or more, it does one layer. Otherwise it does the rest of the merge, in
// shared memory. If `sorted` is kTile / 2, it sorts each tile from the start.
template <typename T, bool kDescending, int kTile>
void SortPass(const T* x, I64* out, I64 length, I64 inner, I64 sorted, I64 distance) {
  using Entry = SortEntry<T, kDescending>;
  const I64 tiles = (length + kTile - 1) / kTile;
  const I64 line = blockIdx.x / tiles;
  const I64 start = blockIdx.x % tiles * kTile;
  const I64 first = line / inner * length * inner + line % inner;
  const bool is_first_pass = sorted < kTile;
  const auto load = [&](I64 place) {
    const I64 position = is_first_pass ? place : out[first + place * inner];
    return Entry{x[first + position * inner], position};
  };
  AwaitPreviousKernel();

  if (distance >= kTile) {
    const Comparator<I64> pair(start / 2 + threadIdx.x, sorted, distance);
    if (pair.upper >= length) return;
    const Entry lower = load(pair.lower);
    const Entry upper = load(pair.upper);
    if (lower < upper) return;
    out[first + pair.lower * inner] = upper.position;
    out[first + pair.upper * inner] = lower.position;
    return;
  }

  __shared__ Entry tile[kTile];
  const int count = length - start < kTile ? length - start : kTile;
  for (int i = threadIdx.x; i < count; i += kTile / 2) tile[i] = load(start + i);
  const auto merge = [&](int sorted_in_tile) {
    for (int apart = min(sorted_in_tile, kTile / 2); apart > 0; apart /= 2) {
      __syncthreads();
      const Comparator<int> pair(threadIdx.x, sorted_in_tile, apart);
      if (pair.upper >= count) continue;
      const Entry lower = tile[pair.lower];
      const Entry upper = tile[pair.upper];
      if (upper < lower) tile[pair.lower] = upper, tile[pair.upper] = lower;
    }
  };
  if (is_first_pass) {
    for (int sorted_in_tile = 1; sorted_in_tile < count; sorted_in_tile *= 2) merge(sorted_in_tile);
  } else {
    merge(kTile);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += kTile / 2)
    out[first + (start + i) * inner] = tile[i].position;
}
