// Runs of consecutive nodes, made as graph breaks call for them.

#ifndef ENGINE_ONNX_PIECES_H_
#define ENGINE_ONNX_PIECES_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "engine/onnx/model.h"

namespace gauntlet {

// The nodes of one graph from `begin` up to `end`.
class NodeRange : public Piece {
 public:
  struct Break {
    size_t node;  // its position in the graph
    std::string reason;
  };

  // The whole model, with its own inputs and outputs.
  NodeRange(const OnnxModel& model, std::string model_name);
  NodeRange(const OnnxModel& model, std::string model_name, const OnnxGraph& graph, size_t begin,
            size_t end);

  std::span<const DeclaredTensor> inputs() const override { return declared_inputs_; }
  absl::StatusOr<Imported> Import(std::span<const TensorType> input_types, InputReader& reader,
                                  ShapeEnv& env) const override;

  const std::vector<OnnxId>& input_ids() const { return input_ids_; }
  const std::vector<OnnxId>& output_ids() const { return output_ids_; }
  // Those of its inputs that belong to its graph and that nothing later reads.
  const std::vector<OnnxId>& last_read() const { return last_read_; }
  // The earliest that any import has met.
  std::optional<Break> known_break() const;

 private:
  Imported Lower(std::span<const TensorType> input_types, InputReader& reader, ShapeEnv& env) const;
  Imported BreakAt(size_t node, const std::string& reason) const;

  const OnnxModel& model_;
  const std::string model_name_;
  const OnnxGraph& graph_;
  const size_t begin_;
  const size_t end_;
  std::vector<OnnxId> input_ids_;
  std::vector<OnnxId> output_ids_;
  std::vector<OnnxId> last_read_;
  std::vector<DeclaredTensor> declared_inputs_;

  mutable std::mutex mutex_;
  mutable std::optional<Break> known_break_;
};

// Thread-safe. A range lives as long as this does.
class Pieces {
 public:
  Pieces(const OnnxModel& model, const std::string& model_name)
      : model_(model), model_name_(model_name), whole_(model, model_name) {}

  const OnnxModel& model() const { return model_; }
  const std::string& model_name() const { return model_name_; }
  const NodeRange& whole() const { return whole_; }
  const NodeRange& Range(const OnnxGraph& graph, size_t begin, size_t end) const;

 private:
  const OnnxModel& model_;
  const std::string model_name_;
  const NodeRange whole_;
  mutable std::mutex mutex_;
  mutable std::map<std::tuple<const OnnxGraph*, size_t, size_t>, std::unique_ptr<NodeRange>>
      ranges_;
};

// Its inputs that are present, and what its subgraphs capture.
std::vector<OnnxId> IdsReadBy(const OnnxNode& node);

}  // namespace gauntlet

#endif  // ENGINE_ONNX_PIECES_H_
