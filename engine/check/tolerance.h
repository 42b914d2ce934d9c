// How far results may be from the expected ones. docs/verdicts.md states the numbers.

#ifndef ENGINE_CHECK_TOLERANCE_H_
#define ENGINE_CHECK_TOLERANCE_H_

#include "engine/ir/graph.h"
#include "engine/types/options.h"
#include "engine/types/tensor.h"

namespace gauntlet {

// What a model may lose by its own number formats, as `graph` has them.
double ToleranceOfFormats(const Graph& graph);

// What it may lose if values are rounded to this type.
double ToleranceOfRounding(DType dtype);

// Whether the options lose accuracy by design: by a narrower type, a scheme or pruning.
bool IsLossy(const Options& options);

// The error that only a ruined output exceeds, under options that are lossy.
double DefaultLossLimit(const Options& options);

// A few roundings in the narrowest type that the options add products in.
double RoundingNoiseOf(const Options& options);

// For the suites: the largest of what the model's formats and the `dtype` and `quant` options may
// lose.
double ToleranceOf(const Options& options, double of_formats = 0);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_TOLERANCE_H_
