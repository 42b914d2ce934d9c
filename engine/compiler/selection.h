// The first k of an order, for a back end whose sort step only sorts.
//
// Cut a long line into chunks. Its best k elements lie in the k chunks with the best maxima, as any
// other element has k maxima before it. So the best 50 of 128,256 take one pass for the maxima of
// 1,002 chunks, the best 50 of those, and the best 50 of the 6,400 elements that are left.

#ifndef ENGINE_COMPILER_SELECTION_H_
#define ENGINE_COMPILER_SELECTION_H_

#include "engine/ir/expr.h"

namespace gauntlet {

// `node` is a kArgSort of `x` with a count. No kArgSort of the result has one.
Expr DecomposeSelection(const Node& node, const Expr& x);

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_SELECTION_H_
