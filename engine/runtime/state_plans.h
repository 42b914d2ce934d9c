// The plans that states of one size share.

#ifndef ENGINE_RUNTIME_STATE_PLANS_H_
#define ENGINE_RUNTIME_STATE_PLANS_H_

#include <list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "engine/base/lru_cache.h"
#include "engine/runtime/engine.h"
#include "engine/state/decoder.h"
#include "engine/state/sampling.h"

namespace gauntlet {

// Thread-safe. state/state_graphs.h gives the plans' inputs and outputs.
class StatePlans {
 public:
  struct Cache {
    int64_t bytes = 0;              // for all sequences
    std::optional<int64_t> window;  // the most earlier entries that a step reads
  };
  struct Prompt {
    std::shared_ptr<const Executable> executable;
    Bindings bindings;
    int64_t tokens = 0;  // of each sequence
  };

  // Refuses a model that a state cannot serve. `engine` must outlive the result.
  static absl::StatusOr<std::shared_ptr<StatePlans>> Create(Engine& engine, int64_t sequences,
                                                            int64_t capacity,
                                                            const std::string& logits);

  const state::Decoder& decoder() const { return decoder_; }
  int64_t sequences() const { return sequences_; }
  int64_t vocabulary() const { return vocabulary_; }
  const std::optional<state::Table>& token_table() const { return token_table_; }
  // Set only if the model has fewer positions than the capacity.
  const std::optional<state::Table>& position_table() const { return position_table_; }
  const std::vector<Cache>& caches() const { return caches_; }

  // With quant=auto, chooses the quantizers on these tokens, unless they are chosen already.
  absl::Status TuneOn(std::span<const int64_t> tokens);

  // The plan that reads more tokens into sequences that already have `past`. It takes `most_tokens`
  // of each, unless the model fixes the number or needs them one at a time.
  absl::StatusOr<Prompt> PromptPlan(int64_t sequences, int64_t most_tokens, int64_t past);
  // For one token of every sequence. With no sampler, it gives the logits.
  absl::StatusOr<Engine::Built> StepPlan(const std::optional<state::Sampler>& sampler);

 private:
  struct PromptVariant {
    std::shared_ptr<const Executable> executable;
    Dim sequences, tokens;  // each a constant or a symbol
    std::vector<Guard> guards;
  };

  StatePlans(Engine& engine, state::Decoder decoder, int64_t sequences)
      : engine_(engine), decoder_(std::move(decoder)), sequences_(sequences) {}

  state::DecoderGraph Optimized(const Dim& tokens, ShapeEnv& env,
                                std::optional<int64_t> typical_past = {}) const;
  void PrepareOneToken();
  std::optional<Prompt> FindPrompt(int64_t sequences, int64_t tokens, int64_t past)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // False if the model turns out to need its tokens one at a time.
  bool CompilePrompt(int64_t sequences, int64_t tokens) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Engine& engine_;
  const state::Decoder decoder_;
  const int64_t sequences_;
  // Set by Create.
  Graph one_token_;
  int64_t vocabulary_ = 0;
  std::optional<state::Table> token_table_;
  std::optional<state::Table> position_table_;
  std::vector<Cache> caches_;

  absl::Mutex mutex_;  // held while compiling; it comes before the engine's locks
  std::optional<int64_t> tokens_per_call_ ABSL_GUARDED_BY(mutex_);
  std::list<PromptVariant> prompts_ ABSL_GUARDED_BY(mutex_);  // the latest used first
  LruCache<std::optional<state::Sampler>, Engine::Built> steps_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_STATE_PLANS_H_
