// Chooses each sequence's next token from its logits, as part of a graph.
//
// A random choice is the largest of logit + temperature * noise, where the noise is Gumbel's and is
// a hash of the draw and the token's id. That follows the softmax exactly, needs no running sum,
// and gives the same token on every back end unless the two best are within rounding.

#ifndef ENGINE_STATE_SAMPLING_H_
#define ENGINE_STATE_SAMPLING_H_

#include <cstdint>

#include "engine/ir/expr.h"

namespace gauntlet::state {

// The sampling settings that change the graph. The default is greedy.
struct Sampler {
  bool is_random = false;
  int64_t top_k = 0;  // 0 for all tokens
  bool has_top_p = false;

  auto operator<=>(const Sampler&) const = default;
};

// Each is [sequences, 1].
struct SamplerInputs {
  Expr draw;         // i64; equal draws have equal noise
  Expr temperature;  // f32, above 0
  Expr top_p;        // f32, above 0
};

// From f32 [sequences, vocabulary] to i64 [sequences, 1].
Expr Sample(const Expr& logits, const Sampler& sampler, const SamplerInputs& inputs);

}  // namespace gauntlet::state

#endif  // ENGINE_STATE_SAMPLING_H_
