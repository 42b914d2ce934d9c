#include "engine/runtime/state_impl.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/base/interrupt.h"
#include "engine/plan/weights_read.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

using state::kNoToken;
using state::kRecentTokens;

constexpr int64_t kMostSequences = 1 << 16;
// How often the host reads the tokens, if there is a callback or a stop token.
constexpr int64_t kStepsPerLook = 4;

// Enough tokens to keep the device busy. A mask that stays in memory has a row of the whole
// capacity for each.
int64_t DefaultChunk(const Executor& executor, int64_t capacity) {
  constexpr int64_t kLargestMask = int64_t{1} << 27;
  return std::clamp<int64_t>(kLargestMask / capacity, 256,
                             executor.is_asynchronous() ? 8192 : 1024);
}

absl::Status CheckOptions(const GenerateOptions& options) {
  const Sampling& sampling = options.sampling;
  if (options.max_tokens < 1)
    return BadInput("max_tokens is ", options.max_tokens, ", not 1 or more");
  if (!(sampling.temperature >= 0) || sampling.temperature > std::numeric_limits<float>::max())
    return BadInput("the temperature is ", sampling.temperature, ", not a number from 0 on");
  if (sampling.top_k < 0) return BadInput("top_k is ", sampling.top_k, ", not 0 or more");
  if (!(sampling.top_p > 0 && sampling.top_p <= 1))
    return BadInput("top_p is ", sampling.top_p, ", not above 0 and at most 1");
  if (options.stop_tokens.size() > state::kMostStopTokens)
    return Refusal("there are ", options.stop_tokens.size(), " stop tokens, and the limit is ",
                   state::kMostStopTokens);
  return absl::OkStatus();
}

state::Sampler SamplerOf(const Sampling& sampling, int64_t vocabulary) {
  if (sampling.temperature < std::numeric_limits<float>::min() || sampling.top_k == 1) return {};
  return {.is_random = true,
          .top_k = sampling.top_k < vocabulary ? sampling.top_k : 0,
          .has_top_p = sampling.top_p < 1};
}

}  // namespace

absl::StatusOr<std::unique_ptr<StateImpl>> StateImpl::Create(std::shared_ptr<Engine> engine,
                                                             const StateOptions& options) {
  if (options.sequences < 0 || options.sequences > kMostSequences)
    return BadInput("a state cannot have ", options.sequences, " sequences; the limit is ",
                    kMostSequences);
  if (options.prompt_chunk < 0) return BadInput("prompt_chunk cannot be negative");
  absl::StatusOr<std::shared_ptr<StatePlans>> plans =
      engine->StatePlansFor(options.sequences, options.capacity, options.logits);
  ABSL_RETURN_IF_ERROR(At(engine->program().name(), plans.status()));
  std::unique_ptr<StateImpl> state(new StateImpl(std::move(engine), *std::move(plans)));
  ABSL_ASSIGN_OR_RETURN(state->executor_, state->engine_->backend().NewExecutor());
  Executor& executor = *state->executor_;
  state->prompt_chunk_ =
      options.prompt_chunk > 0 ? options.prompt_chunk : DefaultChunk(executor, state->capacity());
  for (const StatePlans::Cache& cache : state->plans_->caches()) {
    absl::StatusOr<std::shared_ptr<void>> memory = executor.Allocate(cache.bytes);
    ABSL_RETURN_IF_ERROR(At(absl::StrCat("the caches of ", state->sequences_.size(), " times ",
                                         state->capacity(), " tokens"),
                            memory.status()));
    // The host's memory comes zeroed, and takes no room until it is written.
    if (executor.is_asynchronous()) {
      ABSL_RETURN_IF_ERROR(executor.Clear(memory->get(), cache.bytes));
    }
    state->caches_.push_back(*std::move(memory));
  }
  state->downloaded_.resize(state->sequences_.size());
  ABSL_ASSIGN_OR_RETURN(
      state->progress_,
      executor.Allocate(std::ssize(std::as_bytes(std::span(state->downloaded_)))));
  return state;
}

std::vector<int64_t> StateImpl::lengths() const {
  std::vector<int64_t> lengths;
  lengths.reserve(sequences_.size());
  for (const Sequence& sequence : sequences_) lengths.push_back(sequence.length);
  return lengths;
}

absl::Status StateImpl::Reset() {
  for (size_t i = 0; i < caches_.size() && plans_->decoder().is_static; ++i)
    ABSL_RETURN_IF_ERROR(executor_->Clear(caches_[i].get(), plans_->caches()[i].bytes));
  std::ranges::fill(sequences_, Sequence());
  return absl::OkStatus();
}

