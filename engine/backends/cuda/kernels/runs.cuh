// For kernels in which each thread reads or writes a run of neighbouring elements. A warp moves its
// 32 runs together and exchanges them in shared memory, so that each access is coalesced.

#pragma once

#include "engine/backends/cuda/kernels/prelude.cuh"

// A run has at most 128 bytes and 32 elements. An odd pitch spreads the threads over the banks.
template <typename T>
T* TileOfWarp() {
  constexpr int kWordsPerWarp = 32 * 17;
  extern __shared__ U64 tiles[];
  return reinterpret_cast<T*>(tiles + threadIdx.x / 32 * kWordsPerWarp);
}

template <typename T, int kLength>
struct Run {
  static constexpr int kPitch = kLength | 1;
  T element[kLength];

  // Calls `move(place in the tile, index in memory)` for this thread's share of the warp's runs.
  template <typename Index, typename Move>
  static void Share(Index start, Move move) {
#pragma unroll
    for (int round = 0; round < kLength; ++round) {
      const U32 i = round * 32 + threadIdx.x % 32;
      move(i / kLength * kPitch + i % kLength,
           __shfl_sync(kWholeWarp, start, i / kLength) + static_cast<Index>(i % kLength));
    }
  }

  template <typename Index>
  static Run Load(const T* data, Index start) {
    T* const tile = TileOfWarp<T>();
    __syncwarp();
    Share(start, [&](U32 place, Index index) { tile[place] = __ldg(data + index); });
    __syncwarp();
    Run run;
#pragma unroll
    for (int i = 0; i < kLength; ++i) run.element[i] = tile[threadIdx.x % 32 * kPitch + i];
    return run;
  }

  template <typename Index>
  void Store(T* data, Index start) const {
    T* const tile = TileOfWarp<T>();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kLength; ++i) tile[threadIdx.x % 32 * kPitch + i] = element[i];
    __syncwarp();
    Share(start, [&](U32 place, Index index) { data[index] = tile[place]; });
  }
};
