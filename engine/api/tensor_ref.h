// Memory that the caller owns. The header below declares it, and says how long it must live.

#ifndef ENGINE_API_TENSOR_REF_H_
#define ENGINE_API_TENSOR_REF_H_

#include "engine/types/tensor_ref.h"  // IWYU pragma: export

#endif  // ENGINE_API_TENSOR_REF_H_
