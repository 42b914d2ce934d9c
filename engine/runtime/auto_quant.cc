#include "engine/runtime/auto_quant.h"

#include "engine/base/status.h"

namespace gauntlet {

absl::StatusOr<Quantization> ChooseQuantization(const Graph&, const ShapeEnv&, CallInputs&,
                                                const Options&, Backend&, Ledger&) {
  return Refusal("quant=auto is not supported; name a scheme");
}

}  // namespace gauntlet
