// Moving a reshape past a broadcast or a transpose.

#ifndef ENGINE_PASSES_RESHAPES_H_
#define ENGINE_PASSES_RESHAPES_H_

#include <optional>

#include "engine/ir/expr.h"

namespace gauntlet {

// Each takes the outermost node of its pattern, and gives nothing where the rewrite does not hold.

// reshape(broadcast(x)) as broadcast(reshape(x)).
std::optional<Expr> ReshapeBeforeBroadcast(const Expr& reshape);

// reshape(transpose(x)) as transpose(reshape(x)), if the reshape merges no axes.
std::optional<Expr> ReshapeBeforeTranspose(const Expr& reshape);

// transpose(reshape(transpose(x))) as reshape(x), if the two transposes undo each other.
std::optional<Expr> CancelTransposesAroundReshape(const Expr& transpose);

// Whether it moves only axes of size 1, and so is a reshape.
bool KeepsElementOrder(const Expr& transpose);

}  // namespace gauntlet

#endif  // ENGINE_PASSES_RESHAPES_H_
