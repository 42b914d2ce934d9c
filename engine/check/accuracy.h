// How far results may be from the expected ones. docs/checking-a-model.md states the numbers.

#ifndef ENGINE_CHECK_ACCURACY_H_
#define ENGINE_CHECK_ACCURACY_H_

#include <span>
#include <string>

#include "engine/api/options.h"
#include "engine/api/tensor.h"
#include "engine/ir/graph.h"

namespace gauntlet {

struct Deviation {
  double error = 0;  // infinite for another type or shape, or a NaN or infinity out of place
  int output = 0;
  std::string detail;  // the worst element, or what else is wrong
};

// Of the output that is furthest off. For floats, the error is the norm of the difference over the
// norm of what is expected, or a quarter of the largest difference over the largest expected
// magnitude if that is more. For integers it is the share that differ, and at least 0.001 if any
// do.
Deviation DeviationOf(std::span<const Tensor> actual, std::span<const Tensor> expected);

// What a model may lose by its own number formats, as `graph` has them.
double ToleranceOfFormats(const Graph& graph);

// The largest of that and of what the `dtype` and `quant` options may lose.
double ToleranceOf(const Options& options, double of_formats = 0);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_ACCURACY_H_
