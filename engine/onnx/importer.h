// Lowers ONNX nodes, one after another, into one graph.

#ifndef ENGINE_ONNX_IMPORTER_H_
#define ENGINE_ONNX_IMPORTER_H_

#include <unordered_map>
#include <vector>

#include "engine/onnx/constants.h"
#include "engine/onnx/node_context.h"
#include "engine/onnx/size_folder.h"

namespace gauntlet {

// Throws GraphError, naming the node, and NeedsData.
class Importer : private BodyRunner {
 public:
  // With `host`, subgraphs are left to it rather than inlined.
  Importer(const OnnxModel& model, InputReader& reader, ShapeEnv& env, BodyRunner* host = nullptr);

  Builder& builder() { return builder_; }
  SizeFolder& folder() { return folder_; }

  void Set(OnnxId id, Item item) { frames_.back().items[id] = std::move(item); }
  Item Get(OnnxId id);
  void Lower(const OnnxNode& node);
  Graph Finish(std::vector<Value> outputs) &&;

 private:
  // The model, or a function body that is being lowered.
  struct Frame {
    const OnnxModel* model;
    std::unordered_map<OnnxId, Item> items;
  };

  bool is_in_function() const { return frames_.size() > 1; }
  std::vector<Item> RunBody(const OnnxGraph& body, std::vector<Item> arguments) override;
  std::vector<Item> Outputs(const OnnxNode& node, std::vector<Item> inputs);
  std::vector<Item> CallFunction(const OnnxNode& node, std::vector<Item> inputs);

  Builder builder_;
  SizeFolder folder_;
  Constants constants_;
  BodyRunner* host_;
  std::vector<Frame> frames_;
};

}  // namespace gauntlet

#endif  // ENGINE_ONNX_IMPORTER_H_
