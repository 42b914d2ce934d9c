// quant=auto within the runtime: chooses a quantizer for each layer from one call's inputs.
// engine/tune does so from many samples.

#ifndef ENGINE_QUANT_AUTO_AUTO_QUANT_H_
#define ENGINE_QUANT_AUTO_AUTO_QUANT_H_

#include <span>

#include "engine/backends/backend.h"
#include "engine/ir/graph.h"
#include "engine/quant/auto/trial_compiler.h"
#include "engine/shape/shape_env.h"
#include "engine/types/options.h"

namespace gauntlet {

// With too few samples to hold some out, tuning may use only this share of the error budget.
inline constexpr double kShareOfBudgetWithFewSamples = 0.5;

// `graph` is optimized but not quantized. The result lists layers, and is no longer automatic.
absl::StatusOr<Quantization> ChooseQuantization(const Graph& graph, const ShapeEnv& env,
                                                std::span<const Tensor> inputs,
                                                const Options& options,
                                                const TrialCompiler& compiler, Reporter& reporter);

}  // namespace gauntlet

#endif  // ENGINE_QUANT_AUTO_AUTO_QUANT_H_
