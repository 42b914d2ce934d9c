// What a compiled model has done, as snapshots that the caller owns. The header below declares
// them.

#ifndef ENGINE_API_REPORT_H_
#define ENGINE_API_REPORT_H_

#include "engine/types/report.h"  // IWYU pragma: export

#endif  // ENGINE_API_REPORT_H_
