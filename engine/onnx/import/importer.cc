#include "engine/onnx/import/importer.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "absl/cleanup/cleanup.h"
#include "engine/onnx/import/sparse_inputs.h"
#include "engine/onnx/read/model_reader.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

constexpr int kMaxRank = 32;
constexpr Value kMaxGraphNodes = 4'000'000;

class NoInputs : public InputReader {
  absl::StatusOr<std::vector<Dim>> ReadSizes(int /*input*/) override { return Refusal("no data"); }
  absl::StatusOr<Tensor> ReadConstant(int /*input*/) override { return Refusal("no data"); }
};

// The 16-bit type that all the floats among these have, if there is one.
std::optional<DType> NarrowTypeOf(const Builder& builder, std::span<const Item> items) {
  std::optional<DType> narrow;
  for (const Item& item : items) {
    for (Value value : item.elements) {
      const DType dtype = builder.dtype(value);
      if (!IsFloat(dtype)) continue;
      if (!Is16BitFloat(dtype) || narrow.value_or(dtype) != dtype) return {};
      narrow = dtype;
    }
  }
  return narrow;
}

void CastAll(Builder& builder, std::span<Item> items, DType from, DType to) {
  for (Item& item : items) {
    for (Value& value : item.elements) {
      if (builder.dtype(value) == from) value = builder.Cast(value, to);
    }
  }
}

}  // namespace

Importer::Importer(const OnnxModel& model, LoweringFinder find_lowering, InputReader& reader,
                   ShapeEnv& env, bool is_on_host)
    : find_lowering_(find_lowering),
      is_on_host_(is_on_host),
      builder_(env),
      folder_(builder_, reader, is_on_host),
      constants_(builder_, reader.shared_values()),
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
  const auto lower = [&] {
    OpenNode open = Open(node);
    while (open.control_flow != nullptr) {
      std::optional<BodyCall> call = open.control_flow->NextCall();
      if (!call) break;
      open.control_flow->TakeResults(Inline(*call->body, std::move(call->arguments)));
    }
    Close(std::move(open));
  };
  // The nodes of ONNX's function bodies mean nothing to the model's author.
  if (is_in_function()) return lower();
  NamingErrors(node.label, lower);
}

Importer::OpenNode Importer::Open(const OnnxNode& node) {
  std::vector<Item> inputs;
  std::vector<Value> operands;
  for (OnnxId id : node.inputs) {
    const Item& input = inputs.emplace_back(Get(id));
    if (input.kind == ItemKind::kTensor) operands.push_back(input.elements[0]);
  }
  if (!is_in_function()) {
    builder_.set_origin(node.label);
    folder_.BeginNode(std::move(operands));
  }
  OpenNode open{std::make_unique<NodeContext>(
      node, inputs, builder_, folder_, constants_,
      std::bind_front(&Importer::TypesOfResults, this, std::cref(node)), /*unrolls=*/!is_on_host_)};
  NodeContext& context = *open.context;
  static const Lowering sparse_input(LowerSparseInput);
  const Lowering* lowering = node.op == kSparseInputOp ? &sparse_input : find_lowering_(node.op);
  if (lowering == nullptr) {
    for (Item& output : CallFunction(node, std::move(inputs))) context.Give(std::move(output));
  } else if (lowering->single != nullptr) {
    context.Give(lowering->single(context));
  } else if (lowering->general != nullptr) {
    lowering->general(context);
  } else {
    open.control_flow = lowering->control_flow(context);
  }
  return open;
}

void Importer::Close(OpenNode open) {
  if (!is_on_host_ && builder_.graph().size() > kMaxGraphNodes) {
    Refuse("the graph has grown past ", kMaxGraphNodes, " operations");
  }
  const OnnxNode& node = open.context->node();
  std::vector<Item> outputs = open.context->TakeOutputs();
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == kAbsent) continue;
    Require(i < outputs.size(), "it has no output ", i);
    for (Value& value : outputs[i].elements) {
      if (builder_.rank(value) > kMaxRank) Refuse("a tensor has more than ", kMaxRank, " axes");
      value = folder_.Fold(value);
    }
    Set(node.outputs[i], std::move(outputs[i]));
  }
}

std::vector<Item> Importer::CallFunction(const OnnxNode& node, std::vector<Item> inputs) {
  // The body runs in f32, so that no value inside one operator overflows 16 bits.
  const std::optional<DType> narrow = NarrowTypeOf(builder_, inputs);
  if (narrow) CastAll(builder_, inputs, *narrow, DType::kF32);
  std::vector<std::optional<TensorType>> types(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].kind == ItemKind::kTensor) types[i] = builder_.type(inputs[i].elements[0]);
  }
  const auto has_lowering = [&](std::string_view op) { return find_lowering_(op) != nullptr; };
  const OnnxModel body =
      ValueOrThrow(ReadFunctionBody(node, types, {.has_lowering = has_lowering}));
  frames_.push_back({&body});
  const absl::Cleanup leave = [&] { frames_.pop_back(); };
  std::vector<Item> outputs = Inline(body.graph, std::move(inputs));
  if (narrow) CastAll(builder_, outputs, DType::kF32, *narrow);
  return outputs;
}

std::vector<Item> Importer::Inline(const OnnxGraph& body, std::vector<Item> arguments) {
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

// Lowers the body into a graph of its own, which is thrown away.
std::optional<std::vector<TensorType>> Importer::TypesOfResults(
    const OnnxNode& node, const OnnxGraph& body, const std::vector<Item>& arguments) {
  NoInputs reader;
  Importer scratch(*frames_.back().model, find_lowering_, reader, builder_.env(),
                   /*is_on_host=*/false);
  const auto stand_in = [&](Item item) {
    for (Value& value : item.elements) {
      const Node& source = builder_[value];
      value = source.op == Op::kConstant || source.op == Op::kSizes
                  ? scratch.builder_.AddLike(source, {})
                  : scratch.builder_.Input(source.type);
    }
    return item;
  };
  for (OnnxId id : node.captures) scratch.Set(id, stand_in(Get(id)));
  std::vector<Item> stand_ins;
  std::ranges::transform(arguments, std::back_inserter(stand_ins), stand_in);
  try {
    std::vector<TensorType> types;
    for (const Item& result : scratch.Inline(body, std::move(stand_ins))) {
      types.push_back(result.kind == ItemKind::kTensor ? scratch.builder_.type(result.elements[0])
                                                       : TensorType());
    }
    return types;
  } catch (const GraphError&) {
    return {};
  } catch (const NeedsData&) {
    return {};
  }
}

Graph Importer::Finish(std::vector<Value> outputs) && {
  Graph graph = std::move(builder_).Finish(std::move(outputs));
  constants_.CheckNoneMadeDense(graph);
  return graph;
}

}  // namespace gauntlet
