// A rule of Simplify.

#ifndef ENGINE_PASSES_SCATTERS_H_
#define ENGINE_PASSES_SCATTERS_H_

#include <optional>

#include "engine/ir/expr.h"

namespace gauntlet {

// PyTorch exports index_copy as a scatter between two transposes. If its target is an input, this
// scatters into the untransposed input instead. The transposes then cancel, and a cache can be
// updated in place.
std::optional<Expr> ScatterBeforeTranspose(const Expr& scatter);

}  // namespace gauntlet

#endif  // ENGINE_PASSES_SCATTERS_H_
