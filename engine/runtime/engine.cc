#include "engine/runtime/engine.h"

#include <algorithm>
#include <chrono>

#include "absl/log/log.h"
#include "absl/strings/str_join.h"
#include "engine/base/elements.h"
#include "engine/base/interrupt.h"
#include "engine/compiler/compile.h"
#include "engine/ir/graph_error.h"
#include "engine/plan/arena.h"
#include "engine/quant/auto/auto_quant.h"
#include "engine/quant/layers.h"
#include "engine/runtime/state_plans.h"
#include "engine/types/dtype.h"
#include "engine/types/limits.h"

namespace gauntlet {
namespace {

constexpr size_t kMostRecompileReasons = 64;

// Records in the variant each shared weight that is read. It is used only during the compilation.
class KeyingValues : public SharedValues {
 public:
  KeyingValues(const CallInputs& inputs, Variant& variant) : inputs_(inputs), variant_(variant) {}

  absl::StatusOr<Tensor> Read(int index) override {
    variant_.read_weights[index] = inputs_.weights()->KeyOf(index);
    return inputs_.ValueOfWeight(index);
  }

 private:
  const CallInputs& inputs_;
  Variant& variant_;
};

// Records in the variant each input whose values the importer reads, so that later calls are
// matched against those values.
class KeyingReader : public InputReader {
 public:
  KeyingReader(const Piece& piece, CallInputs& inputs, ShapePolicy& policy, ShapeEnv& env,
               Variant& variant)
      : piece_(piece), inputs_(inputs), policy_(policy), env_(env), variant_(variant) {}

  absl::StatusOr<std::vector<Dim>> ReadSizes(int input) override {
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor, inputs_.ValueOf(input));
    std::vector<Dim> sizes;
    for (int64_t value : ToVector<int64_t>(tensor))
      sizes.push_back(policy_.ElementOf(piece_.inputs()[input], sizes.size(), value, env_));
    return variant_.size_inputs[input] = sizes;
  }

  absl::StatusOr<Tensor> ReadConstant(int input) override {
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor, inputs_.ValueOf(input));
    return variant_.constant_inputs[input] = tensor;
  }

  std::shared_ptr<SharedValues> shared_values() override {
    return std::make_shared<KeyingValues>(inputs_, variant_);
  }

 private:
  const Piece& piece_;
  CallInputs& inputs_;
  ShapePolicy& policy_;
  ShapeEnv& env_;
  Variant& variant_;
};

absl::Status CheckBufferSizes(const Plan& plan) {
  for (const Buffer& buffer : plan.buffers) {
    const std::vector<int64_t> shape = Evaluate(buffer.shape, plan.hints);
    ABSL_ASSIGN_OR_RETURN(const int64_t bytes, CheckedBytes(buffer.dtype, shape));
    if (bytes > kMaxTensorBytes) return TensorTooLarge(TypeText(buffer.dtype, shape), bytes);
  }
  return absl::OkStatus();
}

absl::Status CheckOptions(const Options& options, const Program& program) {
  if (options.recompile_limit < 1) return BadInput("recompile_limit must be at least 1");
  if (options.cpu_threads < 0) return BadInput("cpu_threads cannot be negative");
  if (options.graph_cache_size < 1) return BadInput("graph_cache_size must be at least 1");
  if (!(options.quant.error_budget >= 0)) return BadInput("the error budget cannot be negative");
  const std::vector<std::string_view> passes = OptionalPasses();
  for (const std::string& pass : options.disabled_passes) {
    if (std::ranges::count(passes, pass) == 0)
      return BadInput("there is no pass '", pass, "' to disable; there are ",
                      absl::StrJoin(passes, ", "));
  }
  return At(program.name(), CheckDimensionRules(options, program.inputs()));
}

}  // namespace

absl::StatusOr<std::shared_ptr<Engine>> Engine::Create(std::shared_ptr<const Program> program,
                                                       Options options,
                                                       std::unique_ptr<Backend> backend,
                                                       std::shared_ptr<Reporter> reporter) {
  ABSL_RETURN_IF_ERROR(CheckOptions(options, *program));
  if (!backend->capabilities().symbolic_shapes && options.shapes != ShapeMode::kStatic) {
    reporter->Note(&Report::fallbacks,
                   "the back end takes static shapes only, so each shape gets a plan");
  }
  return std::shared_ptr<Engine>(
      new Engine(std::move(program), std::move(options), std::move(backend), std::move(reporter)));
}

