// Scatters, scans and copies.

#pragma once

#include "engine/backends/cuda/kernels/prelude.cuh"

inline I64 ThreadInGrid() { return static_cast<I64>(blockIdx.x) * blockDim.x + threadIdx.x; }

// Word is an unsigned integer as wide as T.
template <typename Word, typename T, typename Combine>
void CombineAtomically(T* target, T update, Combine combine) {
  Word* const word = reinterpret_cast<Word*>(target);
  for (Word seen = *word;;) {
    const Word found = atomicCAS(word, seen, BitCast<Word>(combine(BitCast<T>(seen), update)));
    if (found == seen) return;
    seen = found;
  }
}

// Uses the hardware's atomic add. With n updates to one element, a retry loop takes n^2 steps.
template <typename T>
void AddAtomically(T* target, T update) {
  if constexpr (kIsFloat<T>) {
    atomicAdd(target, update);
  } else {
    atomicAdd(reinterpret_cast<unsigned long long*>(target),
              static_cast<unsigned long long>(update));
  }
}

// A thread per element of updates [count, columns].
template <typename T, typename Apply>
void Scatter(const I64* indices, const T* updates, T* out, I64 count, I64 rows, I64 columns,
             ErrorFlag error, Apply apply) {
  const I64 i = ThreadInGrid();
  AwaitPreviousKernel();
  if (i >= count * columns) return;
  const I64 index = indices[i / columns];
  const I64 row = Position(index, rows, true, error);
  if (index >= -rows && index < rows) apply(out + row * columns + i % columns, updates[i]);
}

// A warp per line of x [outer, length, inner].
template <typename T, typename Combine>
void Scan(const T* x, T* out, I64 lines, I64 length, I64 inner, Combine combine) {
  const I64 line = ThreadInGrid() / 32;
  const int lane = threadIdx.x % 32;
  AwaitPreviousKernel();
  if (line >= lines) return;
  const I64 first = line / inner * length * inner + line % inner;
  T carry{};
  for (I64 done = 0; done < length; done += 32) {
    const I64 at = first + (done + lane) * inner;
    T value = LoadIf(done + lane < length, x + at);
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const T earlier = __shfl_up_sync(kWholeWarp, value, distance);
      if (lane >= distance) value = combine(earlier, value);
    }
    if (done > 0) value = combine(carry, value);
    if (done + lane < length) out[at] = value;
    carry = __shfl_sync(kWholeWarp, value, 31);
  }
}

// A thread per line. It suits many lines that lie side by side in memory.
template <typename T, typename Combine>
void ScanColumns(const T* x, T* out, I64 lines, I64 length, I64 inner, Combine combine) {
  constexpr int kAtOnce = 16;
  const I64 line = ThreadInGrid();
  AwaitPreviousKernel();
  if (line >= lines) return;
  const I64 first = line / inner * length * inner + line % inner;
  T total{};
  for (I64 done = 0; done < length; done += kAtOnce) {
    T values[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i)
      values[i] = LoadIf(done + i < length, x + first + (done + i) * inner);
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      total = done + i == 0 ? values[i] : combine(total, values[i]);
      if (done + i < length) out[first + (done + i) * inner] = total;
    }
  }
}

// Copies several blocks of memory in one launch. Each takes a row of the grid.
template <int kCount>
struct CopyList {
  struct {
    const U8* from;
    U8* to;
    U64 bytes;
  } entries[kCount];
};

template <int kCount>
void CopyBlocks(const CopyList<kCount>& list) {
  const auto [from, to, bytes] = list.entries[blockIdx.y];
  const U64 threads = static_cast<U64>(gridDim.x) * blockDim.x;
  const U64 vectors =
      (reinterpret_cast<U64>(from) | reinterpret_cast<U64>(to)) % 16 == 0 ? bytes / 16 : 0;
  AwaitPreviousKernel();
  for (U64 i = ThreadInGrid(); i < vectors; i += threads)
    reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i];
  for (U64 i = vectors * 16 + ThreadInGrid(); i < bytes; i += threads) to[i] = from[i];
}
