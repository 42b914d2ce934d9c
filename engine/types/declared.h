// The inputs and outputs of a model, as it declares them.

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
  std::optional<Tensor> default_value;             // of an input that overrides one
};

}  // namespace gauntlet

#endif  // ENGINE_TYPES_DECLARED_H_
