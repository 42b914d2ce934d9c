// Changes a model's fields rather than its bytes, so that most mutants reach the lowerings.

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "onnx/defs/schema.h"
#include "onnx/onnx_pb.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace gauntlet::fuzz {
namespace {

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  size_t Below(size_t bound) { return random_() % bound; }

  void Mutate(onnx::ModelProto& model) {
    if (Below(20) == 0 && model.opset_import_size() > 0) {
      Any(*model.mutable_opset_import()).set_version(static_cast<int64_t>(Below(28)));
    } else {
      Mutate(*model.mutable_graph());
    }
  }

 private:
  template <typename List>
  auto Any(List& list) -> decltype(list[0]) {
    return list[static_cast<int>(Below(list.size()))];
  }

  int64_t Integer() {
    constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
    static constexpr std::array<int64_t, 8> kEdges = {64,
                                                      1 << 16,
                                                      (int64_t{1} << 31) - 1,
                                                      int64_t{1} << 32,
                                                      int64_t{1} << 40,
                                                      kMost / 2 + 1,
                                                      kMost - 1,
                                                      kMost};
    if (Below(3) != 0) return static_cast<int64_t>(Below(10)) - 3;
    return Below(3) != 0 ? Any(kEdges) : ~Any(kEdges);
  }

  float Real() {
    static constexpr std::array kEdges = {0.0F,  0.5F,  1.0F,     2.5F, 1e-30F,
                                          1e10F, 1e30F, INFINITY, NAN};
    return Below(4) != 0 ? Any(kEdges) : -Any(kEdges);
  }

  // Drops, adds or changes an element.
  template <typename List, typename Change>
  void MutateList(List& list, Change change) {
    const size_t choice = Below(6);
    if (choice == 0 && !list.empty()) return list.RemoveLast();
    if (choice == 1 || list.empty()) return change(*list.Add());
    change(Any(list));
  }

  void Mutate(onnx::GraphProto& graph) {
    const size_t choice = Below(10);
    if (choice < 3 && graph.input_size() > 0)
      return Mutate(*Any(*graph.mutable_input()).mutable_type()->mutable_tensor_type());
    if (choice < 6 && graph.initializer_size() > 0)
      return Mutate(Any(*graph.mutable_initializer()));
    if (graph.node_size() > 0) Mutate(Any(*graph.mutable_node()), graph);
  }

  void Mutate(onnx::TypeProto::Tensor& type) {
    if (Below(4) == 0) return type.set_elem_type(static_cast<int>(Below(27)));
    MutateList(*type.mutable_shape()->mutable_dim(), [&](auto& dim) {
      Below(4) == 0 ? dim.set_dim_param(Below(2) == 0 ? "n" : "m")
                    : dim.set_dim_value(static_cast<int64_t>(Below(7)));
    });
  }

  void Mutate(onnx::TensorProto& tensor) {
    int64_t count = 1;
    for (int64_t size : tensor.dims()) count = size < 0 || size > 999 ? 0 : count * size % 9999;
    std::string& bytes = *tensor.mutable_raw_data();
    const size_t width = std::max<size_t>(count == 0 ? 8 : bytes.size() / count, 1);
    if (Below(3) == 0 || bytes.size() < width) {
      MutateList(*tensor.mutable_dims(),
                 [&](int64_t& size) { size = static_cast<int64_t>(Below(5)); });
      count = 1;
      for (int64_t size : tensor.dims()) count = size < 0 || size > 999 ? 0 : count * size % 9999;
      return bytes.resize(count * std::min<size_t>(width, 8));
    }
    char* element = &bytes[Below(bytes.size() / width) * width];
    const float real = Real();
    const int64_t integer = Integer();
    if (tensor.data_type() == onnx::TensorProto::FLOAT) {
      std::memcpy(element, &real, std::min(width, sizeof real));
    } else {
      std::memcpy(element, &integer, std::min(width, sizeof integer));
    }
  }

  void Mutate(onnx::AttributeProto& attribute) {
    switch (attribute.type()) {
      case onnx::AttributeProto::INT:
        return attribute.set_i(Integer());
      case onnx::AttributeProto::FLOAT:
        return attribute.set_f(Real());
      case onnx::AttributeProto::INTS:
        return MutateList(*attribute.mutable_ints(), [&](int64_t& x) { x = Integer(); });
      case onnx::AttributeProto::FLOATS:
        return MutateList(*attribute.mutable_floats(), [&](float& x) { x = Real(); });
      case onnx::AttributeProto::TENSOR:
        return Mutate(*attribute.mutable_t());
      case onnx::AttributeProto::GRAPH:
        return Mutate(*attribute.mutable_g());
      default:
        return;
    }
  }

  std::string AnyName(onnx::GraphProto& graph) {
    const size_t choice = Below(4);
    if (choice == 0 && graph.input_size() > 0) return Any(*graph.mutable_input()).name();
    if (choice == 1 && graph.initializer_size() > 0)
      return Any(*graph.mutable_initializer()).name();
    const onnx::NodeProto& node = Any(*graph.mutable_node());
    return choice == 2 && node.output_size() > 0 ? node.output(0) : "";
  }

  void Mutate(onnx::NodeProto& node, onnx::GraphProto& graph) {
    static const std::vector<onnx::OpSchema> schemas = onnx::OpSchemaRegistry::get_all_schemas();
    const size_t choice = Below(10);
    if (choice < 5 && node.attribute_size() > 0) return Mutate(Any(*node.mutable_attribute()));
    if (choice == 9) return node.set_op_type(Any(schemas).Name());
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type());
    if (choice == 8 || schema == nullptr || schema->attributes().empty())
      return MutateList(*node.mutable_input(), [&](std::string& name) { name = AnyName(graph); });
    const auto& [name, declared] = *std::next(schema->attributes().begin(),
                                              static_cast<int>(Below(schema->attributes().size())));
    onnx::AttributeProto& added = *node.add_attribute();
    added.set_name(name);
    added.set_type(declared.type);
    for (size_t times = Below(4) + 1; times > 0; --times) Mutate(added);
  }

  std::mt19937 random_;
};

}  // namespace
}  // namespace gauntlet::fuzz

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  gauntlet::fuzz::Mutator mutator(seed);
  onnx::ModelProto model;
  if (mutator.Below(8) == 0 || !model.ParseFromArray(data, static_cast<int>(size)))
    return LLVMFuzzerMutate(data, size, max_size);
  for (size_t times = mutator.Below(2) + 1; times > 0; --times) mutator.Mutate(model);
  return model.SerializeToArray(data, static_cast<int>(max_size)) ? model.ByteSizeLong() : size;
}
