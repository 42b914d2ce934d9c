// Lets the plans of one model share prepared weights.

#ifndef ENGINE_PLAN_WEIGHT_CACHE_H_
#define ENGINE_PLAN_WEIGHT_CACHE_H_

#include <memory>
#include <unordered_map>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "engine/plan/plan.h"
#include "engine/types/status.h"

namespace gauntlet {

// A weight lives for as long as a plan holds it. Thread-safe.
class WeightCache {
 public:
  using Memory = std::shared_ptr<void>;

  // In the order of the plan's weights. `prepare` makes a missing one. It is called with no lock
  // held, so it may ask for the weights of the derivation.
  template <typename Prepare>
  absl::StatusOr<std::vector<Memory>> WeightsOf(const Plan& plan, Prepare prepare) {
    std::vector<Memory> weights;
    for (const Weight& weight : plan.weights) {
      Memory memory = Find(weight.key);
      if (memory == nullptr) {
        ABSL_ASSIGN_OR_RETURN(memory, prepare(weight));
        const absl::MutexLock lock(mutex_);
        prepared_[weight.key] = memory;
      }
      weights.push_back(std::move(memory));
    }
    // Derivations have no inputs. They skip this clean-up, which would otherwise take quadratic
    // time.
    if (!plan.inputs.empty()) {
      const absl::MutexLock lock(mutex_);
      std::erase_if(prepared_, [](const auto& entry) { return entry.second.expired(); });
    }
    return weights;
  }

 private:
  Memory Find(uint64_t key) {
    const absl::MutexLock lock(mutex_);
    return prepared_[key].lock();
  }

  absl::Mutex mutex_;  // no other lock is taken under it
  std::unordered_map<uint64_t, std::weak_ptr<void>> prepared_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gauntlet

#endif  // ENGINE_PLAN_WEIGHT_CACHE_H_
