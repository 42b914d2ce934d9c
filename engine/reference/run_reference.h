// A whole model on the reference evaluator, with no pass applied.

#ifndef ENGINE_REFERENCE_RUN_REFERENCE_H_
#define ENGINE_REFERENCE_RUN_REFERENCE_H_

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/onnx/program.h"

namespace gauntlet {

// Sees each piece's graph before it is evaluated. An error ends the run.
using GraphCheck = std::function<absl::Status(const Graph& graph, const ShapeEnv& env)>;

// Checks the inputs, and takes any graph breaks.
absl::StatusOr<std::vector<Tensor>> RunReference(const Program& program,
                                                 std::span<const Tensor> inputs,
                                                 const GraphCheck& check = {});

// What PieceRunner::Run gives, from the reference.
absl::StatusOr<std::optional<std::vector<Tensor>>> EvaluatePiece(const Piece& piece,
                                                                 std::span<const Tensor> inputs,
                                                                 const GraphCheck& check = {});

// Imports the piece for exactly these inputs: no size is symbolic.
absl::StatusOr<Imported> ImportStatic(const Piece& piece, std::span<const Tensor> inputs,
                                      ShapeEnv& env);

}  // namespace gauntlet

#endif  // ENGINE_REFERENCE_RUN_REFERENCE_H_
