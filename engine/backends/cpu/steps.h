// Runs the steps of a plan on the host.

#ifndef ENGINE_BACKENDS_CPU_STEPS_H_
#define ENGINE_BACKENDS_CPU_STEPS_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "engine/backends/cpu/packed_weights.h"
#include "engine/backends/cpu/step_context.h"
#include "engine/backends/cpu/tiled_kernel.h"
#include "engine/plan/plan.h"

namespace gauntlet::cpu {

// A step with what can be worked out from the sizes alone. Threads may share it.
class SizedStep {
 public:
  // `step` and `weights` must outlive this. It and Run throw std::bad_alloc and onednn::Error.
  SizedStep(const Step& step, const Bindings& bindings, PackedWeights& weights);

  const Step& step() const { return step_; }
  absl::Status Run(const StepContext& context) const;

 private:
  const Step& step_;
  std::unique_ptr<const Kernel> unrolled_;  // what `kernel_` refers to, if not to the step's
  std::optional<TiledKernel> kernel_;
  ReadyStep ready_;
};

// Names the way that the step runs, such as "blas:f32".
std::string PathOf(const Plan& plan, const Step& step);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_STEPS_H_
