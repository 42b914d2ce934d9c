// For models that arrive with QuantizeLinear and DequantizeLinear pairs.

#ifndef ENGINE_QUANT_DEQUANTIZED_OPERANDS_H_
#define ENGINE_QUANT_DEQUANTIZED_OPERANDS_H_

#include "engine/ir/builder.h"

namespace gauntlet {

// Multiplies the 8-bit codes where a kLinear would multiply their dequantized values, and scales
// afterwards. Each operand needs one scale and zero point per row.
Graph MultiplyCodes(const Graph& graph, ShapeEnv& env);

}  // namespace gauntlet

#endif  // ENGINE_QUANT_DEQUANTIZED_OPERANDS_H_