absl::Status StateImpl::Reset(int64_t sequence) {
  const int64_t count = std::ssize(sequences_);
  if (sequence < 0 || sequence >= count)
    return BadInput("there is no sequence ", sequence, " among the state's ", count);
  // A model may multiply the unused part of a static cache by zero, which leaves a NaN as it is.
  const bool clears = plans_->decoder().is_static && plans_->decoder().sequences() == 1;
  for (size_t i = 0; i < caches_.size() && clears; ++i) {
    const int64_t bytes = plans_->caches()[i].bytes / count;
    ABSL_RETURN_IF_ERROR(
        executor_->Clear(static_cast<char*>(caches_[i].get()) + sequence * bytes, bytes));
  }
  sequences_[sequence] = {};
  return absl::OkStatus();
}

// Waits for the calls under way, so that their errors are not reported by a later call.
absl::Status StateImpl::Named(const absl::Status& status) const {
  if (!status.ok()) executor_->Synchronize().IgnoreError();
  return At(engine_->program().name(), status);
}

absl::Status StateImpl::Check(const TokenLists& tokens, int64_t generated) const {
  if (tokens.size() != sequences_.size()) {
    return BadInput("the state has ", sequences_.size(), " sequences, and was given tokens for ",
                    tokens.size());
  }
  bool has_tokens = false;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const int64_t length = sequences_[i].length + std::ssize(tokens[i]);
    has_tokens |= length > 0;
    if (length > 0 && generated > capacity() - length) {
      return absl::OutOfRangeError(absl::StrCat(
          "sequence ", i, " has ", sequences_[i].length, " tokens, and ", tokens[i].size(),
          " given and ", generated, " generated ones would pass the capacity of ", capacity()));
    }
    const auto bad = std::ranges::find_if(tokens[i], [](int64_t token) {
      return token < 0 || token > std::numeric_limits<int32_t>::max();
    });
    if (bad != tokens[i].end())
      return BadInput("token ", bad - tokens[i].begin(), " of sequence ", i, " is ", *bad,
                      ", which is no id");
  }
  return has_tokens ? absl::OkStatus() : BadInput("no sequence has a token to go on from");
}

absl::Status StateImpl::CheckTables(const TokenLists& tokens, int64_t generated) const {
  const std::optional<state::Table>& positions = plans_->position_table();
  for (size_t i = 0; i < tokens.size(); ++i) {
    ABSL_RETURN_IF_ERROR(state::CheckIds(plans_->token_table(), tokens[i], i));
    const int64_t length = sequences_[i].length + std::ssize(tokens[i]);
    // The last token that is generated is not read, and so has no position yet.
    const int64_t needed = length + std::max<int64_t>(generated - 1, 0);
    if (!positions || length == 0 || needed <= positions->size) continue;
    return absl::OutOfRangeError(
        absl::StrCat("sequence ", i, ", with ", length, " tokens and ", generated,
                     " to generate, needs ", needed, " positions, and the model has ",
                     positions->size, ": ", positions->reader, " would pass the end of its table"));
  }
  return absl::OkStatus();
}

absl::Status StateImpl::Run(Call call, int64_t first, int64_t count) {
  const int64_t all = std::ssize(sequences_);
  for (size_t i = 0; i < caches_.size(); ++i) {
    const Argument cache{
        .data = static_cast<char*>(caches_[i].get()) + plans_->caches()[i].bytes / all * first,
        .on_device = true,
        .is_resident = count == all};
    call.inputs.push_back(cache);
    call.outputs.push_back(cache);
  }
  engine_->reporter().Count(&Counters::calls);
  return executor_->Run(call);
}

absl::StatusOr<StateImpl::Sequences> StateImpl::ReadPrompts(const TokenLists& tokens) {
  ABSL_RETURN_IF_ERROR(plans_->TuneOn(*std::ranges::max_element(tokens, {}, std::ranges::size)));
  Sequences after = sequences_;
  TokenLists uncached = tokens;
  std::vector<Unread> unread;
  for (size_t i = 0; i < after.size(); ++i) {
    Sequence& sequence = after[i];
    if (!tokens[i].empty()) {
      if (sequence.length > 0 && !sequence.is_last_cached)
        uncached[i].insert(uncached[i].begin(), sequence.last_token);
      uncached[i].pop_back();
      sequence = {sequence.length + std::ssize(tokens[i]), tokens[i].back()};
    }
    unread.push_back({sequence.last_position() - std::ssize(uncached[i]), uncached[i]});
  }

  const bool takes_all = plans_->decoder().sequences() > 1;
  while (const std::optional<PromptGroup> group =
             takes_all ? NextGroupOfAll(unread, prompt_chunk_, plans_->decoder().room)
                       : NextGroup(unread, prompt_chunk_)) {
    ABSL_ASSIGN_OR_RETURN(
        const StatePlans::Prompt plan,
        plans_->PromptPlan(group->count, group->tokens, unread[group->first].past));
    std::vector<int64_t> ids(group->count * plan.tokens);
    std::vector<int64_t> pasts;
    for (int64_t row = 0; row < group->count; ++row) {
      Unread& rest = unread[group->first + row];
      const int64_t taken = std::min(std::ssize(rest.tokens), plan.tokens);
      // The padding starts with the sequence's last token, since the cache may already hold that
      // position.
      const auto padding = std::ranges::copy(rest.tokens.first(taken), &ids[row * plan.tokens]).out;
      std::fill_n(padding, plan.tokens - taken, after[group->first + row].last_token);
      pasts.push_back(rest.past);
      rest = {rest.past + taken, rest.tokens.subspan(taken)};
    }
    ABSL_RETURN_IF_ERROR(Run({.executable = plan.executable,
                              .bindings = plan.bindings,
                              .inputs = {{ids.data()}, {pasts.data()}},
                              .may_capture = false},
                             group->first, group->count));
  }
  return after;
}

