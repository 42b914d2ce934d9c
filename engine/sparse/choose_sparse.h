// Applies the `sparse` option: decides how each constant operand of a matmul is multiplied.

#ifndef ENGINE_SPARSE_CHOOSE_SPARSE_H_
#define ENGINE_SPARSE_CHOOSE_SPARSE_H_

#include "engine/api/options.h"
#include "engine/compiler/backend.h"
#include "engine/ir/builder.h"

namespace gauntlet {

Graph ChooseSparseForms(const Graph& graph, ShapeEnv& env, const Options& options,
                        const Capabilities& capabilities, Ledger& ledger);

}  // namespace gauntlet

#endif  // ENGINE_SPARSE_CHOOSE_SPARSE_H_
