#include "engine/runtime/state_plans.h"

#include <algorithm>
#include <chrono>
#include <ranges>

#include "absl/strings/str_join.h"
#include "engine/base/elements.h"
#include "engine/ir/graph_error.h"
#include "engine/state/first_call.h"
#include "engine/state/state_graphs.h"
#include "engine/state/store_caches.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

using state::kPastSymbol;

bool UsesPast(const Guard& guard) {
  return guard.condition.left.Uses(kPastSymbol) || guard.condition.right.Uses(kPastSymbol);
}

absl::Status DependsOnLength(const Guard& guard, int64_t past) {
  return Refusal(guard.origin, " takes another course after ", past,
                 " tokens than at the capacity (", guard.condition.ToString(),
                 " no longer holds), and one plan must serve both");
}

// The lengths are on the device, where no guard can be checked.
void CheckAtEveryLength(const ShapeEnv& env, int64_t longest) {
  Bindings bindings = env.hints();
  for (const Guard& guard : env.guards()) {
    for (int64_t past = UsesPast(guard) ? longest : -1; past >= 0; --past) {
      bindings[kPastSymbol] = past;
      if (!guard.condition.Holds(bindings)) throw GraphError(DependsOnLength(guard, past));
    }
  }
}

// A model that cuts its mask or its positions from a constant stops importing past the end of that.
state::DecoderGraph ImportAtCapacity(const state::Decoder& decoder, int64_t tokens, ShapeEnv& env) {
  try {
    return state::ImportDecoder(decoder, tokens, env);
  } catch (const GraphError& error) {
    if (!absl::IsInvalidArgument(error.status())) throw;
    const std::optional<int64_t> largest = state::LargestCapacityOf(decoder);
    if (!largest) throw;
    throw GraphError(BadInput("a capacity of ", decoder.capacity,
                              " tokens is more than the model's ", *largest,
                              " positions, for prompt and answer together; ", error.what()));
  }
}

void NoteAccuracyLevel(const Program& program, Reporter& reporter) {
  for (const Block& block : program.blocks()) {
    for (const Operation& operation : block.operations) {
      if (!operation.may_round_to) continue;
      reporter.Note(
          &Report::decisions,
          absl::StrCat("the accuracy_level of ", operation.label,
                       " lets a runtime round its input to ", DTypeName(*operation.may_round_to),
                       "; the engine does not, so its tokens may differ from ONNX Runtime's"));
      return;
    }
  }
}

// Whether the size fits the pattern, which is then bound.
bool Binds(const Dim& pattern, int64_t size, Bindings& bindings) {
  if (pattern.is_constant()) return pattern == size;
  bindings[*pattern.symbol()] = size;
  return true;
}

}  // namespace

absl::StatusOr<std::shared_ptr<StatePlans>> StatePlans::Create(Engine& engine, int64_t sequences,
                                                               int64_t capacity,
                                                               const std::string& logits) {
  return CatchGraphErrors([&]() -> absl::StatusOr<std::shared_ptr<StatePlans>> {
    state::Decoder decoder = state::DecoderOf(engine.program(), capacity);
    decoder.logits = logits;
    if (sequences == 0) sequences = decoder.sequences();
    Require(decoder.sequences() == 1 || decoder.sequences() == sequences, "the model fixes ",
            decoder.sequences(), " sequences, and the state would have ", sequences);
    std::shared_ptr<StatePlans> plans(new StatePlans(engine, std::move(decoder), sequences));
    plans->PrepareOneToken();
    return plans;
  });
}

state::DecoderGraph StatePlans::Optimized(const Dim& tokens, ShapeEnv& env,
                                          std::optional<int64_t> typical_past) const {
  state::DecoderGraph imported = state::ImportDecoder(decoder_, tokens, env, typical_past);
  imported.graph = ValueOrThrow(engine_.Optimize(std::move(imported.graph), env));
  return imported;
}

void StatePlans::PrepareOneToken() {
  const int64_t tokens = decoder_.signature.tokens.value_or(1);
  ShapeEnv env;
  const state::DecoderGraph imported = ImportAtCapacity(decoder_, tokens, env);
  state::DecoderGraph optimized = imported;
  optimized.graph = ValueOrThrow(engine_.Optimize(std::move(optimized.graph), env));
  CheckAtEveryLength(env, decoder_.capacity - 1);
  token_table_ = imported.token_table;
  position_table_ = state::PositionTableOf(imported.graph, env.hints(), decoder_.capacity - 1);
  NoteAccuracyLevel(engine_.program(), engine_.reporter());
  one_token_ =
      state::ForSequences(optimized, decoder_, sequences_, engine_.backend().capabilities(), env);
  vocabulary_ = one_token_[one_token_.outputs[0]].type.shape.back().constant();
  for (const std::optional<int64_t>& window : optimized.windows) {
    const TensorType& type = one_token_[one_token_.outputs[1 + caches_.size()]].type;
    caches_.push_back({ValueOrThrow(CheckedBytes(type.dtype, Evaluate(type.shape, {}))), window});
  }
  if (!optimized.unused_outputs.empty()) {
    engine_.reporter().Note(&Report::decisions, "a state does not compute the outputs " +
                                                    absl::StrJoin(optimized.unused_outputs, ", "));
  }
  const absl::MutexLock lock(mutex_);
  tokens_per_call_ = decoder_.signature.tokens;
}

