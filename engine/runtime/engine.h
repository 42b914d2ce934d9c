// A model under one set of options: its back end and its plans.

#ifndef ENGINE_RUNTIME_ENGINE_H_
#define ENGINE_RUNTIME_ENGINE_H_

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "engine/runtime/shape_policy.h"

namespace gauntlet {

struct Resolved {
  std::shared_ptr<const Variant> variant;
  Bindings bindings;
};

// Thread-safe. Calls that have their plan do not wait for one that is being compiled.
class Engine {
 public:
  // The back end must write to `ledger`.
  static absl::StatusOr<std::shared_ptr<Engine>> Create(std::shared_ptr<const Program> program,
                                                        Options options,
                                                        std::unique_ptr<Backend> backend,
                                                        std::shared_ptr<Ledger> ledger);

  const Program& program() const { return *program_; }
  const Options& options() const { return options_; }
  Backend& backend() const { return *backend_; }
  Ledger& ledger() const { return *ledger_; }

  // Finds the plan for these inputs, or compiles it.
  absl::StatusOr<Resolved> Resolve(const Piece& piece, CallInputs& inputs);
  void NoteGraphBreak(const GraphBreak& graph_break);
  // The quantization in effect: with `automatic`, what was chosen, once there has been a call.
  Quantization quantization() const;
  // Forgets every plan, and which sizes have changed.
  void Reset();

 private:
  using Variants = std::list<std::shared_ptr<const Variant>>;  // the latest used first

  Engine(std::shared_ptr<const Program> program, Options options, std::unique_ptr<Backend> backend,
         std::shared_ptr<Ledger> ledger)
      : program_(std::move(program)),
        options_(std::move(options)),
        ledger_(std::move(ledger)),
        backend_(std::move(backend)),
        quantization_(options_.quant) {}

  absl::StatusOr<std::optional<Resolved>> Find(const Piece& piece, CallInputs& inputs);
  absl::StatusOr<Resolved> Compile(const Piece& piece, CallInputs& inputs);
  absl::Status ExplainRecompile(const Piece& piece, CallInputs& inputs, ShapePolicy& policy);
  absl::Status Build(const Piece& piece, Graph graph, ShapeEnv& env, CallInputs& inputs,
                     Variant& variant);

  const std::shared_ptr<const Program> program_;
  const Options options_;
  const std::shared_ptr<Ledger> ledger_;
  const std::unique_ptr<Backend> backend_;

  std::mutex compile_mutex_;
  std::map<const Piece*, ShapePolicy> policies_;
  std::map<const Piece*, Quantization> tuned_;

  mutable std::mutex mutex_;
  std::map<const Piece*, Variants> variants_;
  Quantization quantization_;
};

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_ENGINE_H_
