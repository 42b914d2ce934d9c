// Running a model that has graph breaks.

#ifndef ENGINE_ONNX_HOST_RUN_H_
#define ENGINE_ONNX_HOST_RUN_H_

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/onnx/pieces.h"

namespace gauntlet {

// Gives `runner` the longest pieces that import, and evaluates each node between them on the host,
// through that node's ordinary lowering with its inputs known.
absl::StatusOr<std::vector<Tensor>> RunInPieces(const Pieces& pieces,
                                                std::span<const Tensor> inputs, PieceRunner& runner,
                                                std::vector<GraphBreak>& breaks);

}  // namespace gauntlet

#endif  // ENGINE_ONNX_HOST_RUN_H_
