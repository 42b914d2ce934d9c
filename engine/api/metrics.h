// A compiled model's counters in the caller's own Prometheus registry.

#ifndef ENGINE_API_METRICS_H_
#define ENGINE_API_METRICS_H_

#include <mutex>
#include <string>

#include "engine/api/model.h"

namespace prometheus {
class Registry;
}  // namespace prometheus

namespace gauntlet {

// The series are gauntlet_engine_*, with the labels `model` and `gpu`. Several models may share a
// registry; those with equal labels add up. Thread-safe.
class ModelMetrics {
 public:
  // `registry` must outlive this.
  ModelMetrics(prometheus::Registry& registry, std::string model_label, CompiledModel model);
  // The model's memory leaves the gauge; its counts stay.
  ~ModelMetrics();

  // Brings the series up to date. Call it before a scrape or a push, or on a timer.
  void Update();

 private:
  void Publish(const Counters& now);

  prometheus::Registry& registry_;
  const std::string model_label_;
  const CompiledModel model_;
  std::mutex mutex_;
  Counters published_;
};

}  // namespace gauntlet

#endif  // ENGINE_API_METRICS_H_
