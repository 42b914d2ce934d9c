#include "engine/backends/cuda/lower/method.h"

namespace gauntlet::cuda {

std::vector<Method> FirstThatServes(std::vector<Method> methods) {
  std::vector<Method> possible;
  for (Method& method : methods) {
    std::optional<Condition>& condition = method.condition;
    if (condition && condition->left.is_constant() && condition->right.is_constant()) {
      if (!condition->Holds({})) continue;
      condition.reset();
    }
    method.is_compiled_on_demand = true;
    possible.push_back(std::move(method));
    if (!possible.back().condition) break;
  }
  return possible;
}

}  // namespace gauntlet::cuda
