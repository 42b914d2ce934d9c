// Spreads a loop over the cores. One set of threads serves every model and caller in the process.

#ifndef ENGINE_THREADS_THREAD_POOL_H_
#define ENGINE_THREADS_THREAD_POOL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace gauntlet {

// Does items [begin, end). `thread_index` is below the loop's number of threads, and no two calls
// that run at once share it. So it can index scratch memory.
using LoopBody = absl::FunctionRef<void(int64_t begin, int64_t end, int thread_index)>;

// Covers [0, count) once, on the calling thread and on up to `threads` - 1 others that are idle.
// `cycles` is a rough cost of one item: a short loop is not worth waking anyone for. An exception
// from `body` is thrown again here.
void ParallelFor(int threads, int64_t count, double cycles, LoopBody body);

// Calls job(i) for each i below `count`, on every usable core. Each should take milliseconds.
void RunSideBySide(int64_t count, absl::FunctionRef<void(int64_t)> job);

}  // namespace gauntlet

#endif  // ENGINE_THREADS_THREAD_POOL_H_