absl::StatusOr<Tensor> StateImpl::LogitsOf(const Sequences& sequences) {
  latest_sampler_.reset();
  ABSL_ASSIGN_OR_RETURN(const Engine::Built plan, plans_->StepPlan(latest_sampler_));
  const int64_t count = std::ssize(sequences);
  const int64_t vocabulary = plans_->vocabulary();
  ABSL_ASSIGN_OR_RETURN(Tensor logits, Tensor::Zeros(DType::kF32, {count, vocabulary}));
  std::vector<int64_t> ids;
  std::vector<int64_t> pasts;
  for (const Sequence& sequence : sequences) {
    ids.push_back(sequence.last_token);
    pasts.push_back(sequence.last_position());
  }
  ABSL_RETURN_IF_ERROR(Run({.executable = plan.executable,
                            .inputs = {{ids.data()}, {pasts.data()}},
                            .outputs = {{logits.mutable_data()}}},
                           0, count));
  for (int64_t i = 0; i < count; ++i) {
    if (sequences[i].length == 0)
      std::ranges::fill(logits.mutable_values<float>().subspan(i * vocabulary, vocabulary), 0);
  }
  return logits;
}

absl::StatusOr<Tensor> StateImpl::Advance(const TokenLists& tokens) {
  ABSL_RETURN_IF_ERROR(Check(tokens, 0));
  ABSL_RETURN_IF_ERROR(Named(CheckTables(tokens, 0)));
  absl::StatusOr<Sequences> after = ReadPrompts(tokens);
  absl::StatusOr<Tensor> logits = after.ok() ? LogitsOf(*after) : after.status();
  ABSL_RETURN_IF_ERROR(Named(logits.status()));
  sequences_ = *std::move(after);
  for (Sequence& sequence : sequences_) sequence.is_last_cached = true;
  return logits;
}

absl::StatusOr<Call> StateImpl::StartSteps(const Sequences& sequences,
                                           const GenerateOptions& options) {
  const Sampling& sampling = options.sampling;
  latest_sampler_ = SamplerOf(sampling, plans_->vocabulary());
  if (sampling.temperature == 0 && (sampling.top_k > 1 || sampling.top_p < 1))
    engine_->reporter().Note(&Report::fallbacks,
                             "top_k and top_p do nothing at a temperature of 0");
  ABSL_ASSIGN_OR_RETURN(const Engine::Built plan, plans_->StepPlan(latest_sampler_));
  std::vector<state::Progress> rows;
  for (const Sequence& sequence : sequences) {
    state::Progress& row = rows.emplace_back(state::Progress{
        .token = sequence.last_token,
        .position = sequence.last_position(),
        .has_stopped = sequence.length == 0,
        .seed = sampling.seed + rows.size(),
        .temperature = sampling.temperature,
        .top_p = std::max<double>(sampling.top_p, std::numeric_limits<float>::min())});
    row.stop_tokens.fill(kNoToken);
    std::ranges::copy(options.stop_tokens, row.stop_tokens.begin());
  }
  const Argument progress{.data = progress_.get(), .on_device = true, .is_resident = true};
  ABSL_RETURN_IF_ERROR(executor_->Copy({rows.data()}, progress,
                                       std::ssize(std::as_bytes(std::span(rows))), nullptr));
  return Call{.executable = plan.executable, .inputs = {progress}, .outputs = {progress}};
}

