// A compiled model's counters in the caller's own Prometheus registry.

#ifndef ENGINE_API_METRICS_H_
#define ENGINE_API_METRICS_H_

#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "engine/api/model.h"

namespace prometheus {
class Registry;
}  // namespace prometheus

namespace gauntlet {

// The series are gauntlet_engine_*, with the labels `model` and `gpu`. Several models may share a
// registry; those with equal labels add up. Thread-safe.
class ModelMetrics {
 public:
  // `registry` must outlive this object, which keeps `model` alive.
  ModelMetrics(prometheus::Registry& registry, std::string model_label, CompiledModel model);
  // Takes the model's memory out of the gauge. Its counters stay in the registry.
  ~ModelMetrics();

  // Brings the series up to date. Call it before a scrape or a push, or on a timer.
  void Update();

 private:
  void Publish(const Counters& now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  prometheus::Registry& registry_;
  const std::string model_label_;
  const CompiledModel model_;
  absl::Mutex mutex_;  // comes before the locks of the model and of the registry
  Counters published_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gauntlet

#endif  // ENGINE_API_METRICS_H_
