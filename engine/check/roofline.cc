#include "engine/check/roofline.h"

#include <algorithm>

#include "engine/api/model_access.h"
#include "engine/threads/cores.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

// Each is several times the device's last cache.
constexpr int64_t kCopyOnGpu = 256 << 20;
constexpr int64_t kCopyOnCpu = 64 << 20;
// An empty kernel among others in a CUDA graph, and a step of the CPU back end with one element.
constexpr double kLaunchOnGpu = 2e-6;
constexpr double kLaunchOnCpu = 1e-6;

}  // namespace

Floor Roofline::FloorOf(const StepProfile& step) const {
  return std::max<Floor>({{launch_seconds, "launch"},
                          {step.bytes / bytes_per_second, "memory"},
                          {peaks ? step.flops / peaks->Of(step.arithmetic) : 0, "arithmetic"}},
                         [](const Floor& a, const Floor& b) { return a.seconds < b.seconds; });
}

absl::StatusOr<Roofline> MeasureRoofline(const CompiledModel& model, const Options& options) {
  const Report report = model.report();
  if (report.evidence == Evidence::kInterpreted || report.evidence == Evidence::kEmulated)
    return absl::FailedPreconditionError("the times are not those of a real " + report.gpu);
  const bool on_cpu = report.gpu == "cpu";
  ABSL_ASSIGN_OR_RETURN(const double rate,
                        ModelAccess::MeasureCopyRate(model, on_cpu ? kCopyOnCpu : kCopyOnGpu));
  if (!on_cpu) return Roofline{rate, PeaksOfGpu(report.gpu), kLaunchOnGpu};
  const int cores = UsableCores();
  const int threads = options.cpu_threads > 0 ? std::min(options.cpu_threads, cores) : cores;
  return Roofline{rate, MeasurePeaksOfCpu(threads), kLaunchOnCpu};
}

}  // namespace gauntlet
