// Everything that changes how a model is compiled or run. These are plain values: the header below
// declares them, and says what they own.

#ifndef ENGINE_API_OPTIONS_H_
#define ENGINE_API_OPTIONS_H_

#include "engine/types/options.h"  // IWYU pragma: export

#endif  // ENGINE_API_OPTIONS_H_
