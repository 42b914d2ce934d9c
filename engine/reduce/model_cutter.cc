#include "engine/reduce/model_cutter.h"

#include <climits>
#include <unordered_set>

#include "engine/eval/evaluator.h"
#include "engine/onnx/import/constants.h"
#include "engine/onnx/read/node_order.h"
#include "engine/onnx/read/tensor_proto.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

absl::StatusOr<Tensor> RandomWeight(const onnx::TensorProto& proto) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, DTypeFromProto(proto.data_type()));
  const OnnxConstant absent = {
      OnnxConstant::Kind::kRandom, dtype, {proto.dims().begin(), proto.dims().end()}};
  return CatchGraphErrors([&]() -> absl::StatusOr<Tensor> {
    ShapeEnv env;
    Builder builder(env);
    const Value weight = Constants(builder, nullptr).Add(absent, proto.name(), {});
    ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> values,
                          EvaluateGraph(std::move(builder).Finish({weight})));
    return values[0];
  });
}

void FindExternal(onnx::GraphProto& graph, std::vector<onnx::TensorProto*>& found) {
  const auto note = [&](onnx::TensorProto* tensor) {
    if (tensor->data_location() == onnx::TensorProto::EXTERNAL) found.push_back(tensor);
  };
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) note(&tensor);
  for (onnx::SparseTensorProto& sparse : *graph.mutable_sparse_initializer()) {
    note(sparse.mutable_values());
    if (sparse.has_indices()) note(sparse.mutable_indices());
  }
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) note(attribute.mutable_t());
      if (attribute.has_g()) FindExternal(*attribute.mutable_g(), found);
    }
  }
}

absl::Status CopyWeightsIn(onnx::ModelProto& model, const std::string& path, bool random_weights) {
  std::vector<onnx::TensorProto*> tensors;
  FindExternal(*model.mutable_graph(), tensors);
  auto bytes = static_cast<double>(model.ByteSizeLong());
  for (const onnx::TensorProto* proto : tensors) {
    ABSL_ASSIGN_OR_RETURN(const DType dtype, DTypeFromProto(proto->data_type()));
    ABSL_ASSIGN_OR_RETURN(const int64_t own,
                          CheckedBytes(dtype, {proto->dims().begin(), proto->dims().end()}));
    bytes += static_cast<double>(own);
  }
  if (bytes > 0.95 * INT_MAX) return Refusal("only a model of less than 2 GiB can be cut up");
  ExternalData external(path);
  for (onnx::TensorProto* proto : tensors) {
    absl::StatusOr<Tensor> tensor = TensorFromProto(*proto, &external);
    if (random_weights && absl::IsNotFound(tensor.status())) tensor = RandomWeight(*proto);
    ABSL_RETURN_IF_ERROR(tensor.status());
    const std::string name = proto->name();
    proto->Clear();
    TensorToProto(*tensor, name, *proto);
  }
  return absl::OkStatus();
}

void Declare(const DeclaredTensor& declared, onnx::ValueInfoProto& info) {
  info.set_name(declared.name);
  if (!declared.dtype) return;
  onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(*declared.dtype));
  if (!declared.shape) return;
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const DeclaredAxis& axis : *declared.shape) {
    auto& dim = *shape.add_dim();
    if (axis.size) dim.set_dim_value(*axis.size);
    if (!axis.name.empty()) dim.set_dim_param(axis.name);
  }
}

}  // namespace

absl::StatusOr<ModelCutter> ModelCutter::Load(const std::string& path, const LoadOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, MapFile(path));
  auto model = std::make_shared<onnx::ModelProto>();
  if (!model->ParseFromString(file.bytes)) return BadInput(path, ": not an ONNX model, or cut off");
  ABSL_RETURN_IF_ERROR(At(path, CopyWeightsIn(*model, path, options.random_weights)));
  ModelCutter cutter;
  cutter.order_ = TopologicalOrder(model->graph().node());
  for (int position : cutter.order_) {
    const onnx::NodeProto& node = model->graph().node(position);
    const std::vector<std::string_view> reads = NamesReadBy(node);
    NodeFacts facts{absl::StrCat("node '", NameOf(node), "' (", node.op_type(), ")"),
                    {reads.begin(), reads.end()},
                    {node.output().begin(), node.output().end()}};
    std::erase(facts.writes, "");
    cutter.nodes_.push_back(std::move(facts));
  }
  cutter.model_ = std::move(model);
  return cutter;
}

std::string ModelCutter::Cut(std::span<const int> nodes, std::span<const DeclaredTensor> inputs,
                             std::span<const DeclaredTensor> outputs) const {
  const onnx::GraphProto& whole = model_->graph();
  onnx::ModelProto model;
  model.set_ir_version(std::max<int64_t>(model_->ir_version(), onnx::IR_VERSION_2019_1_22));
  *model.mutable_opset_import() = model_->opset_import();
  *model.mutable_functions() = model_->functions();
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name("reduced");
  std::unordered_set<std::string_view> read;
  for (int node : nodes) {
    *graph.add_node() = whole.node(order_[node]);
    read.insert(nodes_[node].reads.begin(), nodes_[node].reads.end());
  }

  for (const DeclaredTensor& output : outputs) {
    Declare(output, *graph.add_output());
    read.insert(output.name);
  }
  // An input that overrides a default leaves that behind.
  for (const DeclaredTensor& input : inputs) {
    Declare(input, *graph.add_input());
    read.erase(input.name);
  }
  for (const onnx::TensorProto& tensor : whole.initializer()) {
    if (read.contains(tensor.name())) *graph.add_initializer() = tensor;
  }
  for (const onnx::SparseTensorProto& sparse : whole.sparse_initializer()) {
    if (read.contains(sparse.values().name())) *graph.add_sparse_initializer() = sparse;
  }
  return model.SerializeAsString();
}

}  // namespace gauntlet
