// The inputs and outputs of a model, as it declares them. These are plain values that may outlive
// the model. A `default_value` may share the model's memory, so do not write to it.

#ifndef ENGINE_TYPES_DECLARED_H_
#define ENGINE_TYPES_DECLARED_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/types/tensor.h"

namespace gauntlet {

// Both fields may be unset.
struct DeclaredAxis {
  std::optional<int64_t> size;
  std::string name;
};

struct DeclaredTensor {
  std::string name;
  std::optional<DType> dtype;                      // set for a model's own inputs
  std::optional<std::vector<DeclaredAxis>> shape;  // unset if even the rank is not declared
  // For an input among LoadOptions::overridden_inputs.
  std::optional<Tensor> default_value;
};

}  // namespace gauntlet

#endif  // ENGINE_TYPES_DECLARED_H_
