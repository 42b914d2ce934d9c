#include "engine/onnx/read/model_reader.h"

#include <algorithm>
#include <climits>
#include <set>

#include "absl/strings/str_join.h"
#include "engine/base/elements.h"
#include "engine/ir/graph_error.h"
#include "engine/onnx/read/local_functions.h"
#include "engine/onnx/read/node_order.h"
#include "engine/onnx/read/own_schemas.h"
#include "engine/onnx/read/packed_tables.h"
#include "engine/onnx/read/tensor_proto.h"
#include "engine/types/dtype.h"
#include "onnx/defs/schema.h"

namespace gauntlet {
namespace {

constexpr size_t kNodesListed = 8;  // per unsupported operator

using Opsets = std::map<std::string, int, std::less<>>;
using AttributeProtos = std::map<std::string, const onnx::AttributeProto*, std::less<>>;

// What the nodes of one graph, or of one call of a function, can refer to.
struct Scope {
  const Scope* outer = nullptr;
  const Opsets* opsets = nullptr;
  const AttributeProtos* arguments = nullptr;  // of the enclosing function
  std::string prefix;                          // of node names: the calls that led here
  int depth = 0;
  std::unordered_map<std::string, OnnxId> ids;
};

template <typename Imports>
Opsets OpsetsOf(const Imports& imports, Opsets opsets = {}) {
  for (const auto& entry : imports) {
    opsets[DomainOf(entry.domain())] = std::clamp<int64_t>(entry.version(), 0, INT_MAX);
  }
  return opsets;
}

OnnxConstant Dense(Tensor tensor) {
  return {.dtype = tensor.dtype(), .shape = tensor.shape(), .values = std::move(tensor)};
}

DeclaredTensor Declared(const onnx::ValueInfoProto& info) {
  DeclaredTensor declared{std::string(info.name())};
  const onnx::TypeProto::Tensor& type = info.type().tensor_type();
  declared.dtype = DTypeFromOnnx(type.elem_type());
  if (!type.has_shape()) return declared;
  declared.shape.emplace();
  for (const auto& dim : type.shape().dim()) {
    DeclaredAxis& axis = declared.shape->emplace_back();
    // Some exporters write -1 or "?" for a size that is unknown.
    if (dim.has_dim_value() && dim.dim_value() >= 0) axis.size = dim.dim_value();
    if (dim.dim_param() != "?") axis.name = dim.dim_param();
  }
  return declared;
}

void CheckIsTensor(const onnx::ValueInfoProto& info, bool is_input) {
  NamingErrors(absl::StrCat(is_input ? "input '" : "output '", info.name(), "'"), [&] {
    const onnx::TypeProto& type = info.type();
    if (!type.has_tensor_type() && type.value_case() != onnx::TypeProto::VALUE_NOT_SET) {
      throw GraphError(Refusal("only dense tensors can be inputs and outputs of a model, not ",
                               "sequences, optionals, maps or sparse tensors"));
    }
    const int element = type.tensor_type().elem_type();
    if (is_input || element != 0) ValueOrThrow(DTypeFromProto(element));
  });
}

class ModelReader {
 public:
  explicit ModelReader(const ReadOptions& options) : options_(options) {}

  OnnxModel ReadModel(onnx::ModelProto& proto) && {
    const Opsets opsets = OpsetsOf(proto.opset_import());
    Require(!opsets.empty(), "it imports no operator set; is the file cut off?");
    functions_ = LocalFunctions(proto);
    functions_.CheckGrowth(proto.graph().node());
    Scope scope{.opsets = &opsets};
    model_.graph = ReadGraph(*proto.mutable_graph(), scope);
    RefuseUnsupported();
    if (ReadFindings* findings = options_.findings) {
      findings->producer = absl::StrCat(proto.producer_name(), " ", proto.producer_version());
      findings->opsets = opsets;
    }
    for (const auto& input : proto.graph().input()) {
      if (const OnnxId id = scope.ids.at(input.name()); model_.constants.contains(id)) {
        model_.defaulted_inputs.push_back({id, Declared(input)});
      } else {
        DeferringRefusal([&] { CheckIsTensor(input, /*is_input=*/true); });
      }
    }
    for (const auto& output : proto.graph().output())
      DeferringRefusal([&] { CheckIsTensor(output, /*is_input=*/false); });
    Require(!model_.graph.outputs.empty(), "its graph has no outputs");
    if (!refusal_.ok()) throw GraphError(refusal_);
    return std::move(model_);
  }

