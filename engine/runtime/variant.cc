#include "engine/runtime/variant.h"

#include <cstring>

#include "engine/base/elements.h"
#include "engine/types/dtype.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

// The first position at which `values` does not fit the pattern, binding symbols on the way.
std::optional<size_t> FirstMisfit(std::span<const Dim> pattern, std::span<const int64_t> values,
                                  Bindings& bindings) {
  for (size_t i = 0; i < pattern.size(); ++i) {
    const std::string* symbol = pattern[i].symbol();
    const int64_t expected = symbol == nullptr ? pattern[i].constant()
                                               : bindings.emplace(*symbol, values[i]).first->second;
    if (values[i] != expected || (symbol != nullptr && expected < 0)) return i;
  }
  return {};
}

}  // namespace

absl::StatusOr<Tensor> CallInputs::ValueOf(int input) {
  if (!fetched_.contains(input)) {
    ABSL_ASSIGN_OR_RETURN(Tensor value, fetch_(refs_[input]));
    fetched_[input] = std::move(value);
  }
  return fetched_[input];
}

absl::StatusOr<std::vector<Tensor>> CallInputs::AllValues() {
  std::vector<Tensor> values;
  for (int input = 0; input < std::ssize(refs_); ++input) {
    ABSL_ASSIGN_OR_RETURN(values.emplace_back(), ValueOf(input));
  }
  return values;
}

absl::StatusOr<Tensor> CallInputs::ValueOfWeight(int index) const {
  const TensorRef& ref = (*weights_)[index].ref;
  if (ref.on_device) return fetch_(ref);
  return Tensor::Wrap(ref.dtype, ref.shape, {std::shared_ptr<void>(), ref.data});
}

absl::StatusOr<std::optional<Bindings>> Variant::Match(CallInputs& call, const Piece& piece,
                                                       std::string* why_not) const {
  const auto misfit = [&](const auto&... reason) {
    if (why_not != nullptr) *why_not = absl::StrCat(reason...);
    return std::optional<Bindings>();
  };
  const auto name_of = [&](size_t input) -> const std::string& {
    return piece.inputs()[input].name;
  };
  Bindings bindings;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorRef& ref = call.refs()[i];
    if (ref.dtype != inputs[i].dtype || ref.shape.size() != inputs[i].shape.size()) {
      return misfit(name_of(i), ": ", inputs[i].ToString(), " then ",
                    TypeText(ref.dtype, ref.shape));
    }
    if (const auto axis = FirstMisfit(inputs[i].shape, ref.shape, bindings)) {
      return misfit(name_of(i), " axis ", *axis, ": ", inputs[i].shape[*axis], " then ",
                    ref.shape[*axis]);
    }
  }
  for (const auto& [input, pattern] : size_inputs) {
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor, call.ValueOf(input));
    const std::vector<int64_t> values = ToVector<int64_t>(tensor);
    if (values.size() != pattern.size())
      return misfit(name_of(input), ": ", pattern.size(), " sizes then ", values.size());
    if (const auto i = FirstMisfit(pattern, values, bindings))
      return misfit(name_of(input), " element ", *i, ": ", pattern[*i], " then ", values[*i]);
  }
  for (const auto& [input, expected] : constant_inputs) {
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor, call.ValueOf(input));
    if (tensor.shape() != expected.shape() ||
        std::memcmp(tensor.data(), expected.data(), tensor.bytes()) != 0) {
      return misfit(name_of(input), ": its values, which shape the graph, changed");
    }
  }
  for (const auto& [index, key] : read_weights) {
    if (call.weights()->KeyOf(index) != key)
      return misfit("a shared weight whose values are part of the plan changed");
  }
  for (const Guard& guard : guards) {
    const Condition& condition = guard.condition;
    if (condition.Holds(bindings)) continue;
    return misfit(guard.origin, " assumed ", condition.ToString(), ", and these are now ",
                  Evaluate(condition.left, bindings), " and ", Evaluate(condition.right, bindings));
  }
  return bindings;
}

}  // namespace gauntlet
