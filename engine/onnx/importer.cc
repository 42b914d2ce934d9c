#include "engine/onnx/importer.h"

#include "engine/onnx/lower/lowerings.h"
#include "engine/onnx/model_reader.h"
#include "engine/onnx/sparse_inputs.h"

namespace gauntlet {
namespace {

constexpr int kMaxRank = 32;
constexpr Value kMaxGraphNodes = 4'000'000;

}  // namespace

Importer::Importer(const OnnxModel& model, InputReader& reader, ShapeEnv& env, BodyRunner* host)
    : builder_(env),
      folder_(builder_, reader, host != nullptr),
      constants_(builder_),
      host_(host),
      frames_({{&model}}) {}

Item Importer::Get(OnnxId id) {
  if (id == kAbsent) return {};
  Frame& frame = frames_.back();
  if (const auto found = frame.items.find(id); found != frame.items.end()) return found->second;
  const std::string& name = frame.model->names[id];
  const std::string user = builder_.origin();
  builder_.set_origin(name);
  const Value value = constants_.Add(frame.model->constants.at(id), name,
                                     is_in_function() ? std::nullopt : std::optional(id));
  builder_.set_origin(user);
  return frame.items[id] = Item::Of(value);
}

void Importer::Lower(const OnnxNode& node) {
  try {
    std::vector<Item> inputs;
    std::vector<Value> operands;
    for (OnnxId id : node.inputs) {
      const Item& input = inputs.emplace_back(Get(id));
      if (input.kind == Item::Kind::kTensor) operands.push_back(input.elements[0]);
    }
    if (!is_in_function()) {
      builder_.set_origin(node.label);
      folder_.BeginNode(std::move(operands));
    }
    std::vector<Item> outputs = Outputs(node, std::move(inputs));
    if (host_ == nullptr && builder_.graph().size() > kMaxGraphNodes) {
      Refuse("the graph has grown past ", kMaxGraphNodes, " operations");
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] == kAbsent) continue;
      Require(i < outputs.size(), "it has no output ", i);
      for (Value& value : outputs[i].elements) {
        if (builder_.rank(value) > kMaxRank) Refuse("a tensor has more than ", kMaxRank, " axes");
        value = folder_.Fold(value);
      }
      Set(node.outputs[i], std::move(outputs[i]));
    }
  } catch (const GraphError& error) {
    if (is_in_function()) throw;
    throw GraphError(At(node.label, error.status()));
  }
}

std::vector<Item> Importer::Outputs(const OnnxNode& node, std::vector<Item> inputs) {
  static const Lowering sparse_input(LowerSparseInput);
  const Lowering* lowering = node.op == kSparseInputOp ? &sparse_input : FindLowering(node.op);
  if (lowering == nullptr) return CallFunction(node, std::move(inputs));
  BodyRunner& bodies = host_ != nullptr && !is_in_function() ? *host_ : *this;
  NodeContext context(node, std::move(inputs), builder_, folder_, constants_, bodies);
  if (lowering->single != nullptr) {
    context.Give(lowering->single(context));
  } else {
    lowering->general(context);
  }
  return context.TakeOutputs();
}

std::vector<Item> Importer::CallFunction(const OnnxNode& node, std::vector<Item> inputs) {
  std::vector<std::optional<TensorType>> types(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].kind == Item::Kind::kTensor) types[i] = builder_.type(inputs[i].elements[0]);
  }
  const OnnxModel body = ValueOrThrow(ReadFunctionBody(node, types, {HasLowering}));
  frames_.push_back({&body});
  try {
    std::vector<Item> outputs = RunBody(body.graph, std::move(inputs));
    frames_.pop_back();
    return outputs;
  } catch (...) {
    frames_.pop_back();
    throw;
  }
}

std::vector<Item> Importer::RunBody(const OnnxGraph& body, std::vector<Item> arguments) {
  Require(arguments.size() == body.inputs.size(), "its body takes ", body.inputs.size(),
          " inputs, and there are ", arguments.size());
  const std::string caller = builder_.origin();
  for (size_t i = 0; i < arguments.size(); ++i) Set(body.inputs[i], std::move(arguments[i]));
  for (const OnnxNode& node : body.nodes) Lower(node);
  builder_.set_origin(caller);
  std::vector<Item> results;
  results.reserve(body.outputs.size());
  for (OnnxId id : body.outputs) results.push_back(Get(id));
  return results;
}

Graph Importer::Finish(std::vector<Value> outputs) && {
  Graph graph = std::move(builder_).Finish(std::move(outputs));
  constants_.CheckNoneMadeDense(graph);
  return graph;
}

}  // namespace gauntlet