absl::StatusOr<Resolved> Engine::Resolve(const Piece& piece, CallInputs& inputs) {
  if (inputs.weights() == nullptr && !program_->shared_weights().empty())
    return BadInput(program_->name(), " shares weights, and the context was given none");
  ABSL_ASSIGN_OR_RETURN(Resolved resolved, FindOrCompile(piece, inputs));
  resolved.executable = resolved.variant->executable;
  if (const std::shared_ptr<const Plan>& plan = resolved.variant->unbound_plan) {
    absl::StatusOr<std::shared_ptr<const Executable>> bound =
        inputs.weights()->ExecutableOf(plan, *backend_);
    if (!bound.ok()) return At(program_->name(), bound.status());
    resolved.executable = *std::move(bound);
  }
  return resolved;
}

absl::StatusOr<Resolved> Engine::FindOrCompile(const Piece& piece, CallInputs& inputs) {
  ABSL_ASSIGN_OR_RETURN(std::optional<Resolved> found, Find(piece, inputs));
  if (found) return *std::move(found);
  const absl::MutexLock lock(compile_mutex_);
  // Another thread may have compiled it meanwhile.
  ABSL_ASSIGN_OR_RETURN(found, Find(piece, inputs));
  if (found) return *std::move(found);
  return CatchGraphErrors([&] {
    compile_mutex_.AssertHeld();
    return Compile(piece, inputs);
  });
}

absl::StatusOr<std::optional<Resolved>> Engine::Find(const Piece& piece, CallInputs& inputs) {
  const std::vector<std::shared_ptr<const Variant>> variants = VariantsOf(piece);
  for (const std::shared_ptr<const Variant>& variant : variants) {
    ABSL_ASSIGN_OR_RETURN(std::optional<Bindings> bindings, variant->Match(inputs, piece));
    if (!bindings) continue;
    if (variant != variants.front()) MarkUsed(piece, variant);
    return Resolved{variant, *std::move(bindings)};
  }
  return std::nullopt;
}

std::vector<std::shared_ptr<const Variant>> Engine::VariantsOf(const Piece& piece) {
  const absl::MutexLock lock(variants_mutex_);
  const Variants& variants = variants_[&piece];
  return {variants.begin(), variants.end()};
}

void Engine::MarkUsed(const Piece& piece, const std::shared_ptr<const Variant>& variant) {
  const absl::MutexLock lock(variants_mutex_);
  Variants& variants = variants_[&piece];
  // It may have been evicted meanwhile.
  if (const auto found = std::ranges::find(variants, variant); found != variants.end())
    variants.splice(variants.begin(), variants, found);
}

absl::Status Engine::ExplainRecompile(const Piece& piece, CallInputs& inputs, ShapePolicy& policy) {
  const std::vector<std::shared_ptr<const Variant>> variants = VariantsOf(piece);
  if (variants.empty()) return absl::OkStatus();
  std::string reason;
  ABSL_RETURN_IF_ERROR(variants.front()->Match(inputs, piece, &reason).status());
  if (std::ssize(variants) >= options_.recompile_limit) {
    if (options_.fail_at_recompile_limit)
      return Refusal(program_->name(), ": the recompile limit of ", options_.recompile_limit,
                     " plans is reached; ", reason);
    policy.GiveUpOnStatic();
  }
  if (variants.front()->graph_break) return absl::OkStatus();
  VLOG(1) << program_->name() << ": recompiling: " << reason;
  reporter_->Update([&](Counters&, Report& report) {
    if (report.recompiles.size() == kMostRecompileReasons)
      report.recompiles.erase(report.recompiles.begin());
    report.recompiles.push_back(reason);
  });
  return absl::OkStatus();
}

