// The *definition* of a cell: the outputs that its types and scheme should give. It is the model's
// graph with its products narrowed and quantized, run on the evaluator. No kernel, library or back
// end takes part.

#ifndef ENGINE_CHECK_DEFINITION_H_
#define ENGINE_CHECK_DEFINITION_H_

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/program/program_runner.h"
#include "engine/types/options.h"

namespace gauntlet {

struct DefinitionForm {
  // Apply the passes first. They decide what is rounded together, such as a bias with its product.
  bool is_optimized = false;
  // Unless 0, a seed for nudging each layer's input by less than one rounding. Later roundings then
  // fall differently, as they may in any correct implementation.
  int disturbance = 0;
  // Each f32 sum and its terms are moved by a few last places, as another order of adding would.
  bool has_f32_noise = false;
  // The rows of packed layers are rounded as their accuracy_level allows, as ONNX Runtime does.
  bool uses_accuracy_levels = false;
};

class Definition : private PieceRunner {
 public:
  // `program` must outlive this.
  Definition(const Program& program, Options options)
      : program_(program), options_(std::move(options)) {}

  absl::StatusOr<std::vector<Tensor>> Outputs(std::span<const Tensor> inputs,
                                              const DefinitionForm& form = {});

 private:
  absl::StatusOr<PieceResult> Run(const Piece& piece, std::span<const LiveTensor> inputs) override;
  Graph Defined(Graph graph, ShapeEnv& env) const;
  Graph WithWeightsEvaluated(const Graph& graph, ShapeEnv& env);

  const Program& program_;
  const Options options_;
  DefinitionForm form_;
  std::map<uint64_t, Tensor> weights_;  // by their node's hash: quantizing them takes longest
};

}  // namespace gauntlet

#endif  // ENGINE_CHECK_DEFINITION_H_
