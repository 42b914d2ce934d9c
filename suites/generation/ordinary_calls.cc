#include "suites/generation/ordinary_calls.h"

#include <algorithm>
#include <map>

#include "engine/base/elements.h"
#include "engine/ir/graph_error.h"
#include "engine/reference/run_reference.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

bool IsCache(const DeclaredTensor& input) {
  return IsFloat(*input.dtype) && input.name != "bias_mask";
}

// A model whose past is fixed takes its cache back without the oldest entry, which is padding.
Tensor WithoutOldest(const Tensor& present) {
  std::vector<int64_t> shape = present.shape();
  const std::vector<float> all = ToVector<float>(present);
  std::vector<float> kept;
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    if (i / shape[3] % shape[2] != 0) kept.push_back(all[i]);
  }
  --shape[2];
  return FromVector(present.dtype(), shape, kept);
}

}  // namespace

// Every row of a batch that the model fixes gets the same sequence.
Tensor OrdinaryCalls::InputFor(size_t index, int64_t token) const {
  const DeclaredTensor& input = program_.inputs()[index];
  const std::map<std::string, int64_t> open = {
      {"past", 0}, {"slots", kSlots}, {"size", 32}, {"total", length_ + 1}};
  std::vector<int64_t> shape;
  for (const DeclaredAxis& axis : *input.shape)
    shape.push_back(axis.size.value_or(open.contains(axis.name) ? open.at(axis.name) : 1));
  const std::string& name = input.name;
  // A cache that drops its oldest entries has a mask no longer than itself.
  if (name == "attention_mask" && !caches_.empty()) shape[1] = caches_[0].shape()[2] + 1;

  std::vector<int64_t> values(ElementCount(shape));
  for (int64_t i = 0; i < std::ssize(values) && !IsCache(input); ++i) {
    const int64_t column = shape.empty() ? 0 : i % shape.back();
    if (index == 0) values[i] = token;
    if (name == "attention_mask" || name == "x1") values[i] = column >= shape.back() - length_ - 1;
    if (name.find("position") != std::string::npos || name == "x2") values[i] = length_ + column;
    if (name == "write_indices" || name == "seqlens_k") values[i] = length_;
    if (name == "total_keys")
      values[i] = length_ + (*program_.inputs()[0].shape)[1].size.value_or(1);
    if (name == "use_cache_branch") values[i] = length_ > 0;
  }
  return FromVector(*input.dtype, shape, values);
}

const std::vector<float>& OrdinaryCalls::Append(const std::vector<int64_t>& tokens) {
  for (const int64_t token : tokens) {
    std::vector<Tensor> inputs;
    for (size_t cache = 0; const DeclaredTensor& input : program_.inputs()) {
      Tensor value = InputFor(inputs.size(), token);
      if (IsCache(input) && length_ > 0) {
        const Tensor& present = caches_[cache++];
        value = input.name.starts_with("x") ? WithoutOldest(present) : present;
      }
      inputs.push_back(value);
    }
    const std::vector<Tensor> outputs = ValueOrThrow(RunReference(program_, inputs));
    logits_ = ToVector<float>(outputs[0]);
    logits_.resize(outputs[0].shape().back());
    caches_.assign(outputs.begin() + 1, outputs.end());
    ++length_;
  }
  return logits_;
}

}  // namespace gauntlet