absl::StatusOr<Resolved> Engine::Compile(const Piece& piece, CallInputs& inputs) {
  const auto start = std::chrono::steady_clock::now();
  ShapePolicy& policy =
      policies_.try_emplace(&piece, options_, backend_->capabilities().symbolic_shapes)
          .first->second;
  ABSL_RETURN_IF_ERROR(ExplainRecompile(piece, inputs, policy));

  // A copy, so that a call which fails does not make its sizes count as having changed.
  ShapePolicy trial = policy;
  ShapeEnv env;
  auto variant = std::make_shared<Variant>();
  variant->inputs = trial.TypesOf(piece.inputs(), inputs.refs(), env);
  KeyingReader reader(piece, inputs, trial, env, *variant);
  ABSL_ASSIGN_OR_RETURN(Imported imported, piece.Import(variant->inputs, reader, env));
  if (imported.graph_break && options_.fullgraph) {
    return Refusal(program_->name(), ": fullgraph=on, but ", imported.graph_break->node,
                   " breaks the graph: ", imported.graph_break->reason);
  }
  variant->graph_break = imported.graph_break;
  const bool must_wait_for_data = !imported.graph_break && options_.quant.automatic &&
                                  !tuned_.contains(&piece) &&
                                  inputs.contents() != InputContents::kFilled;
  if (must_wait_for_data && inputs.contents() == InputContents::kOnlyShapes) {
    for (Value output : imported.graph.outputs)
      variant->outputs.push_back(imported.graph[output].type);
    return Resolved{variant, env.hints()};
  }
  if (!imported.graph_break) {
    ABSL_RETURN_IF_ERROR(
        At(program_->name(), Build(piece, std::move(imported.graph), env, inputs, *variant)));
  }
  // Its plan is unquantized, and serves only this call.
  if (must_wait_for_data) return Resolved{variant, env.hints()};
  variant->guards = env.guards();
  policies_.erase(&piece);
  policies_.emplace(&piece, std::move(trial));

  const absl::MutexLock lock(variants_mutex_);
  Variants& variants = variants_[&piece];
  variants.push_front(variant);
  const bool evicts = std::ssize(variants) > options_.recompile_limit;
  if (evicts) {
    VLOG(1) << program_->name() << ": evicted the least recently used of " << variants.size()
            << " plans";
    variants.pop_back();
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  if (!variant->graph_break) {
    VLOG(1) << program_->name() << ": compiled a plan with " << variant->guards.size()
            << " guards in " << time.count() << " s";
  }
  reporter_->Update([&](Counters& counters, Report&) {
    counters.compiles += variant->graph_break ? 0 : 1;
    counters.plan_evictions += evicts ? 1 : 0;
    counters.compile_seconds += time.count();
  });
  return Resolved{variant, env.hints()};
}

absl::Status Engine::Tune(const Piece& piece, const Graph& optimized, const ShapeEnv& env,
                          std::span<const Tensor> inputs, const WeightSet* weights) {
  const auto plan_trial = [&](Graph graph, ShapeEnv& trial_env,
                              const Quantization& quantization) -> absl::StatusOr<Plan> {
    ABSL_ASSIGN_OR_RETURN(Plan plan, PlanTrial(std::move(graph), trial_env, options_, quantization,
                                               backend_->capabilities()));
    if (weights == nullptr) return plan;
    return weights->Bind(std::move(plan));
  };
  ABSL_ASSIGN_OR_RETURN(Quantization chosen,
                        ChooseQuantization(optimized, env, inputs, options_,
                                           {.plan = plan_trial, .backend = *backend_}, *reporter_));
  const absl::MutexLock lock(variants_mutex_);
  quantization_.automatic = false;
  quantization_.layers.insert(chosen.layers.begin(), chosen.layers.end());
  tuned_[&piece] = std::move(chosen);
  return absl::OkStatus();
}

// Notes the patterns that match no layer. If one matches in a later piece, its note is removed.
void Engine::NoteUnmatchedPatterns(const Graph& graph) {
  for (const auto& [option, patterns] :
       {std::pair("keep-fp32", &options_.keep_fp32), std::pair("include", &options_.quant.include),
        std::pair("exclude", &options_.quant.exclude)}) {
    for (const std::string& pattern : *patterns) {
      for (Value value = 0; value < graph.size() && !matched_patterns_.contains(pattern); ++value) {
        if (IsLayer(graph, value) && MatchesLayer({&pattern, 1}, graph, value))
          matched_patterns_.insert(pattern);
      }
      const std::string note = absl::StrCat(option, " '", pattern, "' matches no layer");
      if (matched_patterns_.contains(pattern)) {
        reporter_->Update([&](Counters&, Report& report) { report.fallbacks.erase(note); });
      } else {
        reporter_->Note(&Report::fallbacks, note);
      }
    }
  }
}

absl::Status Engine::Build(const Piece& piece, Graph graph, ShapeEnv& env, CallInputs& inputs,
                           Variant& variant) {
  const Capabilities& capabilities = backend_->capabilities();
  ABSL_ASSIGN_OR_RETURN(graph,
                        OptimizeGraph(std::move(graph), env, options_, capabilities, *reporter_));
  NoteUnmatchedPatterns(graph);
  if (options_.quant.automatic && !tuned_.contains(&piece) &&
      inputs.contents() == InputContents::kFilled) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> values, inputs.AllValues());
    // Weights that only the trials read must not tie the plan to their values.
    const std::map<int, uint64_t> read_for_plan = variant.read_weights;
    ABSL_RETURN_IF_ERROR(Tune(piece, graph, env, values, inputs.weights()));
    variant.read_weights = read_for_plan;
  }
  ABSL_ASSIGN_OR_RETURN(const Built built, PlanAndLoad(piece, std::move(graph), env));
  for (BufferId output : built.plan->outputs)
    variant.outputs.push_back(
        {built.plan->buffers[output].dtype, built.plan->buffers[output].shape});
  variant.executable = built.executable;
  if (built.executable != nullptr) return absl::OkStatus();
  variant.unbound_plan = built.plan;
  // Now, so that a plan which the back end refuses is not kept.
  return inputs.weights()->ExecutableOf(built.plan, *backend_).status();
}