  OnnxModel ReadBody(const onnx::FunctionProto& function, const onnx::NodeProto& call,
                     const Opsets& opsets) && {
    Scope scope{.opsets = &opsets};
    for (const std::string& input : call.input()) {
      model_.graph.inputs.push_back(input.empty() ? kAbsent : Define(input, scope));
    }
    Inline(function, call, "", scope, model_.graph.nodes);
    for (const std::string& output : call.output()) {
      model_.graph.outputs.push_back(Find(output, scope));
    }
    RefuseUnsupported();
    if (!refusal_.ok()) throw GraphError(refusal_);
    return std::move(model_);
  }

 private:
  OnnxId NewId(const std::string& name) {
    model_.names.push_back(name);
    return static_cast<OnnxId>(model_.names.size()) - 1;
  }

  static void Bind(const std::string& name, OnnxId id, Scope& scope) {
    Require(scope.ids.emplace(name, id).second, "'", name, "' is defined twice");
  }

  OnnxId Define(const std::string& name, Scope& scope) {
    const OnnxId id = NewId(name);
    Bind(name, id, scope);
    return id;
  }

  static OnnxId Find(const std::string& name, const Scope& scope) {
    if (name.empty()) return kAbsent;
    for (const Scope* in = &scope; in != nullptr; in = in->outer) {
      if (const auto found = in->ids.find(name); found != in->ids.end()) return found->second;
    }
    throw GraphError(BadInput("'", name, "' is not defined, or depends on itself"));
  }

  // Holds back other refusals, so that a list of unsupported operators is reported first.
  template <typename Read>
  void DeferringRefusal(Read read) {
    try {
      read();
    } catch (const GraphError& error) {
      if (!absl::IsUnimplemented(error.status())) throw;
      if (options_.findings == nullptr) return refusal_.Update(error.status());
      std::vector<std::string>& listed = options_.findings->unsupported;
      if (listed.empty() || listed.back() != error.what()) listed.emplace_back(error.what());
    }
  }

  template <typename Read>
  void DefineConstant(const std::string& name, Scope& scope, Read read) {
    const OnnxId id = Define(name, scope);
    model_.constants[id] = {};
    DeferringRefusal(
        [&] { model_.constants[id] = NamingErrors(absl::StrCat("tensor '", name, "'"), read); });
  }

  OnnxConstant ReadDense(onnx::TensorProto& proto) const {
    const std::vector<int64_t> shape(proto.dims().begin(), proto.dims().end());
    const DType dtype = ValueOrThrow(DTypeFromProto(proto.data_type()));
    absl::StatusOr<Tensor> tensor = TensorFromProto(std::move(proto), options_.external);
    if (!absl::IsNotFound(tensor.status())) return Dense(ValueOrThrow(std::move(tensor)));
    if (options_.random_weights) return {OnnxConstant::Kind::kRandom, dtype, shape};
    throw GraphError(
        absl::NotFoundError(absl::StrCat("its weights file is absent (", tensor.status().message(),
                                         "); --random-weights stands in for it")));
  }

  OnnxConstant ReadConstantNode(onnx::AttributeProto& value) const {
    if (value.has_t()) return ReadDense(*value.mutable_t());
    if (value.has_sparse_tensor()) {
      return ValueOrThrow(SparseFromProto(value.sparse_tensor(), options_.external));
    }
    if (value.name() == "value_int") return Dense(ScalarTensor<int64_t>(DType::kI64, value.i()));
    if (value.name() == "value_float") return Dense(ScalarTensor(DType::kF32, value.f()));
    if (value.name() == "value_ints") {
      return Dense(FromVector<int64_t>(DType::kI64, {value.ints_size()},
                                       {value.ints().begin(), value.ints().end()}));
    }
    if (value.name() == "value_floats") {
      return Dense(FromVector<float>(DType::kF32, {value.floats_size()},
                                     {value.floats().begin(), value.floats().end()}));
    }
    throw GraphError(Refusal("a constant's ", value.name(), " is not supported"));
  }

