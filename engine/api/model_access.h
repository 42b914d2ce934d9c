// For the project's own tools, which also need a model's program. Not public.

#ifndef ENGINE_API_MODEL_ACCESS_H_
#define ENGINE_API_MODEL_ACCESS_H_

#include <memory>

#include "engine/api/model.h"

namespace gauntlet {

class Program;

struct ModelAccess {
  static Model FromProgram(std::shared_ptr<const Program> program);
};

}  // namespace gauntlet

#endif  // ENGINE_API_MODEL_ACCESS_H_
