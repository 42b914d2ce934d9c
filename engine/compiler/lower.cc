#include "engine/compiler/lower.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "engine/compiler/concat_in_place.h"
#include "engine/compiler/epilogues.h"
#include "engine/compiler/kernel_builder.h"
#include "engine/compiler/kernel_cleanup.h"
#include "engine/compiler/operand_layouts.h"
#include "engine/compiler/own_steps.h"
#include "engine/compiler/updates.h"
#include "engine/eval/evaluator.h"
#include "engine/ir/graph_error.h"

namespace gauntlet {
namespace {

// Evaluating a weight this small on the host is quicker than compiling a kernel for it.
constexpr int64_t kLargestFoldedWeight = 1 << 15;
// Leaves room for the partial sums of an index.
constexpr int64_t kLargestNarrowIndex = int64_t{1} << 30;

class Lowering {
 public:
  Lowering(const Graph& graph, const Capabilities& capabilities, const LoweringOptions& options,
           ShapeEnv& env)
      : graph_(graph),
        capabilities_(capabilities),
        options_(options),
        env_(env),
        placement_(Place(graph, capabilities, options, env)),
        buffers_(graph.size()),
        ready_after_(graph.size(), -1) {
    if (options.fusion && capabilities.writes_strided_rows)
      in_place_ = PartsInPlace(graph, placement_);
    if (capabilities.updates_in_place) updated_inputs_ = InputsUpdatedInPlace(graph);
  }

  Plan Lower() && {
    for (Value input : graph_.inputs) {
      buffers_[input] = NewBuffer(graph_[input].type, Buffer::Kind::kInput, plan_.inputs.size());
      plan_.inputs.push_back(*buffers_[input]);
    }
    for (Value value : LoweringOrder(graph_, placement_)) {
      if (graph_[value].op == Op::kInput || IsWeight(value)) continue;
      for (Value operand : graph_[value].operands)
        ready_after_[value] = std::max(ready_after_[value], ready_after_[operand]);
      if (placement_.stored[value]) Store(value);
    }
    for (Value output : graph_.outputs) AddOutput(output);
    FinishSteps();
    plan_.hints = env_.hints();
    if (options_.fusion) AttachEpilogues(plan_, capabilities_);
    return std::move(plan_);
  }

 private:
  // A concatenation into which GEMM or attention steps have already written their parts.
  struct PartlyWritten {
    BufferId buffer = 0;
    std::set<int> parts;
  };

  bool IsWeight(Value value) const {
    const Node& node = graph_[value];
    return node.op == Op::kConstant || node.op == Op::kShared ||
           (options_.hoist_weights && node.is_weight);
  }

  BufferId NewBuffer(const TensorType& type, Buffer::Kind kind = Buffer::Kind::kTemporary,
                     size_t index = 0) {
    plan_.buffers.push_back({kind, static_cast<int>(index), type.dtype, type.shape});
    return static_cast<BufferId>(plan_.buffers.size()) - 1;
  }

  View WholeOf(BufferId id) const {
    const Buffer& buffer = plan_.buffers[id];
    return {id, buffer.dtype, 0, buffer.shape, ContiguousStrides(buffer.shape)};
  }

  // Weights get their buffers when they are first read.
  std::optional<View> Locate(Value value) {
    const Node& node = graph_[value];
    if (!buffers_[value] && placement_.stored[value] && IsWeight(value)) {
      buffers_[value] = NewBuffer(node.type, Buffer::Kind::kWeight, plan_.weights.size());
      plan_.weights.push_back(MakeWeight(value));
    }
    if (!buffers_[value]) return {};
    return View{*buffers_[value], node.type.dtype, 0, node.type.shape, StoredStrides(node)};
  }