  OnnxGraph ReadGraph(onnx::GraphProto& proto, Scope& scope) {
    KeepTablesPacked(proto);
    for (onnx::TensorProto& tensor : *proto.mutable_initializer()) {
      DefineConstant(tensor.name(), scope, [&] { return ReadDense(tensor); });
    }
    for (const onnx::SparseTensorProto& sparse : proto.sparse_initializer()) {
      DefineConstant(sparse.values().name(), scope,
                     [&] { return ValueOrThrow(SparseFromProto(sparse, options_.external)); });
    }
    OnnxGraph graph;
    for (const onnx::ValueInfoProto& input : proto.input()) {
      const auto found = scope.ids.find(input.name());
      if (found != scope.ids.end() && model_.constants.contains(found->second)) continue;
      graph.inputs.push_back(Define(input.name(), scope));
      graph.declared_inputs.push_back(Declared(input));
    }
    ReadNodes(*proto.mutable_node(), scope, graph.nodes);
    for (const onnx::ValueInfoProto& output : proto.output()) {
      graph.outputs.push_back(NamingErrors("output", [&] { return Find(output.name(), scope); }));
      Require(graph.outputs.back() != kAbsent, "an output has no name");
      graph.declared_outputs.push_back(Declared(output));
    }
    return graph;
  }

  void ReadNodes(NodeProtos& protos, Scope& scope, std::vector<OnnxNode>& nodes) {
    if (scope.depth > kMaxNesting) {
      throw GraphError(Refusal("subgraphs and functions nest more than ", kMaxNesting,
                               " deep; does a function call itself?"));
    }
    for (int position : TopologicalOrder(protos)) {
      onnx::NodeProto& proto = protos[position];
      const std::string name = absl::StrCat(scope.prefix, NameOf(proto));
      if (scope.arguments != nullptr) BindAttributes(proto, *scope.arguments);
      // Names and attributes that calls pass down grow too.
      growth_.Add({.nodes = 1,
                   .bytes = scope.arguments == nullptr
                                ? 0.0
                                : static_cast<double>(name.size() + proto.ByteSizeLong())});
      if (const onnx::FunctionProto* function = functions_.CalledBy(proto)) {
        Inline(*function, proto, name + "/", scope, nodes);
        continue;
      }
      const std::string label = absl::StrCat("node '", name, "' (", proto.op_type(), ")");
      NamingErrors(label, [&] { ReadNode(proto, name, label, scope, nodes); });
    }
  }

  // Replaces references to the attributes of the enclosing function.
  static void BindAttributes(onnx::NodeProto& node, const AttributeProtos& arguments) {
    auto& attributes = *node.mutable_attribute();
    for (int i = attributes.size() - 1; i >= 0; --i) {
      onnx::AttributeProto& attribute = attributes[i];
      if (attribute.ref_attr_name().empty()) continue;
      const auto found = arguments.find(attribute.ref_attr_name());
      if (found == arguments.end()) {
        attributes.DeleteSubrange(i, 1);
        continue;
      }
      const std::string name(attribute.name());
      attribute = *found->second;
      attribute.set_name(name);
    }
  }

  void Inline(const onnx::FunctionProto& function, const onnx::NodeProto& call,
              const std::string& prefix, Scope& caller, std::vector<OnnxNode>& nodes) {
    Require(
        call.input_size() <= function.input_size() && call.output_size() <= function.output_size(),
        "a call of the function '", function.name(), "' has too many inputs or outputs");
    AttributeProtos arguments;
    for (const auto& attribute : function.attribute_proto())
      arguments[attribute.name()] = &attribute;
    for (const auto& attribute : call.attribute()) arguments[attribute.name()] = &attribute;
    const Opsets opsets = OpsetsOf(function.opset_import(), *caller.opsets);
    Scope scope{
        .opsets = &opsets, .arguments = &arguments, .prefix = prefix, .depth = caller.depth + 1};
    for (int i = 0; i < function.input_size(); ++i) {
      Bind(function.input(i), i < call.input_size() ? Find(call.input(i), caller) : kAbsent, scope);
    }
    NodeProtos body = function.node();
    ReadNodes(body, scope, nodes);
    for (int i = 0; i < call.output_size(); ++i) {
      if (!call.output(i).empty()) Bind(call.output(i), Find(function.output(i), scope), caller);
    }
  }