// The host looks at one stretch of steps while the device works on the next.
absl::StatusOr<TokenLists> StateImpl::RunSteps(const Call& step, const GenerateOptions& options) {
  const bool runs_ahead = executor_->is_asynchronous();
  const bool is_watched = options.on_token != nullptr || !options.stop_tokens.empty();
  const int64_t stretch = !runs_ahead ? 1 : is_watched ? kStepsPerLook : kRecentTokens;
  TokenLists generated(sequences_.size());
  int64_t seen = 0;
  bool all_have_stopped = false;
  const auto look = [&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(executor_->FinishDownload());
    for (; seen < downloaded_.front().steps; ++seen) {
      for (int64_t i = 0; i < std::ssize(downloaded_); ++i) {
        const int64_t token = downloaded_[i].recent[seen % kRecentTokens];
        if (token == kNoToken) continue;
        generated[i].push_back(token);
        if (options.on_token) options.on_token(i, token);
      }
    }
    all_have_stopped = std::ranges::count(downloaded_, 0, &state::Progress::has_stopped) == 0;
    return CheckInterrupt();
  };

  for (int64_t started = 0; started < options.max_tokens && !all_have_stopped;) {
    const bool is_first = started == 0;
    // Whoever is listening hears of the first token as soon as it is there.
    const int64_t end =
        std::min(started + (is_first && options.on_token ? 1 : stretch), options.max_tokens);
    for (; started < end; ++started) ABSL_RETURN_IF_ERROR(Run(step, 0, std::ssize(sequences_)));
    if (runs_ahead && !is_first) {
      ABSL_RETURN_IF_ERROR(look());
    }
    ABSL_RETURN_IF_ERROR(executor_->StartDownload(
        progress_.get(), downloaded_.data(), std::ssize(std::as_bytes(std::span(downloaded_)))));
    if (!runs_ahead) {
      ABSL_RETURN_IF_ERROR(look());
    }
  }
  ABSL_RETURN_IF_ERROR(executor_->Synchronize());
  ABSL_RETURN_IF_ERROR(look());
  return generated;
}

absl::StatusOr<TokenLists> StateImpl::Generate(const TokenLists& prompts,
                                               const GenerateOptions& options) {
  ABSL_RETURN_IF_ERROR(CheckOptions(options));
  for (int64_t token : options.stop_tokens) {
    if (token < 0 || token >= plans_->vocabulary())
      return BadInput("the stop token ", token, " is not among the ", plans_->vocabulary(), " ids");
  }
  ABSL_RETURN_IF_ERROR(Check(prompts, options.max_tokens));
  ABSL_RETURN_IF_ERROR(Named(CheckTables(prompts, options.max_tokens)));
  absl::StatusOr<Sequences> after = ReadPrompts(prompts);
  const absl::StatusOr<Call> step = after.ok() ? StartSteps(*after, options) : after.status();
  absl::StatusOr<TokenLists> generated = step.ok() ? RunSteps(*step, options) : step.status();
  ABSL_RETURN_IF_ERROR(Named(generated.status()));
  sequences_ = *std::move(after);
  for (size_t i = 0; i < sequences_.size(); ++i) {
    const std::vector<int64_t>& added = (*generated)[i];
    if (!added.empty()) sequences_[i] = {sequences_[i].length + std::ssize(added), added.back()};
  }
  return generated;
}

absl::StatusOr<std::vector<StepProfile>> StateImpl::Profile(const Sampling& sampling) {
  const GenerateOptions options{.max_tokens = 1, .sampling = sampling};
  ABSL_RETURN_IF_ERROR(CheckOptions(options));
  ABSL_RETURN_IF_ERROR(Check(TokenLists(sequences_.size()), 0));
  ABSL_RETURN_IF_ERROR(Named(CheckTables(TokenLists(sequences_.size()), 0)));
  absl::StatusOr<Call> step = StartSteps(sequences_, options);
  ABSL_RETURN_IF_ERROR(Named(step.status()));
  std::vector<StepProfile> profile;
  step->profile = &profile;
  ABSL_RETURN_IF_ERROR(Named(Run(*step, 0, std::ssize(sequences_))));
  return profile;
}

absl::StatusOr<int64_t> StateImpl::BytesPerStep() {
  ABSL_RETURN_IF_ERROR(Check(TokenLists(sequences_.size()), 0));
  ABSL_ASSIGN_OR_RETURN(const Engine::Built step, plans_->StepPlan(latest_sampler_));
  int64_t bytes = WeightBytesRead(*step.plan, {});
  const int64_t entries = std::ssize(sequences_) * plans_->decoder().room;
  for (const StatePlans::Cache& cache : plans_->caches()) {
    for (const Sequence& sequence : sequences_)
      bytes +=
          cache.bytes / entries * std::min(sequence.length, cache.window.value_or(capacity()) + 1);
  }
  return bytes;
}

}  // namespace gauntlet
