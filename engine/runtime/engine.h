// A model under one set of options: its back end and its plans.

#ifndef ENGINE_RUNTIME_ENGINE_H_
#define ENGINE_RUNTIME_ENGINE_H_

#include <chrono>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "engine/base/lru_cache.h"
#include "engine/runtime/shape_policy.h"

namespace gauntlet {

class StatePlans;

struct Resolved {
  std::shared_ptr<const Variant> variant;
  Bindings bindings;
  std::shared_ptr<const Executable> executable;  // the variant's, for the call's weights
};

// Thread-safe. Calls that have their plan do not wait for one that is being compiled.
class Engine {
 public:
  struct Built {
    std::shared_ptr<const Plan> plan;
    std::shared_ptr<const Executable> executable;  // null if the model shares weights
  };

  // The back end must write to `reporter`.
  static absl::StatusOr<std::shared_ptr<Engine>> Create(std::shared_ptr<const Program> program,
                                                        Options options,
                                                        std::unique_ptr<Backend> backend,
                                                        std::shared_ptr<Reporter> reporter);

  const Program& program() const { return *program_; }
  const Options& options() const { return options_; }
  Backend& backend() const { return *backend_; }
  Reporter& reporter() const { return *reporter_; }

  // Finds the plan for these inputs, or compiles it. Tuning needs filled inputs. Without them, the
  // result has only the outputs' types, or an unquantized plan if the piece has to run.
  absl::StatusOr<Resolved> Resolve(const Piece& piece, CallInputs& inputs);
  void NoteGraphBreak(const GraphBreak& graph_break);
  // The quantization in effect: with `automatic`, what was chosen, once there has been a call.
  Quantization quantization() const;
  // Forgets every plan, and which sizes have changed.
  void Reset();

  // States of one size share their plans. A size of 0 is the one that the model fixes.
  absl::StatusOr<std::shared_ptr<StatePlans>> StatePlansFor(int64_t sequences, int64_t capacity,
                                                            const std::string& logits);
  // The stages of a compilation, for graphs that are made from the whole program.
  absl::StatusOr<Graph> Optimize(Graph graph, ShapeEnv& env);
  bool NeedsTuning();
  absl::Status TuneWhole(const Graph& optimized, const ShapeEnv& env,
                         std::span<const Tensor> inputs);
  // A prompt's graph only fills the caches, and so has no need of the model's last layers.
  enum class Layers : uint8_t { kAll, kSome };
  absl::StatusOr<Built> BuildWhole(Graph optimized, ShapeEnv& env, Layers layers,
                                   std::chrono::steady_clock::time_point start);

 private:
  using Variants = std::list<std::shared_ptr<const Variant>>;  // the latest used first

  Engine(std::shared_ptr<const Program> program, Options options, std::unique_ptr<Backend> backend,
         std::shared_ptr<Reporter> reporter)
      : program_(std::move(program)),
        options_(std::move(options)),
        reporter_(std::move(reporter)),
        backend_(std::move(backend)),
        quantization_(options_.quant) {}

  absl::StatusOr<Resolved> FindOrCompile(const Piece& piece, CallInputs& inputs);
  absl::StatusOr<std::optional<Resolved>> Find(const Piece& piece, CallInputs& inputs)
      ABSL_LOCKS_EXCLUDED(variants_mutex_);
  // Returns a copy. Matching may wait for a device, so it must not hold a lock that other calls
  // need.
  std::vector<std::shared_ptr<const Variant>> VariantsOf(const Piece& piece)
      ABSL_LOCKS_EXCLUDED(variants_mutex_);
  void MarkUsed(const Piece& piece, const std::shared_ptr<const Variant>& variant)
      ABSL_LOCKS_EXCLUDED(variants_mutex_);
  absl::StatusOr<Resolved> Compile(const Piece& piece, CallInputs& inputs)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(compile_mutex_);
  absl::Status ExplainRecompile(const Piece& piece, CallInputs& inputs, ShapePolicy& policy)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(compile_mutex_);
  absl::Status Tune(const Piece& piece, const Graph& optimized, const ShapeEnv& env,
                    std::span<const Tensor> inputs, const WeightSet* weights = nullptr)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(compile_mutex_);
  absl::StatusOr<Built> PlanAndLoad(const Piece& piece, Graph optimized, ShapeEnv& env,
                                    Layers layers = Layers::kAll)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(compile_mutex_);
  void NoteUnmatchedPatterns(const Graph& graph) ABSL_EXCLUSIVE_LOCKS_REQUIRED(compile_mutex_);
  absl::Status Build(const Piece& piece, Graph graph, ShapeEnv& env, CallInputs& inputs,
                     Variant& variant) ABSL_EXCLUSIVE_LOCKS_REQUIRED(compile_mutex_);

  const std::shared_ptr<const Program> program_;
  const Options options_;
  const std::shared_ptr<Reporter> reporter_;
  const std::unique_ptr<Backend> backend_;

  // Locks are taken in this order: states_mutex_, compile_mutex_, variants_mutex_, and then the
  // back end's or the reporter's.

  absl::Mutex states_mutex_ ABSL_ACQUIRED_BEFORE(compile_mutex_);
  LruCache<std::tuple<int64_t, int64_t, std::string>, std::shared_ptr<StatePlans>> state_plans_
      ABSL_GUARDED_BY(states_mutex_);

  // Held for a whole compilation, so that there is one at a time.
  absl::Mutex compile_mutex_ ABSL_ACQUIRED_BEFORE(variants_mutex_);
  std::map<const Piece*, ShapePolicy> policies_ ABSL_GUARDED_BY(compile_mutex_);
  std::map<const Piece*, Quantization> tuned_ ABSL_GUARDED_BY(compile_mutex_);
  std::set<std::string> matched_patterns_ ABSL_GUARDED_BY(compile_mutex_);

  // Taken by every call, and never held while compiling or waiting for a device.
  mutable absl::Mutex variants_mutex_;
  std::map<const Piece*, Variants> variants_ ABSL_GUARDED_BY(variants_mutex_);
  Quantization quantization_ ABSL_GUARDED_BY(variants_mutex_);
};

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_ENGINE_H_
