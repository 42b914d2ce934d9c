// One set of values for a model's shared weights, and the model's plans as bound to them.

#ifndef ENGINE_RUNTIME_WEIGHT_SET_H_
#define ENGINE_RUNTIME_WEIGHT_SET_H_

#include <map>
#include <memory>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "engine/backends/backend.h"
#include "engine/program/program.h"
#include "engine/types/tensor_ref.h"

namespace gauntlet {

// Thread-safe.
class WeightSet {
 public:
  // Fails, naming the weight, unless they are what `program` takes.
  static absl::StatusOr<std::shared_ptr<WeightSet>> Create(const Program& program,
                                                           std::vector<SharedWeight> values);

  const SharedWeight& operator[](int index) const { return values_[index]; }
  // Equal only for equal contents.
  uint64_t KeyOf(int index) const;

  // Returns a copy of the plan that uses these weights. A derived weight's key depends only on the
  // values that it comes from, so two sets that share those values derive it once.
  Plan Bind(Plan plan) const;
  // Loads the bound plan at the first call. It stays loaded while both it and this set live.
  absl::StatusOr<std::shared_ptr<const Executable>> ExecutableOf(
      const std::shared_ptr<const Plan>& plan, Backend& backend);

 private:
  explicit WeightSet(std::vector<SharedWeight> values) : values_(std::move(values)) {}

  const std::vector<SharedWeight> values_;
  absl::Mutex mutex_;  // never held while loading
  std::map<std::weak_ptr<const Plan>, std::shared_ptr<const Executable>, std::owner_less<>> loaded_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_WEIGHT_SET_H_
