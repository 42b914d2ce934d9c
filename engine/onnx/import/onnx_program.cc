#include "engine/onnx/import/onnx_program.h"

#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "engine/onnx/import/importer.h"
#include "engine/program/front_end.h"
#include "engine/program/host_inputs.h"

namespace gauntlet {
namespace {

using BlockIds = std::unordered_map<const OnnxGraph*, BlockId>;

// ONNX Runtime's accuracy_level names the narrowest type that it may compute the product in.
std::optional<DType> AllowedRoundingOf(const OnnxNode& node) {
  const auto level = node.attributes.find("accuracy_level");
  if (level == node.attributes.end() || level->second.ints.empty()) return {};
  switch (level->second.ints[0]) {
    case 2:
      return DType::kF16;
    case 3:
      return DType::kBF16;
    case 4:
      return DType::kI8;
    default:
      return {};
  }
}

// A small graph on the values of a running program, so that each of its own can be evaluated. An
// input comes to the host only if that needs its contents.
class HostGraph {
 public:
  HostGraph(const OnnxModel& model, LoweringFinder find_lowering)
      : importer_(model, find_lowering, inputs_, env_, /*is_on_host=*/true) {}

  Importer& importer() { return importer_; }

  Item AsInput(const LiveItem& live) {
    if (!live.tensor) return {.kind = live.kind, .evaluated = live.sequence};
    inputs_.tensors().push_back(*live.tensor);
    const TensorRef& ref = live.tensor->ref();
    return Item::Of(importer_.builder().Input({ref.dtype, ToShape(ref.shape)}));
  }

  LiveItem Evaluate(const Item& item) {
    if (item.kind == ItemKind::kTensor) {
      const Node& node = importer_.builder()[item.elements[0]];
      return LiveItem::Of(node.op == Op::kInput
                              ? inputs_.tensors()[node.attributes.index]
                              : LiveTensor(importer_.folder().Contents(item.elements[0])));
    }
    LiveItem live{.kind = item.kind, .sequence = item.evaluated};
    for (Value value : item.elements)
      live.sequence.Insert(live.sequence.size(), importer_.folder().Contents(value));
    return live;
  }

  // `input` is from AsInput, and will not be read again.
  void Free(const Item& input) {
    for (Value value : input.elements)
      inputs_.tensors()[importer_.builder()[value].attributes.index] = LiveTensor(Tensor());
  }

  // Holds `input`, from AsInput, on the host from now on.
  void MoveToHost(const Item& input) {
    for (Value value : input.elements) {
      LiveTensor& tensor = inputs_.tensors()[importer_.builder()[value].attributes.index];
      tensor = LiveTensor(ValueOrThrow(tensor.OnHost()));
    }
  }

 private:
  HostInputs inputs_;
  ShapeEnv env_;
  Importer importer_;
};

// A node at a graph break goes through its ordinary lowering, with its inputs known.
class HostNode : public HostOperation {
 public:
  HostNode(const OnnxModel& model, LoweringFinder find_lowering, const BlockIds& block_ids,
           const OnnxNode& node, FrontEnd::ValueFinder value_of)
      : block_ids_(block_ids), node_(node), graph_(model, find_lowering) {
    for (const std::vector<OnnxId>* ids : {&node.inputs, &node.captures}) {
      for (OnnxId id : *ids) {
        if (id != kAbsent && !model.constants.contains(id))
          graph_.importer().Set(id, graph_.AsInput(value_of(id)));
      }
    }
    open_ = NamingErrors(node.label, [&] { return graph_.importer().Open(node); });
  }

  std::optional<BlockCall> NextCall() override {
    if (open_.control_flow == nullptr) return {};
    return NamingErrors(node_.label, [&]() -> std::optional<BlockCall> {
      const std::optional<BodyCall> call = open_.control_flow->NextCall();
      if (!call) return {};
      carried_count_ = call->carried;
      collected_count_ = call->collected;
      BlockCall on_host{block_ids_.at(call->body)};
      for (const Item& argument : call->arguments)
        on_host.arguments.push_back(graph_.Evaluate(argument));
      return on_host;
    });
  }

  void TakeResults(const std::vector<LiveItem>& on_host) override {
    std::vector<Item> results;
    results.reserve(on_host.size());
    for (const LiveItem& result : on_host) results.push_back(graph_.AsInput(result));
    for (const Item& replaced : carried_) graph_.Free(replaced);
    for (const Item& collected : std::span(results).last(collected_count_))
      graph_.MoveToHost(collected);
    carried_.assign(results.begin(), results.begin() + static_cast<int64_t>(carried_count_));
    NamingErrors(node_.label, [&] { open_.control_flow->TakeResults(std::move(results)); });
  }

  std::vector<LiveItem> Finish() override {
    NamingErrors(node_.label, [&] { graph_.importer().Close(std::move(open_)); });
    std::vector<LiveItem> outputs;
    for (OnnxId id : node_.outputs) {
      if (id != kAbsent) outputs.push_back(graph_.Evaluate(graph_.importer().Get(id)));
    }
    return outputs;
  }