  Weight MakeWeight(Value value) const {
    const Node& node = graph_[value];
    if (node.op == Op::kConstant) return {.key = node.hash, .tensor = node.tensor};
    if (node.op == Op::kShared) return {.key = node.hash, .shared_index = node.attributes.index};
    const Graph derivation = ExtractWeight(graph_, value);
    if (std::ranges::all_of(derivation.nodes, [](const Node& part) {
          return part.op != Op::kCompress && part.op != Op::kShared &&
                 Product(part.type.shape).constant() <= kLargestFoldedWeight;
        })) {
      return {.key = node.hash, .tensor = ValueOrThrow(EvaluateGraph(derivation, {}, {})).front()};
    }
    ShapeEnv no_symbols;
    return {.key = node.hash,
            .derivation = std::make_shared<Plan>(
                gauntlet::Lower(derivation, capabilities_, {.hoist_weights = false}, no_symbols))};
  }

  void Store(Value value) {
    const Node& node = graph_[value];
    if (const auto part = in_place_.find(value); part != in_place_.end())
      return StoreInPlace(value, part->second);
    const auto concat = partly_written_.find(value);
    const View result =
        WholeOf(concat == partly_written_.end() ? NewBuffer(node.type) : concat->second.buffer);
    if (node.op == Op::kScatter || node.op == Op::kUpdate) StartFromOperand(value, result);
    if (node.op == Op::kUpdate) {
      ready_after_[value] = Update(value, result);
    } else if (IsOwnStep(node.op)) {
      Step step = OwnStep(value, result);
      step.origin = node.origin;
      plan_.steps.push_back(std::move(step));
      ready_after_[value] = LastStep();
    } else if (const auto unrolled = placement_.unrolled_axes.find(value);
               unrolled != placement_.unrolled_axes.end()) {
      ComputeUnrolled(value, unrolled->second, result);
      ready_after_[value] = LastStep();
    } else if (IsWideConcat(node) || HasPartsForEpilogues(node) ||
               concat != partly_written_.end()) {
      View part = result;
      for (int number = 0; Value operand : node.operands) {
        if (concat == partly_written_.end() || !concat->second.parts.contains(number))
          Compute(operand, part);
        ++number;
        part.offset = part.offset + graph_[operand].type.shape[node.attributes.axis] *
                                        part.strides[node.attributes.axis];
      }
      ready_after_[value] = LastStep();
    } else {
      ready_after_[value] = Compute(value, result);
    }
    buffers_[value] = result.buffer;
  }

  // Whether at least half of a concatenation's parts can be written by their products' epilogues.
  // It is then stored part by part.
  bool HasPartsForEpilogues(const Node& node) const {
    return node.op == Op::kConcat && node.attributes.axis == node.type.rank() - 1 &&
           2 * std::ranges::count_if(node.operands,
                                     std::bind_front(&Lowering::MayBeEpilogue, this)) >=
               std::ssize(node.operands);
  }

  bool MayBeEpilogue(Value value) const {
    return options_.fusion && capabilities_.takes_epilogue && graph_[value].op == Op::kMap &&
           FollowsProduct(graph_, placement_, value);
  }

  // A scatter or an update changes only some elements, so its result starts as a copy of its
  // operand.
  void StartFromOperand(Value value, const View& result) {
    if (const auto input = updated_inputs_.find(value); input != updated_inputs_.end()) {
      plan_.in_place.push_back({*buffers_[input->second], result.buffer});
    } else {
      ready_after_[value] =
          std::max(ready_after_[value], Compute(graph_[value].operands[0], result));
    }
  }

  // As Compute, for the elements that a kUpdate changes.
  int Update(Value value, const View& destination) {
    const Shape& shape = graph_[graph_[value].operands[1]].type.shape;
    for (int step : {ready_after_[value], LastStep()}) {
      const auto kernel = kernels_.find(step);
      if (options_.fusion && kernel != kernels_.end() && kernel->second.HasLoopsOf(shape) &&
          kernel->second.TryUpdate(value, destination))
        return step;
    }
    KernelBuilder kernel(graph_, env_, std::bind_front(&Lowering::Locate, this), value);
    if (!kernel.TryUpdate(value, destination))
      throw GraphError(EngineBug(graph_[value].origin, ": no kernel writes it"));
    return AddKernel(std::move(kernel));
  }