  void ReadNode(onnx::NodeProto& proto, const std::string& name, const std::string& label,
                Scope& scope, std::vector<OnnxNode>& nodes) {
    const std::string domain = DomainOf(proto.domain());
    const auto opset = scope.opsets->find(domain);
    OnnxNode node{.op = OperatorOf(proto),
                  .opset = opset == scope.opsets->end() ? 0 : opset->second,
                  .label = label};
    if (domain.empty() && node.opset > kNewestOpset) {
      const absl::Status too_new =
          Refusal("opset ", node.opset, " is not supported; the newest is ", kNewestOpset);
      if (options_.findings == nullptr) throw GraphError(too_new);
      if (std::ranges::count(options_.findings->unsupported, too_new.message()) == 0)
        options_.findings->unsupported.emplace_back(too_new.message());
    }
    Require(!domain.empty() || node.opset > 0, "the model does not import ONNX's operator set");
    if (node.op == "Constant") {
      Require(proto.output_size() == 1 && proto.attribute_size() == 1,
              "needs one value and one output");
      return DefineConstant(proto.output(0), scope,
                            [&] { return ReadConstantNode(*proto.mutable_attribute(0)); });
    }
    const OwnSchema* own_schema = FindOwnSchema(node.op, node.opset);
    const onnx::OpSchema* schema = domain.empty() && own_schema == nullptr
                                       ? onnx::OpSchemaRegistry::Schema(proto.op_type(), node.opset)
                                       : nullptr;
    if (schema != nullptr && !schema->Deprecated() && node.opset <= kNewestOpset)
      Verify(*schema, proto);
    if (own_schema != nullptr)
      DeferringRefusal(
          [&] { NamingErrors(label, [&] { RefuseUnknownAttributes(*own_schema, proto); }); });
    for (const std::string& input : proto.input()) node.inputs.push_back(Find(input, scope));
    if (options_.has_lowering(node.op)) {
      ReadAttributes(proto, scope, node);
    } else if (schema != nullptr && HasFunctionBody(node.op, node.opset)) {
      node.proto = SerializeCall(proto, node, *schema);
    } else {
      unsupported_[node.op].push_back(name);
    }
    for (const std::string& output : proto.output()) {
      node.outputs.push_back(output.empty() ? kAbsent : Define(output, scope));
    }
    nodes.push_back(std::move(node));
  }

  static void Verify(const onnx::OpSchema& schema, const onnx::NodeProto& proto) {
    try {
      schema.Verify(proto);
    } catch (const std::runtime_error& error) {
      throw GraphError(BadInput(error.what()));
    }
  }

  // Such an attribute may change what the inputs mean.
  static void RefuseUnknownAttributes(const OwnSchema& schema, const onnx::NodeProto& proto) {
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      // ONNX keeps these names for the notes of tools.
      if (attribute.name().starts_with("__")) continue;
      if (std::ranges::count(schema.attributes, attribute.name()) == 0)
        throw GraphError(Refusal("the attribute '", attribute.name(), "' is not supported"));
    }
  }

  // With the schema's defaults, and names that are distinct.
  static std::string SerializeCall(onnx::NodeProto call, const OnnxNode& node,
                                   const onnx::OpSchema& schema) {
    for (int i = 0; i < call.input_size(); ++i) {
      call.set_input(i, node.inputs[i] == kAbsent ? "" : absl::StrCat("input ", i));
    }
    for (int i = 0; i < call.output_size(); ++i) {
      if (!call.output(i).empty()) call.set_output(i, absl::StrCat("output ", i));
    }
    for (const auto& [name, declared] : schema.attributes()) {
      if (declared.default_value.has_type() &&
          std::ranges::none_of(call.attribute(),
                               [&](const auto& given) { return given.name() == name; })) {
        *call.add_attribute() = declared.default_value;
      }
    }
    return call.SerializeAsString();
  }

  void ReadAttributes(onnx::NodeProto& proto, const Scope& scope, OnnxNode& node) {
    const auto first_inner = static_cast<OnnxId>(model_.names.size());
    std::set<OnnxId> captures;
    const auto capture = [&](const std::vector<OnnxId>& ids) {
      for (OnnxId id : ids) {
        if (id != kAbsent && id < first_inner) captures.insert(id);
      }
    };
    for (onnx::AttributeProto& from : *proto.mutable_attribute()) {
      OnnxAttribute& to = node.attributes[std::string(from.name())];
      to.ints.assign(from.ints().begin(), from.ints().end());
      to.floats.assign(from.floats().begin(), from.floats().end());
      to.strings.assign(from.strings().begin(), from.strings().end());
      if (from.type() == onnx::AttributeProto::INT) to.ints = {from.i()};
      if (from.type() == onnx::AttributeProto::FLOAT) to.floats = {from.f()};
      if (from.type() == onnx::AttributeProto::STRING) to.strings = {std::string(from.s())};
      if (from.has_t()) {
        DeferringRefusal([&] {
          to.tensor = NamingErrors(node.label, [&] {
            return ValueOrThrow(TensorFromProto(from.t(), options_.external));
          });
        });
      }
      if (!from.has_g()) continue;
      Scope inner{&scope, scope.opsets, scope.arguments, scope.prefix, scope.depth + 1};
      to.graph = std::make_shared<OnnxGraph>(ReadGraph(*from.mutable_g(), inner));
      capture(to.graph->outputs);
      for (const OnnxNode& child : to.graph->nodes) {
        capture(child.inputs);
        capture(child.captures);
      }
    }
    node.captures.assign(captures.begin(), captures.end());
  }