 private:
  const BlockIds& block_ids_;
  const OnnxNode& node_;
  HostGraph graph_;
  Importer::OpenNode open_;
  // A loop holds the state of one iteration, not of all.
  size_t carried_count_ = 0;
  size_t collected_count_ = 0;
  std::vector<Item> carried_;
};

class OnnxFrontEnd : public FrontEnd {
 public:
  OnnxFrontEnd(OnnxModel model, LoweringFinder find_lowering)
      : model_(std::move(model)), find_lowering_(find_lowering) {
    NumberBlocks(model_.graph);
  }

  Outline MakeOutline() const {
    Outline outline{.value_names = model_.names,
                    .inputs = model_.graph.declared_inputs,
                    .outputs = model_.graph.declared_outputs,
                    .shared_weights = model_.shared_weights};
    for (const DefaultedInput& input : model_.defaulted_inputs)
      outline.defaulted_inputs.push_back(input.declared.name);
    for (const OnnxGraph* graph : graphs_) {
      Block& block = outline.blocks.emplace_back();
      block.inputs = graph->inputs;
      block.outputs = graph->outputs;
      for (const OnnxNode& node : graph->nodes) block.operations.push_back(OperationOf(node));
    }
    return outline;
  }

  Imported Import(const Piece& piece, std::span<const TensorType> input_types, InputReader& reader,
                  ShapeEnv& env) const override {
    Importer importer(model_, find_lowering_, reader, env, /*is_on_host=*/false);
    for (size_t i = 0; i < input_types.size(); ++i) {
      importer.builder().set_origin(model_.names[piece.input_ids()[i]]);
      const Value input = importer.builder().Input(input_types[i]);
      const std::optional<Tensor> fixed = reader.FixedValueOf(static_cast<int>(i));
      importer.Set(piece.input_ids()[i],
                   Item::Of(fixed ? importer.builder().Constant(*fixed) : input));
    }
    const std::unordered_set<OnnxId> leaving(piece.output_ids().begin(), piece.output_ids().end());
    for (size_t position = piece.range().begin; position < piece.range().end; ++position) {
      const OnnxNode& node = graphs_[piece.range().block]->nodes[position];
      const auto break_here = [&](std::string reason) {
        return Imported{.graph_break = GraphBreak{position, node.label, std::move(reason)}};
      };
      try {
        importer.Lower(node);
      } catch (const NeedsData& reason) {
        return break_here(reason.what());
      }
      for (OnnxId id : node.outputs) {
        if (leaving.contains(id) && importer.Get(id).kind != ItemKind::kTensor)
          return break_here("its sequence or optional lives across a graph break");
      }
    }
    std::vector<Value> outputs;
    for (OnnxId id : piece.output_ids()) outputs.push_back(importer.Get(id).elements[0]);
    return {.graph = std::move(importer).Finish(std::move(outputs))};
  }

  std::unique_ptr<HostOperation> StartOnHost(BlockId block, size_t position,
                                             ValueFinder value_of) const override {
    return std::make_unique<HostNode>(model_, find_lowering_, block_ids_,
                                      graphs_[block]->nodes[position], value_of);
  }

  LiveItem ConstantOf(ValueId id) const override {
    HostGraph graph(model_, find_lowering_);
    return graph.Evaluate(graph.importer().Get(id));
  }

 private:
  void NumberBlocks(const OnnxGraph& graph) {
    block_ids_[&graph] = static_cast<BlockId>(graphs_.size());
    graphs_.push_back(&graph);
    for (const OnnxNode& node : graph.nodes) {
      for (const auto& [name, attribute] : node.attributes) {
        if (attribute.graph != nullptr) NumberBlocks(*attribute.graph);
      }
    }
  }

  Operation OperationOf(const OnnxNode& node) const {
    Operation operation{.label = node.label, .reads = node.inputs, .writes = node.outputs};
    operation.reads.insert(operation.reads.end(), node.captures.begin(), node.captures.end());
    std::erase_if(operation.reads,
                  [&](OnnxId id) { return id == kAbsent || model_.constants.contains(id); });
    std::erase(operation.writes, kAbsent);
    operation.may_round_to = AllowedRoundingOf(node);
    return operation;
  }

  const OnnxModel model_;
  const LoweringFinder find_lowering_;
  std::vector<const OnnxGraph*> graphs_;  // by BlockId
  BlockIds block_ids_;
};

}  // namespace

std::shared_ptr<const Program> MakeOnnxProgram(OnnxModel model, std::string name,
                                               LoweringFinder find_lowering) {
  auto front_end = std::make_unique<OnnxFrontEnd>(std::move(model), find_lowering);
  Outline outline = front_end->MakeOutline();
  return std::make_shared<Program>(std::move(name), std::move(outline), std::move(front_end));
}

}  // namespace gauntlet
