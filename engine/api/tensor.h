// Element types and host tensors. The header below declares them, and says who owns their memory.

#ifndef ENGINE_API_TENSOR_H_
#define ENGINE_API_TENSOR_H_

#include "engine/types/tensor.h"  // IWYU pragma: export

#endif  // ENGINE_API_TENSOR_H_
