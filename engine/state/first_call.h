// The inputs of an ordinary call of a decoder on a prompt, for whatever tunes on samples.

#ifndef ENGINE_STATE_FIRST_CALL_H_
#define ENGINE_STATE_FIRST_CALL_H_

#include <cstdint>
#include <span>
#include <vector>

#include "engine/program/program.h"
#include "engine/state/signature.h"

namespace gauntlet::state {

// `prompt` is not empty. It is cut or repeated to what the model takes, and to a few hundred
// tokens.
absl::StatusOr<std::vector<Tensor>> FirstCallInputs(const Program& program,
                                                    std::span<const int64_t> prompt);

// That much of it, as i64 [sequences, tokens].
Tensor SampleOfPrompt(const Signature& signature, std::span<const int64_t> prompt);

}  // namespace gauntlet::state

#endif  // ENGINE_STATE_FIRST_CALL_H_
