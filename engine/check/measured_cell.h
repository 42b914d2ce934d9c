// How far a compiled model is from the expected outputs, on each data set.

#ifndef ENGINE_CHECK_MEASURED_CELL_H_
#define ENGINE_CHECK_MEASURED_CELL_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "engine/check/oracle.h"

namespace gauntlet {

struct MeasuredOutput {
  Loss loss;     // of the worst call
  int call = 1;  // that one
  DType dtype = DType::kF32;
  int64_t size = 0;
};

struct MeasuredCell {
  // Over all data sets.
  Loss PooledLoss(size_t output) const;

  std::vector<std::vector<MeasuredOutput>> outputs;  // by data set, then by output
  // The first such output, by data set, unless the cell loses by design.
  std::map<size_t, std::string> lost_small_values;
  double warm_seconds = 0;  // of the last call
};

// Calls it three times on each: a CUDA graph is warm on the second call and replayed by the third.
absl::StatusOr<MeasuredCell> MeasureCell(const CompiledModel& model, Oracle& oracle,
                                         const Goal& goal, bool is_lossy, const ShowActivity& show);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_MEASURED_CELL_H_
