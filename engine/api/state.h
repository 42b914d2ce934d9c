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

// The caches of some sequences, each with its own length, on the model's device. It is for one
// thread at a time, and keeps the model alive. A call that fails leaves every sequence as it was.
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

  // Appends each sequence's tokens, which may be none. Gives f32 [sequences, vocabulary]: the
  // logits of what follows each sequence, and zeros for one that is empty.
  absl::StatusOr<Tensor> Advance(const TokenLists& tokens);

  // Appends each sequence's prompt, which may be empty, and continues every sequence that is not.
  // Gives the new tokens, which are appended too.
  absl::StatusOr<TokenLists> Generate(const TokenLists& prompts, const GenerateOptions& options);

  // Times each part of one step of Generate at the present lengths, and appends nothing.
  absl::StatusOr<std::vector<StepProfile>> Profile(const Sampling& sampling = {});
  // The least that such a step reads: the weights, but for tables that are only looked up in, and
  // the entries of the caches that count.
  absl::StatusOr<int64_t> BytesPerStep();

 private:
  explicit State(std::unique_ptr<StateImpl> impl);

  std::unique_ptr<StateImpl> impl_;
};

}  // namespace gauntlet

#endif  // ENGINE_API_STATE_H_
