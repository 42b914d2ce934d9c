#include "engine/backends/cuda/lower/method.h"

#include <algorithm>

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

void ChooseWhatToCompileNow(std::span<Method> methods, const Bindings& typical, int cores) {
  // With fewer, a plan's own kernels keep every core busy until its slowest is done.
  constexpr int kManyCores = 8;
  const auto is_typical = [&](const Method& method) { return method.Serves(typical); };
  std::ranges::find_if(methods, is_typical)->is_compiled_on_demand = false;
  if (cores < kManyCores) return;
  for (Method& method : methods) method.is_compiled_on_demand &= method.is_slow_to_compile;
}

}  // namespace gauntlet::cuda
