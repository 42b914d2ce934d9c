// What `generate` and `bench --generate` share: prompts, the state's sizes and the sampling.

#ifndef TOOLS_CLI_ENGINE_GENERATION_FLAGS_H_
#define TOOLS_CLI_ENGINE_GENERATION_FLAGS_H_

#include <memory>
#include <string>
#include <vector>

#include "engine/api/state.h"
#include "tools/cli/engine/tuned_model.h"

namespace gauntlet::cli {

class GenerationFlags {
 public:
  // Returns `own` followed by this group's flags.
  std::vector<Flag> After(std::vector<Flag> own);
  bool operator==(const GenerationFlags&) const = default;

  // None if no --prompt is given.
  absl::StatusOr<TokenLists> Prompts() const;
  absl::StatusOr<Sampling> sampling() const;
  // With room for `tokens` more after the longest prompt, unless --capacity says otherwise.
  absl::StatusOr<State> NewState(const CompiledModel& model, const TokenLists& prompts,
                                 int64_t tokens) const;

 private:
  std::vector<std::string> prompts_;
  std::string capacity_;
  std::string prompt_chunk_;
  std::string logits_;
  double temperature_ = 0;
  int top_k_ = 0;
  double top_p_ = 1;
  std::string seed_ = "0";
};

// From "464,46371" or "464 46371". `flag` is for messages.
absl::StatusOr<std::vector<int64_t>> ParseTokens(const std::string& text, const std::string& flag);

// What an `auto` needs is tuned on --samples, the data sets of a case folder, or else on `prompt`.
absl::StatusOr<TunedModel> CompileDecoder(const ModelFlags& flags, const std::string& path,
                                          const std::shared_ptr<const Program>& program,
                                          const Options& options,
                                          const std::vector<int64_t>& prompt);

}  // namespace gauntlet::cli

#endif  // TOOLS_CLI_ENGINE_GENERATION_FLAGS_H_
