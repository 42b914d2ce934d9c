// Quantized convolutions in integers, for a back end that convolves u8 by i8.

#ifndef ENGINE_QUANT_CONVOLVE_CODES_H_
#define ENGINE_QUANT_CONVOLVE_CODES_H_

#include "engine/ir/builder.h"

namespace gauntlet {

// Where a kConv reads dequantized 8-bit codes, convolves the codes themselves. The image needs a
// single scale and zero point, and the filters one for each output channel.
Graph ConvolveCodes(const Graph& graph, ShapeEnv& env);

}  // namespace gauntlet

#endif  // ENGINE_QUANT_CONVOLVE_CODES_H_
