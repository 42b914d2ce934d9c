// How long a step must take on a device, and so how far it is from that.

#ifndef ENGINE_CHECK_ROOFLINE_H_
#define ENGINE_CHECK_ROOFLINE_H_

#include <optional>
#include <string_view>

#include "engine/api/model.h"
#include "engine/target/peaks.h"

namespace gauntlet {

// Good kernels come within two or three times their roofline.
inline constexpr double kFarFromRoofline = 4;

struct Floor {
  double seconds = 0;
  std::string_view bound;  // "memory", "arithmetic" or "launch"
};

struct Roofline {
  double bytes_per_second = 0;
  std::optional<Peaks> peaks;  // without them, arithmetic counts as free
  double launch_seconds = 0;

  Floor FloorOf(const StepProfile& step) const;
  double DistanceOf(const StepProfile& step) const { return step.seconds / FloorOf(step).seconds; }
};

// Of the device that runs `model`, which `options` made. The bandwidth is that of a copy, timed
// now.
absl::StatusOr<Roofline> MeasureRoofline(const CompiledModel& model, const Options& options);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_ROOFLINE_H_
