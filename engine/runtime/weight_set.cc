#include "engine/runtime/weight_set.h"

#include <algorithm>

#include "engine/base/interrupt.h"
#include "engine/types/dtype.h"
#include "engine/types/status.h"
#include "support/hash.h"

namespace gauntlet {
namespace {

absl::Status Check(const DeclaredTensor& declared, const TensorRef& given) {
  std::vector<int64_t> shape;
  for (const DeclaredAxis& axis : declared.shape.value()) shape.push_back(axis.size.value());
  if (given.dtype != declared.dtype || given.shape != shape) {
    return BadInput("it is ", TypeText(given.dtype, given.shape), ", and the model takes ",
                    TypeText(declared.dtype.value(), shape));
  }
  if (given.data == nullptr && ElementCount(shape) > 0) return BadInput("it has no data");
  if (reinterpret_cast<uintptr_t>(given.data) % ElementBytes(given.dtype) != 0)
    return BadInput("it is not aligned to its elements");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<WeightSet>> WeightSet::Create(const Program& program,
                                                             std::vector<SharedWeight> values) {
  const std::span<const DeclaredTensor> declared = program.shared_weights();
  if (values.size() != declared.size())
    return BadInput(program.name(), " takes ", declared.size(), " weights, not ", values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    ABSL_RETURN_IF_ERROR(At(absl::StrCat(program.name(), ": weight '", declared[i].name, "'"),
                            Check(declared[i], values[i].ref)));
  }
  return std::shared_ptr<WeightSet>(new WeightSet(std::move(values)));
}

uint64_t WeightSet::KeyOf(int index) const {
  const SharedWeight& value = values_[index];
  return CombineHashes(reinterpret_cast<uintptr_t>(value.ref.data), value.version);
}

Plan WeightSet::Bind(Plan plan) const {
  for (Weight& weight : plan.weights) {
    if (weight.shared_index >= 0) {
      const TensorRef& ref = values_[weight.shared_index].ref;
      weight.key = CombineHashes(weight.key, KeyOf(weight.shared_index));
      weight.tensor = Tensor::Wrap(ref.dtype, ref.shape, {std::shared_ptr<void>(), ref.data});
      weight.on_device = ref.on_device;
    } else if (weight.derivation != nullptr) {
      weight.derivation = std::make_shared<Plan>(Bind(*weight.derivation));
      for (const Weight& source : weight.derivation->weights)
        weight.key = CombineHashes(weight.key, source.key);
    }
  }
  return plan;
}

absl::StatusOr<std::shared_ptr<const Executable>> WeightSet::ExecutableOf(
    const std::shared_ptr<const Plan>& plan, Backend& backend) {
  {
    const absl::MutexLock lock(mutex_);
    if (const auto known = loaded_.find(plan); known != loaded_.end()) return known->second;
  }
  ABSL_RETURN_IF_ERROR(CheckInterrupt());
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Executable> executable,
                        backend.Compile(std::make_shared<const Plan>(Bind(*plan))));
  const absl::MutexLock lock(mutex_);
  std::erase_if(loaded_, [](const auto& entry) { return entry.first.expired(); });
  // Another thread may have been quicker.
  return loaded_.try_emplace(plan, std::move(executable)).first->second;
}

}  // namespace gauntlet
