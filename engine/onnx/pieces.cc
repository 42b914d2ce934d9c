#include "engine/onnx/pieces.h"

#include <algorithm>
#include <unordered_set>

#include "engine/onnx/importer.h"

namespace gauntlet {

std::vector<OnnxId> IdsReadBy(const OnnxNode& node) {
  std::vector<OnnxId> ids = node.inputs;
  std::erase(ids, kAbsent);
  ids.insert(ids.end(), node.captures.begin(), node.captures.end());
  return ids;
}

NodeRange::NodeRange(const OnnxModel& model, std::string model_name)
    : model_(model),
      model_name_(std::move(model_name)),
      graph_(model.graph),
      begin_(0),
      end_(graph_.nodes.size()),
      input_ids_(graph_.inputs),
      output_ids_(graph_.outputs),
      declared_inputs_(graph_.declared_inputs) {}

NodeRange::NodeRange(const OnnxModel& model, std::string model_name, const OnnxGraph& graph,
                     size_t begin, size_t end)
    : model_(model), model_name_(std::move(model_name)), graph_(graph), begin_(begin), end_(end) {
  std::unordered_set<OnnxId> read_later(graph.outputs.begin(), graph.outputs.end());
  for (size_t i = end; i < graph.nodes.size(); ++i) {
    for (OnnxId id : IdsReadBy(graph.nodes[i])) read_later.insert(id);
  }
  std::unordered_set<OnnxId> own(graph.inputs.begin(), graph.inputs.end());
  for (size_t i = 0; i < begin; ++i) {
    own.insert(graph.nodes[i].outputs.begin(), graph.nodes[i].outputs.end());
  }
  std::unordered_set<OnnxId> seen;
  for (size_t i = begin; i < end; ++i) {
    for (OnnxId id : IdsReadBy(graph.nodes[i])) {
      if (model.constants.contains(id) || !seen.insert(id).second) continue;
      input_ids_.push_back(id);
      declared_inputs_.push_back({model.names[id]});
      if (own.contains(id) && !read_later.contains(id)) last_read_.push_back(id);
    }
    for (OnnxId id : graph.nodes[i].outputs) {
      seen.insert(id);
      if (read_later.contains(id)) output_ids_.push_back(id);
    }
  }
}

absl::StatusOr<Imported> NodeRange::Import(std::span<const TensorType> input_types,
                                           InputReader& reader, ShapeEnv& env) const {
  absl::StatusOr<Imported> imported = CatchGraphErrors(
      [&]() -> absl::StatusOr<Imported> { return Lower(input_types, reader, env); });
  if (!imported.ok()) return At(model_name_, imported.status());
  return imported;
}

Imported NodeRange::Lower(std::span<const TensorType> input_types, InputReader& reader,
                          ShapeEnv& env) const {
  Require(input_types.size() == input_ids_.size(), "it takes ", input_ids_.size(), " inputs, not ",
          input_types.size());
  Importer importer(model_, reader, env);
  for (size_t i = 0; i < input_ids_.size(); ++i) {
    importer.builder().set_origin(model_.names[input_ids_[i]]);
    importer.Set(input_ids_[i], Item::Of(importer.builder().Input(input_types[i])));
  }
  const std::unordered_set<OnnxId> leaving(output_ids_.begin(), output_ids_.end());
  for (size_t i = begin_; i < end_; ++i) {
    try {
      importer.Lower(graph_.nodes[i]);
    } catch (const NeedsData& reason) {
      return BreakAt(i, reason.what());
    }
    for (OnnxId id : graph_.nodes[i].outputs) {
      if (leaving.contains(id) && importer.Get(id).kind != Item::Kind::kTensor) {
        return BreakAt(i, "its sequence or optional lives across a graph break");
      }
    }
  }
  std::vector<Value> outputs;
  outputs.reserve(output_ids_.size());
  for (OnnxId id : output_ids_) outputs.push_back(importer.Get(id).elements[0]);
  return {std::move(importer).Finish(std::move(outputs))};
}

Imported NodeRange::BreakAt(size_t node, const std::string& reason) const {
  const std::scoped_lock lock(mutex_);
  if (!known_break_ || node < known_break_->node) known_break_ = {node, reason};
  return {.graph_break = GraphBreak{graph_.nodes[node].label, reason}};
}

std::optional<NodeRange::Break> NodeRange::known_break() const {
  const std::scoped_lock lock(mutex_);
  return known_break_;
}

const NodeRange& Pieces::Range(const OnnxGraph& graph, size_t begin, size_t end) const {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<NodeRange>& range = ranges_[{&graph, begin, end}];
  if (range == nullptr) range = std::make_unique<NodeRange>(model_, model_name_, graph, begin, end);
  return *range;
}

}  // namespace gauntlet
