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

// Where a series of values that are not negative steps to a level that differs by more than
// `least_share`, and by far more than its noise. A lone spike is no step.
std::vector<ChangePoint> FindChangePoints(std::span<const double> values, double least_share);

}  // namespace gauntlet::matrix

#endif  // MATRIX_HISTORY_CHANGE_POINTS_H_
