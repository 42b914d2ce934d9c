#include "engine/runtime/copy_rate.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "engine/types/status.h"

namespace gauntlet {

absl::StatusOr<double> MeasureCopyRate(Backend& backend, int64_t bytes) {
  constexpr int kCopies = 7;
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Executor> executor, backend.NewExecutor());
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> from, executor->Allocate(bytes));
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> to, executor->Allocate(bytes));
  ABSL_RETURN_IF_ERROR(executor->Clear(from.get(), bytes));
  const auto seconds_for = [&](int64_t size) -> absl::StatusOr<double> {
    double least = HUGE_VAL;
    for (int i = 0; i < kCopies; ++i) {
      const auto start = std::chrono::steady_clock::now();
      ABSL_RETURN_IF_ERROR(executor->Copy({from.get(), true}, {to.get(), true}, size, nullptr));
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      least = std::min(least, time.count());
    }
    return least;
  };
  ABSL_ASSIGN_OR_RETURN(const double whole, seconds_for(bytes));
  // Starting a copy and waiting for it are no part of the rate.
  ABSL_ASSIGN_OR_RETURN(const double overhead, seconds_for(1));
  return 2 * static_cast<double>(bytes) / std::max(whole - overhead, whole / 2);
}

}  // namespace gauntlet