absl::Status StatePlans::TuneOn(std::span<const int64_t> tokens) {
  if (!engine_.NeedsTuning() || tokens.empty()) return absl::OkStatus();
  return CatchGraphErrors([&] {
    std::vector<Tensor> values = {state::SampleOfPrompt(decoder_.signature, tokens)};
    ShapeEnv env;
    const Graph graph = Optimized(values[0].shape()[1], env, /*typical_past=*/0).graph;
    for (Value input : std::span(graph.inputs).subspan(1)) {
      const TensorType& type = graph[input].type;
      values.push_back(ZerosOrThrow(type.dtype, Evaluate(type.shape, env.hints())));
    }
    return engine_.TuneWhole(graph, env, values);
  });
}

bool StatePlans::CompilePrompt(int64_t sequences, int64_t tokens) {
  const auto start = std::chrono::steady_clock::now();
  const Capabilities& capabilities = engine_.backend().capabilities();
  const bool is_dynamic =
      capabilities.symbolic_shapes && engine_.options().shapes != ShapeMode::kStatic;
  ShapeEnv env;
  PromptVariant variant{.sequences = sequences, .tokens = tokens};
  if (is_dynamic && !tokens_per_call_)
    variant.tokens = env.AddSymbol("tokens", tokens, {1, decoder_.room});
  if (is_dynamic && sequences_ > 1 && decoder_.sequences() == 1)
    variant.sequences = env.AddSymbol("sequences", sequences, {1, sequences_});

  const auto one_at_a_time = [&](std::string_view reason) {
    engine_.reporter().Note(&Report::fallbacks,
                            absl::StrCat("prompts are read one token at a time: ", reason));
    return false;
  };
  state::DecoderGraph optimized;
  try {
    optimized = Optimized(variant.tokens, env);
  } catch (const GraphError& error) {
    if (tokens == 1 || tokens_per_call_ || !absl::IsInvalidArgument(error.status())) throw;
    return one_at_a_time(error.what());
  }
  if (!tokens_per_call_ && !state::MayBeCausal(optimized.graph))
    return one_at_a_time("an attention has no causal mask");
  const Graph graph = state::PromptGraph(
      state::ForSequences(optimized, decoder_, variant.sequences, capabilities, env));
  for (size_t i = 0; i < caches_.size(); ++i) {
    const Node& cache = graph[graph.inputs[state::kInputsBeforeCaches + i]];
    const TensorType& stored = one_token_[one_token_.inputs[state::kInputsBeforeCaches + i]].type;
    if (graph.inputs.size() != one_token_.inputs.size() || cache.type.dtype != stored.dtype ||
        !std::ranges::equal(cache.type.shape | std::views::drop(1),
                            stored.shape | std::views::drop(1)))
      return one_at_a_time(absl::StrCat("several would need another form of '", cache.origin, "'"));
  }
  variant.executable =
      ValueOrThrow(engine_.BuildWhole(graph, env, Engine::Layers::kSome, start)).executable;
  variant.guards = env.guards();
  prompts_.push_front(std::move(variant));
  if (std::ssize(prompts_) > engine_.options().recompile_limit) {
    prompts_.pop_back();
    engine_.reporter().Count(&Counters::plan_evictions);
  }
  return true;
}

std::optional<StatePlans::Prompt> StatePlans::FindPrompt(int64_t sequences, int64_t tokens,
                                                         int64_t past) {
  for (auto variant = prompts_.begin(); variant != prompts_.end(); ++variant) {
    Bindings bindings = {{kPastSymbol, past}};
    if (!Binds(variant->sequences, sequences, bindings) ||
        !Binds(variant->tokens, tokens, bindings) ||
        !std::ranges::all_of(variant->guards,
                             [&](const Guard& guard) { return guard.condition.Holds(bindings); }))
      continue;
    bindings.erase(kPastSymbol);
    prompts_.splice(prompts_.begin(), prompts_, variant);
    return Prompt{variant->executable, std::move(bindings), tokens};
  }
  return {};
}

absl::StatusOr<StatePlans::Prompt> StatePlans::PromptPlan(int64_t sequences, int64_t most_tokens,
                                                          int64_t past) {
  const absl::MutexLock lock(mutex_);
  return CatchGraphErrors([&]() -> absl::StatusOr<Prompt> {
    mutex_.AssertHeld();
    while (true) {
      const int64_t tokens = tokens_per_call_.value_or(most_tokens);
      if (std::optional<Prompt> found = FindPrompt(sequences, tokens, past)) return *found;
      if (CompilePrompt(sequences, tokens)) {
        if (std::optional<Prompt> found = FindPrompt(sequences, tokens, past)) return *found;
        engine_.reporter().Note(&Report::fallbacks,
                                "prompts are read one token at a time: with several, the graph "
                                "depends on the length of the past");
      }
      if (tokens_per_call_) return EngineBug("no plan reads a prompt");
      tokens_per_call_ = 1;
    }
  });
}

absl::StatusOr<Engine::Built> StatePlans::StepPlan(const std::optional<state::Sampler>& sampler) {
  const absl::MutexLock lock(mutex_);
  if (const Engine::Built* known = steps_.Find(sampler)) return *known;
  ABSL_ASSIGN_OR_RETURN(Engine::Built built, CatchGraphErrors([&] {
                          const auto start = std::chrono::steady_clock::now();
                          ShapeEnv env;
                          return engine_.BuildWhole(
                              sampler ? state::StepGraph(one_token_, *sampler, env)
                                      : state::LogitsGraph(one_token_, env),
                              env, Engine::Layers::kAll, start);
                        }));
  if (std::cmp_greater_equal(steps_.size(), engine_.options().recompile_limit)) {
    steps_.TakeOldest();
    engine_.reporter().Count(&Counters::plan_evictions);
  }
  return steps_.Insert(sampler, std::move(built));
}

}  // namespace gauntlet
