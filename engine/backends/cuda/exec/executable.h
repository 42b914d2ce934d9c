// A plan with its kernels loaded and its weights on the device.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_EXECUTABLE_H_
#define ENGINE_BACKENDS_CUDA_EXEC_EXECUTABLE_H_

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/synchronization/notification.h"
#include "engine/backends/backend.h"
#include "engine/backends/cuda/exec/kernel_launcher.h"
#include "engine/backends/cuda/lower/method.h"
#include "engine/plan/arena.h"

namespace gauntlet::cuda {

struct LoadedMethod {
  Method lowered;                     // without the kernels' sources
  std::vector<LoadedKernel> kernels;  // one for each of those in `lowered`
  std::string fingerprint;            // of their sources, if there is a choice
  std::string trace_name;             // "NODE [PATH]"
  // Set if the method is compiled on demand. Until it is notified, only the back end may read
  // `kernels`, `fingerprint` and the kernels of `lowered`.
  std::unique_ptr<absl::Notification> loaded_later;

  bool is_loaded() const { return loaded_later == nullptr || loaded_later->HasBeenNotified(); }
};

struct CudaExecutable : Executable {
  explicit CudaExecutable(std::shared_ptr<const Plan> compiled)
      : plan(std::move(compiled)), arena(*plan) {}

  const LoadedMethod& MethodOf(int step, const Bindings& sizes) const {
    return *std::ranges::find_if(
        methods[step], [&](const LoadedMethod& method) { return method.lowered.Serves(sizes); });
  }

  std::shared_ptr<const Plan> plan;
  ArenaPlanner arena;
  std::vector<std::vector<LoadedMethod>> methods;  // by step
  // Compiles and loads what is missing of the methods that serve these sizes. Thread-safe.
  std::function<absl::Status(const Bindings&)> load_methods_for;
  LoadedKernel copy;
  std::vector<std::shared_ptr<void>> weights;
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EXEC_EXECUTABLE_H_
