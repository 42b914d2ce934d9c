// A quantization scheme as a plain value, which owns no memory. The header below declares it.

#ifndef ENGINE_API_QUANTIZER_H_
#define ENGINE_API_QUANTIZER_H_

#include "engine/types/quantizer.h"  // IWYU pragma: export

#endif  // ENGINE_API_QUANTIZER_H_
