// Fits an attention to the step that a back end has for it.

#ifndef ENGINE_COMPILER_ATTENTION_STEP_H_
#define ENGINE_COMPILER_ATTENTION_STEP_H_

#include <optional>

#include "engine/backends/capabilities.h"
#include "engine/ir/attention.h"

namespace gauntlet {

// Nothing if the back end has no step for such heads.
std::optional<Value> AsAttentionStep(Attention attention, const Capabilities& capabilities);

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_ATTENTION_STEP_H_
