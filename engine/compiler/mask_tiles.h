// Finds, at each call, the squares of a mask that keep nothing and those that keep everything.

#ifndef ENGINE_COMPILER_MASK_TILES_H_
#define ENGINE_COMPILER_MASK_TILES_H_

#include <optional>

#include "engine/ir/attention.h"

namespace gauntlet {

// AttentionStep::tiles, or nothing where finding them would cost more than they can save. They are
// ordinary nodes, so layers with one mask share them, and those of a constant mask are a weight.
std::optional<Expr> TilesOfMask(const Attention& attention);

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_MASK_TILES_H_
