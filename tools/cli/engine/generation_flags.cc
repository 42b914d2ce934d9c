#include "tools/cli/engine/generation_flags.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "engine/state/first_call.h"
#include "engine/types/status.h"
#include "matrix/base/text.h"

namespace gauntlet::cli {
namespace {

absl::StatusOr<int64_t> SizeOr(int64_t otherwise, const std::string& text, std::string_view flag) {
  if (text.empty()) return otherwise;
  int64_t size = 0;
  if (!absl::SimpleAtoi(text, &size) || size < 1)
    return BadInput(flag, ": '", matrix::Printable(text), "' is not a whole number from 1 on");
  return size;
}

}  // namespace

std::vector<Flag> GenerationFlags::After(std::vector<Flag> own) {
  own.insert(
      own.end(),
      {{"--prompt", &prompts_, "One sequence's token ids, with commas; repeat it for a batch",
        "IDS"},
       {"--capacity", &capacity_, "The most tokens of a sequence; by default, as needed", "N"},
       {"--prompt-chunk", &prompt_chunk_, "The most prompt tokens to read in one call", "N"},
       {"--logits", &logits_, "The output that scores the next token, if that is in doubt", "NAME"},
       {"--temperature", &temperature_, "Sample at this temperature; 0 is greedy", "T"},
       {"--top-k", &top_k_, "Sample among this many likeliest tokens", "K"},
       {"--top-p", &top_p_, "Sample among the likeliest tokens that have this much mass", "P"},
       {"--seed", &seed_, "Of the sampling", "N"}});
  return own;
}

absl::StatusOr<TokenLists> GenerationFlags::Prompts() const {
  TokenLists prompts;
  for (const std::string& text : prompts_) {
    ABSL_ASSIGN_OR_RETURN(prompts.emplace_back(), ParseTokens(text, "--prompt"));
  }
  return prompts;
}

absl::StatusOr<Sampling> GenerationFlags::sampling() const {
  Sampling sampling{.temperature = temperature_, .top_k = top_k_, .top_p = top_p_};
  if (!absl::SimpleAtoi(seed_, &sampling.seed))
    return BadInput("--seed: '", matrix::Printable(seed_), "' is not a whole number from 0 on");
  if (temperature_ == 0 && sampling.seed != 0) SayNote("--seed does nothing without --temperature");
  return sampling;
}

absl::StatusOr<State> GenerationFlags::NewState(const CompiledModel& model,
                                                const TokenLists& prompts, int64_t tokens) const {
  const int64_t longest = std::ssize(*std::ranges::max_element(prompts, {}, std::ranges::size));
  StateOptions options{.sequences = std::ssize(prompts), .logits = logits_};
  ABSL_ASSIGN_OR_RETURN(options.capacity, SizeOr(longest + tokens, capacity_, "--capacity"));
  ABSL_ASSIGN_OR_RETURN(options.prompt_chunk, SizeOr(0, prompt_chunk_, "--prompt-chunk"));
  return State::Create(model, options);
}

absl::StatusOr<std::vector<int64_t>> ParseTokens(const std::string& text, const std::string& flag) {
  std::vector<int64_t> tokens;
  for (std::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &tokens.emplace_back())) {
      return BadInput(flag, ": '", matrix::FirstLine(std::string(word), 40),
                      "' is not a token id; give ids such as 464,46371");
    }
  }
  if (tokens.empty()) return BadInput(flag, " has no token id");
  for (std::string_view part : absl::StrSplit(text, ',')) {
    if (absl::StripAsciiWhitespace(part).empty())
      return BadInput(flag, ": a comma has no token id on one side; give ids such as 464,46371");
  }
  return tokens;
}

absl::StatusOr<TunedModel> CompileDecoder(const ModelFlags& flags, const std::string& path,
                                          const std::shared_ptr<const Program>& program,
                                          const Options& options,
                                          const std::vector<int64_t>& prompt) {
  const std::vector<std::string> folders = DataSetFolders(path);
  const bool tunes = options.quant.automatic || flags.finds_wide_layers();
  if (!tunes || !folders.empty() || !flags.samples().empty())
    return TunedModel::Compile(flags, program, options, {program, folders, Reading::kInputs});
  ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> inputs, state::FirstCallInputs(*program, prompt));
  return TunedModel::Compile(flags, program, options,
                             DataSets({{"the prompt", std::move(inputs)}}));
}

}  // namespace gauntlet::cli
