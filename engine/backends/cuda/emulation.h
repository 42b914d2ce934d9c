// What it takes for one GPU to run the plans of another model.

#ifndef ENGINE_BACKENDS_CUDA_EMULATION_H_
#define ENGINE_BACKENDS_CUDA_EMULATION_H_

#include <string>

#include "absl/status/status.h"
#include "engine/plan/plan.h"
#include "engine/target/probe.h"

namespace gauntlet::cuda {

// Whether the GPU can run the target's kernels at all.
absl::Status CheckCanEmulate(const ProbedGpu& gpu, const Target& target);

// Whether it also has the plan's library calls: a later GPU may lack a way of scaling.
absl::Status CheckCanEmulate(const ProbedGpu& gpu, const Target& target, const Plan& plan);

// The target without the architecture-specific instructions that this GPU lacks.
Target AsEmulatedBy(const ProbedGpu& gpu, Target target);

// A driver refuses PTX that is labelled with a later version than its own, even if the code uses
// nothing new. This lowers the label, and the driver still refuses what it really does not know.
// `cuda_version` is as in Probe.
std::string LabelledForDriver(std::string ptx, int cuda_version);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EMULATION_H_
