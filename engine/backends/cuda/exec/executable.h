// A plan with its kernels loaded and its weights on the device.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_EXECUTABLE_H_
#define ENGINE_BACKENDS_CUDA_EXEC_EXECUTABLE_H_

#include <memory>
#include <vector>

#include "engine/backends/cuda/exec/kernel_launcher.h"
#include "engine/backends/cuda/lower/lower_step.h"
#include "engine/plan/arena.h"

namespace gauntlet::cuda {

struct CudaExecutable : Executable {
  struct LoadedStep {
    LoweredStep lowered;
    std::vector<LoadedKernel> kernels;
    std::string fingerprint;  // of their sources, if there is a choice
    LoadedKernel for_many_rows;
  };

  explicit CudaExecutable(std::shared_ptr<const Plan> compiled)
      : plan(std::move(compiled)), arena(*plan) {}

  std::shared_ptr<const Plan> plan;
  ArenaPlanner arena;
  std::vector<LoadedStep> steps;
  LoadedKernel copy;
  std::vector<std::shared_ptr<void>> weights;
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EXEC_EXECUTABLE_H_
