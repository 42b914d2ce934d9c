#include "engine/plan/weights_read.h"

#include <algorithm>
#include <set>

namespace gauntlet {
namespace {

bool LooksUp(const Instruction& load) {
  std::vector<std::string> symbols;
  load.index.CollectSymbols(symbols);
  return std::ranges::any_of(
      symbols, [](const std::string& symbol) { return RegisterOfVariable(symbol).has_value(); });
}

}  // namespace

int64_t WeightBytesRead(const Plan& plan, const Bindings& bindings) {
  std::set<BufferId> read;
  for (const Step& step : plan.steps) {
    const auto* kernel = std::get_if<Kernel>(&step.work);
    if (kernel == nullptr) {
      for (BufferId buffer : BuffersOf(step)) read.insert(buffer);
      continue;
    }
    for (const Instruction& instruction : kernel->instructions) {
      if (instruction.kind == Instruction::Kind::kLoad && !LooksUp(instruction))
        read.insert(instruction.buffer);
    }
  }
  int64_t bytes = 0;
  for (BufferId id : read) {
    if (plan.buffers[id].kind == Buffer::Kind::kWeight)
      bytes += BytesOf(plan.buffers[id], bindings);
  }
  return bytes;
}

}  // namespace gauntlet