absl::StatusOr<Engine::Built> Engine::PlanAndLoad(const Piece& piece, Graph optimized,
                                                  ShapeEnv& env, Layers layers) {
  Options options = options_;
  if (tuned_.contains(&piece)) options.quant = tuned_[&piece];
  if (layers == Layers::kSome) {
    std::set<std::string> present;
    for (Value value = 0; value < optimized.size(); ++value) {
      if (IsLayer(optimized, value)) present.insert(LayerNameOf(optimized[value]));
    }
    std::erase_if(options.quant.layers,
                  [&](const auto& layer) { return !present.contains(layer.first); });
  }
  ABSL_ASSIGN_OR_RETURN(Plan planned, PlanGraph(std::move(optimized), env, options,
                                                backend_->capabilities(), *reporter_));
  ABSL_RETURN_IF_ERROR(CheckBufferSizes(planned));
  Built built{std::make_shared<const Plan>(std::move(planned))};
  const int64_t needed = MemoryNeedOf(*built.plan, built.plan->hints).peak_bytes;
  reporter_->Update([&](Counters& counters, Report&) {
    counters.peak_memory_bytes = std::max(counters.peak_memory_bytes, needed);
  });
  ABSL_RETURN_IF_ERROR(CheckInterrupt());
  if (!program_->shared_weights().empty()) return built;
  ABSL_ASSIGN_OR_RETURN(built.executable, backend_->Compile(built.plan));
  return built;
}

absl::StatusOr<std::shared_ptr<StatePlans>> Engine::StatePlansFor(int64_t sequences,
                                                                  int64_t capacity,
                                                                  const std::string& logits) {
  if (!program_->shared_weights().empty())
    return Refusal(program_->name(), ": a model that shares weights cannot have a state");
  const absl::MutexLock lock(states_mutex_);
  if (const auto* known = state_plans_.Find({sequences, capacity, logits})) return *known;
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<StatePlans> plans,
                        StatePlans::Create(*this, sequences, capacity, logits));
  if (std::cmp_greater_equal(state_plans_.size(), options_.recompile_limit))
    state_plans_.TakeOldest();
  return state_plans_.Insert({sequences, capacity, logits}, std::move(plans));
}

absl::StatusOr<Graph> Engine::Optimize(Graph graph, ShapeEnv& env) {
  ABSL_ASSIGN_OR_RETURN(
      graph, OptimizeGraph(std::move(graph), env, options_, backend_->capabilities(), *reporter_));
  const absl::MutexLock lock(compile_mutex_);
  NoteUnmatchedPatterns(graph);
  return graph;
}

bool Engine::NeedsTuning() {
  if (!options_.quant.automatic) return false;
  const absl::MutexLock lock(compile_mutex_);
  return !tuned_.contains(&program_->whole());
}

absl::Status Engine::TuneWhole(const Graph& optimized, const ShapeEnv& env,
                               std::span<const Tensor> inputs) {
  const absl::MutexLock lock(compile_mutex_);
  const Piece& whole = program_->whole();
  return tuned_.contains(&whole) ? absl::OkStatus() : Tune(whole, optimized, env, inputs);
}

absl::StatusOr<Engine::Built> Engine::BuildWhole(Graph optimized, ShapeEnv& env, Layers layers,
                                                 std::chrono::steady_clock::time_point start) {
  const absl::MutexLock lock(compile_mutex_);
  ABSL_ASSIGN_OR_RETURN(Built built,
                        PlanAndLoad(program_->whole(), std::move(optimized), env, layers));
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  VLOG(1) << program_->name() << ": compiled a state's plan of " << built.plan->steps.size()
          << " steps in " << time.count() << " s";
  reporter_->Update([&](Counters& counters, Report&) {
    ++counters.compiles;
    counters.compile_seconds += time.count();
  });
  return built;
}

void Engine::NoteGraphBreak(const GraphBreak& graph_break) {
  const std::string text = absl::StrCat(graph_break.node, ": ", graph_break.reason);
  reporter_->Update([&](Counters& counters, Report& report) {
    if (std::ranges::count(report.graph_breaks, text) == 0) report.graph_breaks.push_back(text);
    counters.graph_breaks = std::ssize(report.graph_breaks);
  });
}

Quantization Engine::quantization() const {
  const absl::MutexLock lock(variants_mutex_);
  return quantization_;
}

void Engine::Reset() {
  const absl::MutexLock states_lock(states_mutex_);
  state_plans_ = {};
  const absl::MutexLock compile_lock(compile_mutex_);
  const absl::MutexLock variants_lock(variants_mutex_);
  policies_.clear();
  tuned_.clear();
  variants_.clear();
  quantization_ = options_.quant;
}

}  // namespace gauntlet
