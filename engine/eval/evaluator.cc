#include "engine/eval/evaluator.h"

#include <cstring>

#include "engine/base/interrupt.h"
#include "engine/eval/kernels.h"
#include "engine/ir/graph_error.h"

namespace gauntlet {
namespace {

void Bitcast(const eval::Call& call) {
  // A signed integer narrower than a byte is stored with its sign extended.
  const int bits = ElementBits(call.out.dtype());
  if (bits >= 8) {
    std::memcpy(call.out.mutable_data(), call.in[0].data(), call.out.bytes());
    return;
  }
  const int spare = 8 - bits;
  const bool is_signed = IsSignedInteger(call.out.dtype());
  auto* out = static_cast<uint8_t*>(call.out.mutable_data());
  for (uint8_t code : call.in[0].values<uint8_t>()) {
    const auto top = static_cast<uint8_t>(code << spare);
    *out++ = is_signed ? static_cast<int8_t>(top) >> spare : top >> spare;
  }
}

void Dispatch(Op op, const eval::Call& call) {
  // clang-format off
  switch (op) {
    case Op::kSizes: return eval::Write(call.out, 0, call.dims);
    case Op::kIota: return eval::Iota(call);
    case Op::kMap: return eval::Map(call);
    case Op::kCast:
      return CastElements(call.in[0].dtype(), call.in[0].data(), call.out.size(), call.out.dtype(),
                          call.out.mutable_data(), call.attributes.saturate);
    case Op::kBitcast: return Bitcast(call);
    case Op::kBroadcast: return eval::Broadcast(call);
    case Op::kTranspose: return eval::Transpose(call);
    case Op::kSlice: return eval::Slice(call);
    case Op::kConcat: return eval::Concat(call);
    case Op::kPad: return eval::Pad(call);
    case Op::kWindows: return eval::Windows(call);
    case Op::kGather: return eval::Gather(call);
    case Op::kScatter: return eval::Scatter(call);
    case Op::kUpdate: return eval::Update(call);
    case Op::kReduce: return eval::Reduce(call);
    case Op::kScan: return eval::Scan(call);
    case Op::kArgSort: return eval::ArgSort(call);
    case Op::kMatMul: return eval::MatMul(call);
    case Op::kLinear: return eval::Linear(call);
    case Op::kPackedLinear: return eval::PackedLinear(call);
    case Op::kUnrolledLinear:
    case Op::kSparseLinear: return eval::SparseLinear(call);
    case Op::kConv: return eval::Conv(call);
    case Op::kSoftmax: return eval::Softmax(call);
    case Op::kNorm: return eval::Norm(call);
    case Op::kAttention: return eval::Attention(call);
    default: throw GraphError(EngineBug("the evaluator cannot evaluate ", OpName(op)));
  }
  // clang-format on
}

absl::Status CheckInputs(const Graph& graph, std::span<const Tensor> inputs,
                         const Bindings& bindings) {
  if (inputs.size() != graph.inputs.size()) {
    return BadInput("the graph takes ", graph.inputs.size(), " inputs, not ", inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorType& type = graph[graph.inputs[i]].type;
    const std::vector<int64_t> shape = Evaluate(type.shape, bindings);
    if (inputs[i].dtype() != type.dtype || inputs[i].shape() != shape) {
      return BadInput("input ", i, " is ", TypeText(inputs[i].dtype(), inputs[i].shape()),
                      ", and the graph takes ", TypeText(type.dtype, shape));
    }
  }
  return absl::OkStatus();
}

}  // namespace

Tensor EvaluateNode(const Node& node, std::span<const Tensor> operands, const Bindings& bindings) {
  if (node.op == Op::kConstant) return node.tensor;
  if (node.op == Op::kShared) {
    if (node.shared != nullptr) return ValueOrThrow(node.shared->Read(node.attributes.index));
    throw GraphError(Refusal("the shared weight '", node.origin, "' cannot be read on the host"));
  }
  std::vector<int64_t> shape = Evaluate(node.type.shape, bindings);
  if (node.op == Op::kReshape) {
    Require(ElementCount(shape) == operands[0].size(), "a reshape changes the number of elements");
    return operands[0].Reshaped(std::move(shape));
  }
  Tensor out = ValueOrThrow(Tensor::Zeros(node.type.dtype, std::move(shape)));
  if (out.size() > 0) {
    Dispatch(node.op, {node.attributes, Evaluate(node.attributes.dims, bindings), operands, out});
  }
  return out;
}

absl::StatusOr<std::vector<Tensor>> EvaluateGraph(const Graph& graph,
                                                  std::span<const Tensor> inputs,
                                                  const Bindings& bindings) {
  ABSL_RETURN_IF_ERROR(CheckInputs(graph, inputs, bindings));
  std::vector<Tensor> values(graph.size());
  std::vector<int> uses = UseCounts(graph);
  for (Value value = 0; value < graph.size(); ++value) {
    ABSL_RETURN_IF_ERROR(CheckInterrupt());
    const Node& node = graph[value];
    std::vector<Tensor> operands;
    for (Value operand : node.operands) {
      operands.push_back(--uses[operand] == 0 ? std::move(values[operand]) : values[operand]);
    }
    const absl::Status status = CatchGraphErrors([&] {
      values[value] = node.op == Op::kInput ? inputs[node.attributes.index]
                                            : EvaluateNode(node, operands, bindings);
      return absl::OkStatus();
    });
    if (!status.ok()) return At(node.origin.empty() ? OpName(node.op) : node.origin, status);
  }
  std::vector<Tensor> outputs;
  outputs.reserve(graph.outputs.size());
  for (Value output : graph.outputs) outputs.push_back(values[output]);
  return outputs;
}

}  // namespace gauntlet
