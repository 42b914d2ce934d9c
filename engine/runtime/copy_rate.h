// How fast a back end's device moves memory.

#ifndef ENGINE_RUNTIME_COPY_RATE_H_
#define ENGINE_RUNTIME_COPY_RATE_H_

#include "engine/backends/backend.h"

namespace gauntlet {

// Bytes read plus bytes written per second, in the quickest of some copies of `bytes`.
absl::StatusOr<double> MeasureCopyRate(Backend& backend, int64_t bytes);

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_COPY_RATE_H_
