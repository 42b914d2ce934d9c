// Compiles plans for an NVIDIA GPU, and runs them if there is one to run them on.

#ifndef ENGINE_BACKENDS_CUDA_CUDA_BACKEND_H_
#define ENGINE_BACKENDS_CUDA_CUDA_BACKEND_H_

#include <memory>
#include <string>
#include <vector>

#include "engine/backends/backend.h"
#include "engine/backends/cuda/device/step_observer.h"
#include "engine/target/probe.h"
#include "engine/types/options.h"

namespace gauntlet::cuda {

// Whether `gpu` and its driver can run plans for `target`.
absl::Status CheckRunnable(const Target& target, const ProbedGpu& gpu);

// If `gpu` is null, plans are only compiled, unless `options` say to interpret. If it is another
// model than `target`, it emulates the target.
absl::StatusOr<std::unique_ptr<Backend>> MakeBackend(const Target& target, const ProbedGpu* gpu,
                                                     const Options& options,
                                                     std::shared_ptr<Reporter> reporter,
                                                     StepObserver observer = {});

struct LibraryReport {
  std::string name;
  std::string needed_for;
  absl::Status status;  // says how to get it
  std::string version;
  std::string path;
};

// Tries to open each library that the back end can use.
std::vector<LibraryReport> ReportLibraries();

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_CUDA_BACKEND_H_
