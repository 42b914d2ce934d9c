#include "tools/cli/engine/bench_generation.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_format.h"
#include "engine/api/model_access.h"
#include "engine/check/sample_inputs.h"
#include "engine/ir/graph_error.h"
#include "engine/state/signature.h"
#include "engine/types/status.h"
#include "support/quantile.h"

namespace gauntlet::cli {
namespace {

constexpr int64_t kPromptLength = 8;
constexpr int64_t kMostMadeUpTokens = 1 << 26;
constexpr double kLargestMadeUpId = 9;
constexpr int kTimedPasses = 3;
// Far more than any cache of a device holds, at the least.
constexpr int64_t kSmallestCopy = int64_t{256} << 20;
constexpr int64_t kLargestCopy = int64_t{1} << 30;

struct TimedPass {
  double first_token_ms = 0;
  double rest_ms = 0;
  int64_t bytes_per_step = 0;  // on average, over the rest
  TokenLists tokens;
};

// The steps after the first are a call of their own, so that nothing of the prompt is in their
// time.
absl::StatusOr<TimedPass> TimePass(State& state, const TokenLists& prompts, int64_t tokens,
                                   const Sampling& sampling) {
  const auto timed = [&](const TokenLists& given, int64_t count, double& milliseconds) {
    const auto start = std::chrono::steady_clock::now();
    absl::StatusOr<TokenLists> generated =
        state.Generate(given, {.max_tokens = count, .sampling = sampling});
    milliseconds =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    return generated;
  };
  TimedPass pass;
  ABSL_RETURN_IF_ERROR(state.Reset());
  ABSL_ASSIGN_OR_RETURN(pass.tokens, timed(prompts, 1, pass.first_token_ms));
  if (tokens == 1) return pass;
  ABSL_ASSIGN_OR_RETURN(const int64_t at_first, state.BytesPerStep());
  ABSL_ASSIGN_OR_RETURN(const TokenLists rest,
                        timed(TokenLists(prompts.size()), tokens - 1, pass.rest_ms));
  ABSL_ASSIGN_OR_RETURN(const int64_t at_last, state.BytesPerStep());
  pass.bytes_per_step = (at_first + at_last) / 2;
  for (size_t i = 0; i < rest.size(); ++i)
    pass.tokens[i].insert(pass.tokens[i].end(), rest[i].begin(), rest[i].end());
  return pass;
}

}  // namespace

std::vector<Flag> GenerationBench::After(std::vector<Flag> own) {
  own.insert(
      own.end(),
      {{"--generate", &tokens_, "Time a decoder's generation of this many tokens", "N"},
       {"--batch", &batch_, "With --generate, how many made-up prompts", "N"},
       {"--prompt-length", &prompt_length_, "The tokens of each of those; 8 by default", "N"}});
  return generation_.After(std::move(own));
}

absl::Status GenerationBench::CheckFlags() const {
  if (tokens_ < 0 || batch_ < 0 || prompt_length_ < 0)
    return BadInput("--generate, --batch and --prompt-length cannot be negative");
  if (!is_wanted() && (batch_ > 0 || prompt_length_ > 0 || generation_ != GenerationFlags()))
    return BadInput("--batch, --capacity and the flags of prompts and sampling need --generate");
  return absl::OkStatus();
}

absl::StatusOr<TokenLists> GenerationBench::Prompts(const Program& program) const {
  ABSL_ASSIGN_OR_RETURN(TokenLists prompts, generation_.Prompts());
  if (!prompts.empty()) {
    if (batch_ == 0 && prompt_length_ == 0) return prompts;
    return BadInput("--prompt decides the sizes itself: leave out --batch and --prompt-length");
  }
  const absl::StatusOr<state::Signature> signature = CatchGraphErrors(
      [&]() -> absl::StatusOr<state::Signature> { return state::SignatureOf(program); });
  ABSL_RETURN_IF_ERROR(At(program.name(), signature.status()));
  const int64_t batch = batch_ > 0 ? batch_ : signature->sequences.value_or(1);
  const int64_t length = prompt_length_ > 0 ? prompt_length_ : kPromptLength;
  if (length > kMostMadeUpTokens / batch)
    return Refusal(batch, " prompts of ", length, " tokens are more than ", kMostMadeUpTokens);
  while (std::ssize(prompts) < batch) {
    const Tensor ids = RandomTensor(DType::kI64, {length}, prompts.size(), kLargestMadeUpId);
    prompts.emplace_back(ids.values<int64_t>().begin(), ids.values<int64_t>().end());
  }
  return prompts;
}

absl::StatusOr<State> GenerationBench::Start(const CompiledModel& model,
                                             const TokenLists& prompts) const {
  ABSL_ASSIGN_OR_RETURN(const Sampling sampling, generation_.sampling());
  ABSL_ASSIGN_OR_RETURN(State state, generation_.NewState(model, prompts, tokens_));
  ABSL_RETURN_IF_ERROR(state.Generate(prompts, {.max_tokens = 1, .sampling = sampling}).status());
  return state;
}

absl::Status GenerationBench::Time(const CompiledModel& model, State& state,
                                   const TokenLists& prompts, Json& figures,
                                   std::string& text) const {
  ABSL_ASSIGN_OR_RETURN(const Sampling sampling, generation_.sampling());
  // This one captures the graph.
  ABSL_ASSIGN_OR_RETURN(TimedPass pass, TimePass(state, prompts, std::min(tokens_, 4), sampling));
  std::vector<double> firsts;
  std::vector<double> rests;
  std::vector<double> totals;
  for (int i = 0; i < kTimedPasses; ++i) {
    ABSL_ASSIGN_OR_RETURN(pass, TimePass(state, prompts, tokens_, sampling));
    firsts.push_back(pass.first_token_ms);
    rests.push_back(pass.rest_ms);
    totals.push_back(pass.first_token_ms + pass.rest_ms);
  }
  const auto batch = static_cast<double>(prompts.size());
  const double rate = batch * tokens_ * 1e3 / Median(totals);
  figures.update({{"prompt", prompts.front()},
                  {"batch", prompts.size()},
                  {"capacity", state.capacity()},
                  {"generated_tokens", tokens_},
                  {"tokens", pass.tokens},
                  {"tokens_per_second", rate},
                  {"first_token_ms", Median(firsts)}});
  absl::StrAppendFormat(
      &text, "  %-13s %.4g tokens per second (%d after a prompt of %d%s)\n  %-13s %.4g ms\n",
      "generation", rate, tokens_, prompts.front().size(),
      prompts.size() > 1 ? absl::StrCat(", in a batch of ", prompts.size()) : "", "first token",
      Median(firsts));
  // The copy's memory is no part of the model's.
  figures["peak_memory_bytes"] = model.counters().peak_memory_bytes;
  if (tokens_ == 1) return absl::OkStatus();

  const double step_ms = Median(rests) / (tokens_ - 1);
  figures.update({{"step_ms", step_ms},
                  {"decoding_tokens_per_second", batch * 1e3 / step_ms},
                  {"step_bytes", pass.bytes_per_step}});
  absl::StrAppendFormat(&text, "  %-13s %.4g ms (%.4g tokens per second)\n", "step", step_ms,
                        batch * 1e3 / step_ms);
  const absl::StatusOr<double> copy_rate = ModelAccess::MeasureCopyRate(
      model, std::clamp(pass.bytes_per_step, kSmallestCopy, kLargestCopy));
  if (absl::IsResourceExhausted(copy_rate.status())) {
    SayNote("there is no room left to time a copy, so the floor is not known");
    return absl::OkStatus();
  }
  ABSL_RETURN_IF_ERROR(copy_rate.status());
  const double floor_ms = static_cast<double>(pass.bytes_per_step) / *copy_rate * 1e3;
  figures.update({{"copy_bytes_per_second", *copy_rate},
                  {"floor_ms", floor_ms},
                  {"share_of_floor", floor_ms / step_ms}});
  absl::StrAppendFormat(&text, "  %-13s %.4g ms, %.0f%% of a step (%s at a copy's %.4g GB/s)\n",
                        "floor", floor_ms, 100 * floor_ms / step_ms, BytesText(pass.bytes_per_step),
                        *copy_rate / 1e9);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<StepProfile>> GenerationBench::Profile(State& state,
                                                                  const TokenLists& prompts) const {
  ABSL_ASSIGN_OR_RETURN(const Sampling sampling, generation_.sampling());
  ABSL_RETURN_IF_ERROR(TimePass(state, prompts, (tokens_ + 1) / 2, sampling).status());
  return state.Profile(sampling);
}

}  // namespace gauntlet::cli