  void RefuseUnsupported() const {
    if (unsupported_.empty()) return;
    std::vector<std::string> lines;
    for (const auto& [op, nodes] : unsupported_) {
      const size_t listed = std::min(nodes.size(), kNodesListed);
      std::string& line = lines.emplace_back(
          absl::StrCat(op, nodes.size() == 1 ? " in node '" : " in nodes '",
                       absl::StrJoin(std::span(nodes).first(listed), "', '"), "'"));
      if (listed < nodes.size()) absl::StrAppend(&line, " and ", nodes.size() - listed, " more");
      if (options_.findings != nullptr)
        options_.findings->unsupported.push_back("operator " + line);
    }
    if (options_.findings != nullptr) return;
    throw GraphError(Refusal(lines.size() == 1 ? "unsupported operator:" : "unsupported operators:",
                             "\n  ", absl::StrJoin(lines, "\n  ")));
  }

  const ReadOptions& options_;
  OnnxModel model_;
  LocalFunctions functions_;
  std::map<std::string, std::vector<std::string>> unsupported_;
  absl::Status refusal_;
  Growth growth_;
};

onnx::TypeProto TypeProtoOf(const std::optional<TensorType>& type) {
  onnx::TypeProto proto;
  if (!type) return proto;
  proto.mutable_tensor_type()->set_elem_type(static_cast<int>(type->dtype));
  onnx::TensorShapeProto& shape = *proto.mutable_tensor_type()->mutable_shape();
  for (const Dim& size : type->shape) {
    auto& dim = *shape.add_dim();
    if (size.is_constant()) dim.set_dim_value(size.constant());
  }
  return proto;
}

}  // namespace

bool HasFunctionBody(const std::string& op, int opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(op, opset);
  // Bernoulli's body draws random numbers.
  return schema != nullptr && (schema->HasFunction() || schema->HasContextDependentFunction()) &&
         op != "Bernoulli";
}

absl::StatusOr<OnnxModel> ReadModel(std::string_view bytes, const ReadOptions& options) {
  ABSL_RETURN_IF_ERROR(RejectLfsPointer(bytes));
  if (bytes.empty()) return BadInput("the file is empty");
  if (bytes.size() > INT_MAX) {
    return BadInput("an ONNX file holds less than 2 GiB; larger weights go in external data");
  }
  return CatchGraphErrors([&]() -> absl::StatusOr<OnnxModel> {
    onnx::ModelProto proto;
    if (!proto.ParseFromString(bytes) || !proto.has_graph()) {
      return BadInput("not an ONNX model, or cut off");
    }
    return ModelReader(options).ReadModel(proto);
  });
}

absl::StatusOr<OnnxModel> ReadFunctionBody(const OnnxNode& node,
                                           std::span<const std::optional<TensorType>> input_types,
                                           const ReadOptions& options) {
  onnx::NodeProto call;
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op, node.opset);
  if (schema == nullptr || !call.ParseFromString(node.proto)) {
    return EngineBug("there is no function body");
  }
  // A body may be written for a later opset than its operator first came in.
  const auto version_among = [&](const std::vector<int>& versions) {
    return std::max(node.opset, versions.front());
  };
  onnx::FunctionProto function;
  try {
    if (schema->HasContextDependentFunction()) {
      std::vector<onnx::TypeProto> types;
      for (const std::optional<TensorType>& type : input_types) types.push_back(TypeProtoOf(type));
      if (!schema->BuildContextDependentFunction(
              onnx::FunctionBodyBuildContextImpl(call, types), function,
              version_among(schema->context_dependent_function_opset_versions()))) {
        return BadInput("ONNX defines no meaning for these attributes and inputs");
      }
    } else {
      function = *schema->GetFunction(version_among(schema->function_opset_versions()));
    }
  } catch (const std::exception& error) {
    return BadInput(error.what());
  }
  return CatchGraphErrors([&]() -> absl::StatusOr<OnnxModel> {
    return ModelReader(options).ReadBody(function, call, {{"", node.opset}});
  });
}

}  // namespace gauntlet
