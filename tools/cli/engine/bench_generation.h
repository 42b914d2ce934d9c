// `bench --generate`: how fast a decoder generates, and how near that is to the speed of memory.

#ifndef TOOLS_CLI_ENGINE_BENCH_GENERATION_H_
#define TOOLS_CLI_ENGINE_BENCH_GENERATION_H_

#include <string>
#include <vector>

#include "engine/program/program.h"
#include "tools/cli/engine/generation_flags.h"
#include "tools/cli/engine/report_output.h"

namespace gauntlet::cli {

class GenerationBench {
 public:
  // Returns `own` followed by this group's flags.
  std::vector<Flag> After(std::vector<Flag> own);
  bool is_wanted() const { return tokens_ != 0; }
  absl::Status CheckFlags() const;

  // Those of --prompt, or else made-up ones.
  absl::StatusOr<TokenLists> Prompts(const Program& program) const;
  // Compiles, and generates the first token.
  absl::StatusOr<State> Start(const CompiledModel& model, const TokenLists& prompts) const;
  // Adds its figures to `figures` and `text`.
  absl::Status Time(const CompiledModel& model, State& state, const TokenLists& prompts,
                    Json& figures, std::string& text) const;
  // One step, halfway through the tokens.
  absl::StatusOr<std::vector<StepProfile>> Profile(State& state, const TokenLists& prompts) const;

 private:
  GenerationFlags generation_;
  int tokens_ = 0;
  int batch_ = 0;
  int prompt_length_ = 0;
};

}  // namespace gauntlet::cli

#endif  // TOOLS_CLI_ENGINE_BENCH_GENERATION_H_
