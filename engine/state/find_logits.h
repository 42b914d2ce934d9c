// Which output of a decoder scores the next token. find_logits.cc has the rules.

#ifndef ENGINE_STATE_FIND_LOGITS_H_
#define ENGINE_STATE_FIND_LOGITS_H_

#include <optional>
#include <vector>

#include "engine/state/decoder.h"
#include "engine/state/find_caches.h"
#include "engine/state/tables.h"

namespace gauntlet::state {

// A position among the outputs of `graph`, which is the model as it imports. Throws GraphError if
// there is any doubt: a hidden state would give plausible ids, too.
int FindLogits(const Graph& graph, const Decoder& decoder, const std::vector<FoundCache>& caches,
               const std::optional<Table>& token_table);

}  // namespace gauntlet::state

#endif  // ENGINE_STATE_FIND_LOGITS_H_
