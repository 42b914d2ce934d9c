// A state's sequences and caches, and the calls that advance them.
//
// Of the tokens that a sequence is given, all but the last go through a plan for prompts, which
// only fills the caches. The last goes through a plan for one token of every sequence, which gives
// the logits or chooses from them. A sequence that has nothing new feeds its last token again.

#ifndef ENGINE_RUNTIME_STATE_IMPL_H_
#define ENGINE_RUNTIME_STATE_IMPL_H_

#include <memory>
#include <span>
#include <vector>

#include "engine/runtime/prompt_groups.h"
#include "engine/runtime/state_plans.h"
#include "engine/state/progress.h"
#include "engine/types/generation.h"

namespace gauntlet {

// The implementation of State, which documents these functions.
class StateImpl {
 public:
  static absl::StatusOr<std::unique_ptr<StateImpl>> Create(std::shared_ptr<Engine> engine,
                                                           const StateOptions& options);

  int64_t capacity() const { return plans_->decoder().capacity; }
  std::vector<int64_t> lengths() const;
  absl::Status Reset();
  absl::Status Reset(int64_t sequence);
  absl::StatusOr<Tensor> Advance(const TokenLists& tokens);
  absl::StatusOr<TokenLists> Generate(const TokenLists& prompts, const GenerateOptions& options);
  absl::StatusOr<std::vector<StepProfile>> Profile(const Sampling& sampling);
  absl::StatusOr<int64_t> BytesPerStep();

 private:
  struct Sequence {
    int64_t length = 0;
    int64_t last_token = 0;
    bool is_last_cached = false;  // all earlier tokens are

    int64_t last_position() const { return std::max<int64_t>(length - 1, 0); }
  };
  using Sequences = std::vector<Sequence>;

  StateImpl(std::shared_ptr<Engine> engine, std::shared_ptr<StatePlans> plans)
      : engine_(std::move(engine)), plans_(std::move(plans)), sequences_(plans_->sequences()) {}

  absl::Status Named(const absl::Status& status) const;
  absl::Status Check(const TokenLists& tokens, int64_t generated) const;
  // Whether the model has the ids and the positions, for tokens that have passed Check.
  absl::Status CheckTables(const TokenLists& tokens, int64_t generated) const;
  // Adds the caches of `count` sequences from `first` on to the call, and runs it.
  absl::Status Run(Call call, int64_t first, int64_t count);
  // Caches all but the last token of each sequence, and gives the sequences as they then are.
  absl::StatusOr<Sequences> ReadPrompts(const TokenLists& tokens);
  absl::StatusOr<Call> StartSteps(const Sequences& sequences, const GenerateOptions& options);
  absl::StatusOr<TokenLists> RunSteps(const Call& step, const GenerateOptions& options);
  absl::StatusOr<Tensor> LogitsOf(const Sequences& sequences);

  const std::shared_ptr<Engine> engine_;
  const std::shared_ptr<StatePlans> plans_;
  int64_t prompt_chunk_ = 0;
  std::vector<std::shared_ptr<void>> caches_;
  std::shared_ptr<void> progress_;
  std::vector<state::Progress> downloaded_;
  // Declared after the memory, so that its destructor waits for the calls before that is freed.
  std::unique_ptr<Executor> executor_;
  Sequences sequences_;
  std::optional<state::Sampler> latest_sampler_;  // of the step plan that ran last
};

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_STATE_IMPL_H_