  void StoreInPlace(Value value, const PartInPlace& part) {
    const auto [concat, is_first] = partly_written_.try_emplace(part.concat);
    if (is_first) concat->second.buffer = NewBuffer(graph_[part.concat].type);
    concat->second.parts.insert(part.part);
    const View out{concat->second.buffer, graph_[value].type.dtype, part.view.offset,
                   part.view.shape, part.view.strides};
    Step step = OwnStep(value, out);
    auto* const gemm = std::get_if<GemmStep>(&step.work);
    (gemm != nullptr ? gemm->out : std::get<AttentionStep>(step.work).out) = out;
    step.origin = graph_[value].origin;
    plan_.steps.push_back(std::move(step));
    ready_after_[value] = LastStep();
  }

  int LastStep() const { return static_cast<int>(plan_.steps.size()) - 1; }

  // Has a kernel write `value`, and returns its step. It first tries the kernel that makes the
  // value's latest source, since joining that keeps the source in registers.
  int Compute(Value value, const View& destination) {
    if (options_.fusion) {
      if (const auto producer = kernels_.find(ready_after_[value]);
          producer != kernels_.end() && producer->second.TryStore(value, destination)) {
        return producer->first;
      }
      // An unrelated kernel with the same loops saves a launch.
      if (const auto last = kernels_.find(LastStep());
          last != kernels_.end() && last->first != ready_after_[value] &&
          !last->second.has_reduction() && graph_[value].op != Op::kReduce &&
          last->second.extents() == graph_[value].type.shape && options_.hoist_weights &&
          !MayBeEpilogue(value) && last->second.TryStore(value, destination)) {
        return last->first;
      }
      if (const auto last = kernels_.find(LastStep());
          last != kernels_.end() && last->second.has_update() &&
          last->second.TryStoreInPieces(value, destination)) {
        return last->first;
      }
    }
    KernelBuilder kernel(graph_, env_, std::bind_front(&Lowering::Locate, this), value);
    if (!kernel.TryStore(value, destination))
      throw GraphError(EngineBug(graph_[value].origin, ": no kernel computes it"));
    return AddKernel(std::move(kernel));
  }

  void ComputeUnrolled(Value value, int axis, const View& destination) {
    for (int64_t done = 0; done < destination.shape[axis].constant();) {
      KernelBuilder kernel(graph_, env_, std::bind_front(&Lowering::Locate, this), value, axis);
      done = kernel.StoreUnrolled(value, axis, done, destination);
      AddKernel(std::move(kernel));
    }
  }

  int AddKernel(KernelBuilder kernel) {
    plan_.steps.emplace_back();
    kernels_.emplace(LastStep(), std::move(kernel));
    return LastStep();
  }

  View Operand(Value value, int operand) {
    const Node& node = graph_[value];
    const Value source = placement_.sources.at({value, operand});
    const std::optional<View> memory = Locate(source);
    std::optional<Strided> view = StridedWithin(graph_, node.operands[operand], source);
    if (view) view = AsStepOperand(graph_, node, operand, *view, capabilities_, env_);
    if (memory && view)
      return {memory->buffer, memory->dtype, view->offset, view->shape, view->strides};
    // The operand is stored in a layout of its own, which this step cannot read.
    const View copy = WholeOf(NewBuffer(graph_[node.operands[operand]].type));
    Compute(node.operands[operand], copy);
    view = AsStepOperand(graph_, node, operand, {0, copy.shape, copy.strides}, capabilities_, env_);
    if (!view)
      throw GraphError(EngineBug(node.origin, ": operand ", operand, " has no readable layout"));
    return {copy.buffer, copy.dtype, 0, view->shape, view->strides};
  }

