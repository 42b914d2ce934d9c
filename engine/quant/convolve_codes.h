// Quantized convolutions in integers, for a back end that convolves u8 by i8.

#ifndef ENGINE_QUANT_CONVOLVE_CODES_H_
#define ENGINE_QUANT_CONVOLVE_CODES_H_

#include "engine/ir/builder.h"

namespace gauntlet {

// Convolves the 8-bit codes where a kConv would take them less their zero points, scaled or not.
// The image needs one scale and zero point, and the filters one for each output channel.
Graph ConvolveCodes(const Graph& graph, ShapeEnv& env);

}  // namespace gauntlet

#endif  // ENGINE_QUANT_CONVOLVE_CODES_H_
