#ifndef MATRIX_HISTORY_CHANGE_POINTS_H_
#define MATRIX_HISTORY_CHANGE_POINTS_H_

#include <span>
#include <vector>

namespace gauntlet::matrix {

struct ChangePoint {
  int index = 0;      // of the first value at the new level
  double before = 0;  // the medians of the stretches on either side
  double after = 0;
};

// Finds where a series steps to a new level. The step must exceed `least_share`, and be far larger
// than the noise. A lone spike is not a step. The values must not be negative.
std::vector<ChangePoint> FindChangePoints(std::span<const double> values, double least_share);

}  // namespace gauntlet::matrix

#endif  // MATRIX_HISTORY_CHANGE_POINTS_H_