  Step OwnStep(Value value, const View& result) {
    const Node& node = graph_[value];
    std::vector<View> in(node.operands.size());
    for (size_t i = node.op == Op::kScatter ? 1 : 0; i < in.size(); ++i)
      in[i] = Operand(value, static_cast<int>(i));
    return StepOfNode(graph_, node, in, result, options_.allow_tf32, [&] {
      const Dim rows = capabilities_.decodes_weights_in_tiles ? 0 : result.shape.back();
      return WholeOf(NewBuffer({result.dtype, {rows, in[0].shape[1]}}));
    });
  }

  void AddOutput(Value output) {
    const Value source = BelowReshapes(graph_, output);
    std::optional<BufferId> id = buffers_[source];
    if (!id || plan_.buffers[*id].kind != Buffer::Kind::kTemporary ||
        graph_[source].op == Op::kAttention) {
      id = NewBuffer(graph_[source].type);
      Compute(source, WholeOf(*id));
    }
    const TensorType& type = graph_[output].type;
    plan_.buffers[*id] = {Buffer::Kind::kOutput, static_cast<int>(plan_.outputs.size()), type.dtype,
                          type.shape};
    plan_.outputs.push_back(*id);
  }

  // Finishes the kernels, and drops the stores that no step reads. It goes from the last step to
  // the first, because dropping a store drops its loads, which can leave an earlier store unread
  // too.
  void FinishSteps() {
    std::vector<bool> is_needed(plan_.buffers.size());
    for (BufferId output : plan_.outputs) is_needed[output] = true;
    for (int index = LastStep(); index >= 0; --index) {
      Step& step = plan_.steps[index];
      if (const auto builder = kernels_.find(index); builder != kernels_.end()) {
        step.origin = builder->second.origin();
        Kernel& kernel = step.work.emplace<Kernel>(std::move(builder->second).Finish());
        RemoveDeadInstructions(kernel, is_needed);
        MergeLoops(kernel);
        kernel.wide_indices = NeedsWideIndices(step);
      }
      for (BufferId buffer : BuffersOf(step)) is_needed[buffer] = true;
    }
    std::erase_if(plan_.steps, [](const Step& step) {
      const auto* kernel = std::get_if<Kernel>(&step.work);
      return kernel != nullptr &&
             (kernel->instructions.empty() ||
              Product(std::span(kernel->extents).first(kernel->row_axes())) == 0);
    });
  }

  bool NeedsWideIndices(const Step& step) {
    const Kernel& kernel = std::get<Kernel>(step.work);
    Shape counts = {Product(kernel.extents),
                    Product(std::span(kernel.extents).first(kernel.row_axes()))};
    for (BufferId buffer : BuffersOf(step)) counts.push_back(Product(plan_.buffers[buffer].shape));
    for (const Instruction& instruction : kernel.instructions) counts.push_back(instruction.extent);
    if (std::ranges::any_of(
            counts, [&](const Dim& count) { return env_.Hint(count) > kLargestNarrowIndex; }))
      return true;
    for (const Dim& count : counts)
      env_.Decide(LessEqual(count, kLargestNarrowIndex), "32-bit indices");
    return false;
  }

  const Graph& graph_;
  const Capabilities& capabilities_;
  const LoweringOptions& options_;
  ShapeEnv& env_;
  const Placement placement_;
  std::map<Value, PartInPlace> in_place_;
  std::map<Value, Value> updated_inputs_;
  std::map<Value, PartlyWritten> partly_written_;
  Plan plan_;
  std::map<int, KernelBuilder> kernels_;  // by step
  std::vector<std::optional<BufferId>> buffers_;
  std::vector<int> ready_after_;  // the last step that a value depends on
};

}  // namespace

Plan Lower(const Graph& graph, const Capabilities& capabilities, const LoweringOptions& options,
           ShapeEnv& env) {
  return Lowering(graph, capabilities, options, env).Lower();
}

}  // namespace gauntlet
