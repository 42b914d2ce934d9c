// Copies of weights in the layouts that oneDNN reads fastest, each made once for a model.

#ifndef ENGINE_BACKENDS_CPU_PACKED_WEIGHTS_H_
#define ENGINE_BACKENDS_CPU_PACKED_WEIGHTS_H_

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "engine/backends/cpu/step_context.h"
#include "engine/plan/weight_cache.h"

namespace gauntlet::cpu {

// Whether the view is the same numbers at every call.
bool IsFixed(const Plan& plan, const View& view);

// The copies of one plan. Not thread-safe.
class PackedWeights {
 public:
  using Memory = WeightCache::Memory;

  // What the plans of a model have in common. A copy lives for as long as one of them does.
  struct Shared {
    std::function<Memory(int64_t bytes)> allocate;  // throws std::bad_alloc
    int threads = 1;
    absl::Mutex mutex;  // held while packing
    std::map<std::string, std::weak_ptr<void>> copies ABSL_GUARDED_BY(mutex);
  };

  PackedWeights(const Plan& plan, std::span<const Memory> weights, std::shared_ptr<Shared> shared)
      : plan_(plan), weights_(weights), shared_(std::move(shared)) {}

  const Plan& plan() const { return plan_; }

  // Null unless the view is fixed. `form` tells its copies apart.
  using Pack = absl::FunctionRef<void(const char* weight, char* copy, int threads)>;
  const char* CopyOf(const View& view, const std::string& form, int64_t bytes, Pack pack);

 private:
  const Plan& plan_;
  const std::span<const Memory> weights_;
  const std::shared_ptr<Shared> shared_;
  std::map<std::string, Memory> held_;
};

// For a view that is not fixed: a copy in `memory`, for one call.
inline const char* PackNow(const StepContext& context, const View& view, int64_t bytes,
                           PackedWeights::Pack pack, Scratch& memory) {
  char* const copy = memory.Take<char>(bytes);
  pack(context.DataOf<char>(view), copy, context.threads());
  return copy;
}

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_PACKED_WEIGHTS_H_
