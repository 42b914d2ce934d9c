#include "engine/onnx/read/packed_tables.h"

#include <map>
#include <string>
#include <vector>

#include "engine/onnx/read/node_order.h"
#include "onnx/onnx_pb.h"

namespace gauntlet {
namespace {

void CountUses(const onnx::GraphProto& graph, std::map<std::string, size_t>& uses) {
  for (const auto& value : graph.input()) ++uses[value.name()];
  for (const auto& value : graph.output()) ++uses[value.name()];
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& input : node.input()) ++uses[input];
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) CountUses(attribute.g(), uses);
    }
  }
}

// Of a matrix, with blocks along each.
bool GathersRows(const onnx::NodeProto& node) {
  if (OperatorOf(node) != "com.microsoft.GatherBlockQuantized" || node.input_size() == 0)
    return false;
  return std::ranges::all_of(node.attribute(), [](const onnx::AttributeProto& attribute) {
    if (attribute.name() == "gather_axis") return attribute.i() == 0;
    if (attribute.name() == "quantize_axis") return attribute.i() == 1 || attribute.i() == -1;
    return attribute.name() != "bits" || attribute.i() == 4;
  });
}

}  // namespace

void KeepTablesPacked(onnx::GraphProto& graph) {
  std::map<std::string, std::vector<onnx::NodeProto*>> readers;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    if (GathersRows(node)) readers[node.input(0)].push_back(&node);
  }
  if (readers.empty()) return;
  std::map<std::string, size_t> uses;
  CountUses(graph, uses);
  for (onnx::TensorProto& table : *graph.mutable_initializer()) {
    const int type = table.data_type();
    const auto found = readers.find(table.name());
    if ((type != onnx::TensorProto::INT4 && type != onnx::TensorProto::UINT4) ||
        found == readers.end() || found->second.size() != uses[table.name()] ||
        table.dims_size() != 2 || table.dims(1) % 2 != 0)
      continue;
    table.set_data_type(onnx::TensorProto::UINT8);
    table.set_dims(1, table.dims(1) / 2);
    for (onnx::NodeProto* node : found->second) {
      onnx::AttributeProto& attribute = *node->add_attribute();
      attribute.set_name(std::string(kPackedCodeType));
      attribute.set_type(onnx::AttributeProto::INT);
      attribute.set_i(type);
    }
  }
}

}  // namespace gauntlet
