// A step made ready for one set of sizes.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_LAUNCH_H_
#define ENGINE_BACKENDS_CUDA_EXEC_LAUNCH_H_

#include <functional>
#include <span>

#include "engine/backends/cuda/device/device.h"
#include "engine/plan/plan.h"

namespace gauntlet::cuda {

struct LaunchContext {
  CUstream stream = nullptr;
  std::span<char* const> addresses;  // by buffer
  void* workspace = nullptr;
  int* error_flag = nullptr;
};

// It holds no address, and only enqueues: no allocation, compilation or waiting. So the same
// launches serve a direct run and the capture of a graph. It refers to the StepPreparer that made
// it and to the plan's CudaExecutable, which must both outlive it.
struct Launch {
  std::function<absl::Status(const LaunchContext&)> enqueue;  // null if there is nothing to do
  int64_t workspace_bytes = 0;
  bool needs_no_kernel = false;  // a library does what its method's kernel would have done
};

// Where a view starts, at given sizes.
struct Operand {
  BufferId buffer = -1;
  int64_t byte_offset = 0;

  Operand() = default;
  Operand(const View& view, const Bindings& bindings)
      : buffer(view.buffer),
        byte_offset(Evaluate(view.offset, bindings) * ElementBytes(view.dtype)) {}
  Operand(const std::optional<View>& view, const Bindings& bindings) {
    if (view) *this = Operand(*view, bindings);
  }

  // Null for an absent operand.
  char* In(const LaunchContext& context) const {
    return buffer < 0 ? nullptr : context.addresses[buffer] + byte_offset;
  }
};

// The result of a sum over no terms.
Launch FillWithZeros(const Device& device, const View& out, const Bindings& bindings);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EXEC_LAUNCH_H_
