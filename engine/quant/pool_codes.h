// Max pools over bytes, which are a quarter of the floats that they stand for.

#ifndef ENGINE_QUANT_POOL_CODES_H_
#define ENGINE_QUANT_POOL_CODES_H_

#include "engine/ir/builder.h"

namespace gauntlet {

// With one positive scale, the largest code has the largest value. So this rewrites
//
//   MaxPool((codes - zero) * scale)   as   (MaxPool(codes) - zero) * scale
//
// unless a window may lie wholly in the padding. That gives -inf, which has no code.
Graph PoolCodes(const Graph& graph, ShapeEnv& env);

}  // namespace gauntlet

#endif  // ENGINE_QUANT_POOL_CODES_H_
