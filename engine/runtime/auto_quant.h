// quant=auto: chooses a quantizer for each layer from sample inputs.

#ifndef ENGINE_RUNTIME_AUTO_QUANT_H_
#define ENGINE_RUNTIME_AUTO_QUANT_H_

#include "engine/api/options.h"
#include "engine/runtime/variant.h"

namespace gauntlet {

// `graph` is optimized but not quantized. The result lists layers, and is no longer automatic.
absl::StatusOr<Quantization> ChooseQuantization(const Graph& graph, const ShapeEnv& env,
                                                CallInputs& inputs, const Options& options,
                                                Backend& backend, Ledger& ledger);

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_AUTO_QUANT_H_
