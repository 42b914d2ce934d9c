// A gather in which each row has positions of its own.

#ifndef ENGINE_IR_GATHER_EACH_H_
#define ENGINE_IR_GATHER_EACH_H_

#include "engine/ir/expr.h"

namespace gauntlet {

// out[r, i, ..] = x[r, at[r, i], ..]. `at` is i64, in range and not negative.
inline Expr GatherEach(const Expr& x, const Expr& at) {
  return x.ReshapeAxes(0, 2, {x.Count(0, 2)}).Gather(at + at.Positions(0) * x.dim(1), 0);
}

}  // namespace gauntlet

#endif  // ENGINE_IR_GATHER_EACH_H_
