// One piece of work on an interpreted GPU: a kernel, a copy or a library call.

#ifndef ENGINE_BACKENDS_CUDA_INTERPRETED_OPERATION_H_
#define ENGINE_BACKENDS_CUDA_INTERPRETED_OPERATION_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ptx/interpreter.h"

namespace gauntlet::cuda::interpreted {

// All interpreted GPUs share one memory, so that one model can read another's outputs.
ptx::GlobalMemory& Memory();

// What an operation may use.
struct Allowance {
  std::span<const ptx::Region> regions;  // if empty, every allocation
  int64_t work = 0;
  int threads = 1;

  // Returns the flags that say which of these bytes were written. Fails unless the bytes lie in one
  // region that allows the access. `what` names them in the error.
  absl::StatusOr<uint8_t*> Reach(std::string_view what, const void* data, int64_t bytes,
                                 bool writes) const;
};

// Returns the work done, in the units of ptx::Run. It holds its arguments by value, so that a graph
// can run it again.
using Operation = std::function<absl::StatusOr<int64_t>(const Allowance&)>;

}  // namespace gauntlet::cuda::interpreted

#endif  // ENGINE_BACKENDS_CUDA_INTERPRETED_OPERATION_H_
