// What a step runs with: the sizes and buffers of a call, and the threads of its executor.

#ifndef ENGINE_BACKENDS_CPU_STEP_CONTEXT_H_
#define ENGINE_BACKENDS_CPU_STEP_CONTEXT_H_

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/plan/plan.h"
#include "engine/threads/thread_pool.h"
#include "engine/types/dtype.h"

namespace gauntlet::cpu {

// One thread's working memory, kept from step to step.
class Scratch {
 public:
  // Starts on a cache line, and ends the life of what was taken before.
  template <typename T>
  T* Take(int64_t count) {
    const size_t lines = count * sizeof(T) / sizeof(Line) + 1;
    if (lines > lines_.size()) lines_ = std::vector<Line>(lines);
    return reinterpret_cast<T*>(lines_.data());
  }

 private:
  struct alignas(64) Line {
    char bytes[64];
  };
  std::vector<Line> lines_;
};

struct StepContext {
  const Bindings& bindings;
  std::span<char* const> addresses;  // by buffer
  std::span<Scratch> scratches;      // one for each thread

  int threads() const { return static_cast<int>(scratches.size()); }

  template <typename T>
  T* DataOf(const View& view) const {
    return reinterpret_cast<T*>(addresses[view.buffer] +
                                Evaluate(view.offset, bindings) * ElementBytes(view.dtype));
  }

  // Calls body(begin, end, scratch) as ParallelFor does. For results to be the same at any number
  // of threads, an item's must not depend on the range that it comes in.
  template <typename Body>
  void ForEach(int64_t count, double cycles, Body body) const {
    ParallelFor(threads(), count, cycles, [&](int64_t begin, int64_t end, int thread_index) {
      body(begin, end, scratches[thread_index]);
    });
  }
};

// A step with what its sizes decide already worked out. Threads may share it.
using ReadyStep = std::function<void(const StepContext&)>;

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_STEP_CONTEXT_H_
