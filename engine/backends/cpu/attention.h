// Attention on f32, a block of queries at a time, so that the scores stay in the cache.

#ifndef ENGINE_BACKENDS_CPU_ATTENTION_H_
#define ENGINE_BACKENDS_CPU_ATTENTION_H_

#include "engine/backends/cpu/step_context.h"

namespace gauntlet::cpu {

void RunAttention(const AttentionStep& step, const StepContext& context);

}  // namespace gauntlet::cpu

#endif  // ENGINE_BACKENDS_CPU_ATTENTION_H_
