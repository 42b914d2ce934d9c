// Finds zero points that need no arithmetic.

#ifndef ENGINE_IR_ALL_ZERO_H_
#define ENGINE_IR_ALL_ZERO_H_

#include <algorithm>

#include "engine/base/elements.h"
#include "engine/ir/expr.h"

namespace gauntlet {

// Whether x is a constant of zeros, which may have been moved or cast.
inline bool IsAllZero(Expr x) {
  constexpr Op kKeepZeros[] = {Op::kBroadcast, Op::kReshape, Op::kTranspose, Op::kSlice, Op::kCast};
  while (std::ranges::count(kKeepZeros, x.node().op) > 0) x = x.operand(0);
  return x.node().op == Op::kConstant &&
         std::ranges::count(ToVector<double>(x.node().tensor), 0) == x.node().tensor.size();
}

}  // namespace gauntlet

#endif  // ENGINE_IR_ALL_ZERO_H_
