// How a product's kernel runs the epilogue that lower/epilogue.h writes for it.
//
// `epilogue(row, chunk)` starts the loads that a chunk of the result needs, such as a residual's,
// and returns a function that takes the chunk and does the rest.

#pragma once

#include "engine/backends/cuda/kernels/prelude.cuh"

// Calls start(0) to start(kCount - 1), and only then the functions that they return. The compiler
// cannot move a load above a store. If chunks were finished one by one, each would wait for memory.
template <int kCount, typename Start, typename... Rest>
void StartAllThenFinish(Start start, Rest... rest) {
  if constexpr (sizeof...(Rest) < kCount) {
    StartAllThenFinish<kCount>(start, rest..., start(static_cast<int>(sizeof...(Rest))));
  } else {
    (rest(), ...);
  }
}
