// The memory of a language model between tokens. docs/generation.md has examples.

#ifndef ENGINE_API_STATE_H_
#define ENGINE_API_STATE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/api/model.h"
#include "engine/types/generation.h"

namespace gauntlet {

class StateImpl;

// The attention caches of some sequences, each with its own length. A state owns that memory, which
// is on the model's device, and keeps the model alive. Results are the caller's, and no argument is
// kept.
//
// One thread at a time may use a state. Different states of one model may run at once. A call that
// fails leaves every sequence as it was. After a move, the old object may only be assigned to or
// destroyed.
class State {
 public:
  // `model` is one step of a decoder, which takes its cache and gives it back.
  static absl::StatusOr<State> Create(const CompiledModel& model, const StateOptions& options);

  State(State&&) noexcept;
  State& operator=(State&&) noexcept;
  ~State();

  int64_t capacity() const;
  // How many tokens each sequence has, given and generated.
  std::vector<int64_t> lengths() const;

  // Empties every sequence, or one.
  absl::Status Reset();
  absl::Status Reset(int64_t sequence);

  // Appends each sequence's tokens; a list may be empty. Returns f32 [sequences, vocabulary]: the
  // logits of each sequence's next token, or zeros for a sequence that has no tokens at all.
  absl::StatusOr<Tensor> Advance(const TokenLists& tokens);

  // Appends each sequence's prompt, and then continues every sequence that has any tokens. Returns
  // the new tokens, which are appended too. With an empty prompt it goes on from the last call,
  // even past a stop token. It fails with OutOfRange if it could pass the capacity or the model's
  // positions.
  absl::StatusOr<TokenLists> Generate(const TokenLists& prompts, const GenerateOptions& options);

  // Times each part of one step of Generate at the present lengths, and appends nothing.
  absl::StatusOr<std::vector<StepProfile>> Profile(const Sampling& sampling = {});
  // The fewest bytes that such a step must read: the weights and the filled part of the caches.
  // Lookup tables such as embeddings do not count.
  absl::StatusOr<int64_t> BytesPerStep();

 private:
  explicit State(std::unique_ptr<StateImpl> impl);

  std::unique_ptr<StateImpl> impl_;
};

}  // namespace gauntlet

#endif  // ENGINE_API_STATE_H_
