// For the project's own tools, which also need a model's program. Not public.

#ifndef ENGINE_API_MODEL_ACCESS_H_
#define ENGINE_API_MODEL_ACCESS_H_

#include <memory>

#include "engine/api/model.h"

namespace gauntlet {

class Program;

struct ModelAccess {
  static Model FromProgram(std::shared_ptr<const Program> program);
  static const std::shared_ptr<Engine>& EngineOf(const CompiledModel& model) {
    return model.engine_;
  }
  // Bytes read and written per second by a copy of `bytes` within the model's device.
  static absl::StatusOr<double> MeasureCopyRate(const CompiledModel& model, int64_t bytes);
};

}  // namespace gauntlet

#endif  // ENGINE_API_MODEL_ACCESS_H_
