#include "engine/testing/model_writer.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/base/elements.h"

namespace gauntlet {

Tensor UniformTensor(std::mt19937_64& random, std::vector<int64_t> shape, double radius,
                     double center) {
  Tensor tensor = ZerosOrThrow(DType::kF32, std::move(shape));
  for (float& value : tensor.mutable_values<float>()) {
    value =
        static_cast<float>(center + radius * (static_cast<double>(random() >> 40) * 0x1p-23 - 1));
  }
  return tensor;
}

std::string ModelWriter::Node(const std::string& op, const std::vector<std::string>& inputs) {
  std::string name = absl::StrCat("v", count_++);
  absl::StrAppend(&body_, "  ", name, " = ", op, " (", absl::StrJoin(inputs, ", "), ")\n");
  return name;
}

std::string ModelWriter::Initializer(Tensor tensor) {
  std::string name = absl::StrCat("w", count_++);
  absl::StrAppend(&body_, "  # ", name, " has the shape [", absl::StrJoin(tensor.shape(), ","),
                  "]\n");
  options_.initializers[name] = std::move(tensor);
  return name;
}

std::string ModelWriter::Weight(std::vector<int64_t> shape, double radius, double center) {
  return Initializer(UniformTensor(random_, std::move(shape), radius, center));
}

std::string ModelWriter::Integers(const std::vector<int64_t>& values) {
  return Node(absl::StrCat("Constant <value_ints = [", absl::StrJoin(values, ", "), "]>"), {});
}

std::string ModelWriter::SizeOf(const Named& x, int axis) {
  return Node(absl::StrCat("Shape <start = ", axis, ", end = ", axis + 1, ">"), {x.name});
}

}  // namespace gauntlet
