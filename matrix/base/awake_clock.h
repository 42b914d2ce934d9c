// A clock for time limits, which stands still while the process is suspended.

#ifndef MATRIX_BASE_AWAKE_CLOCK_H_
#define MATRIX_BASE_AWAKE_CLOCK_H_

namespace gauntlet::matrix {

// Whoever measures with the clock reads it at least this often.
inline constexpr double kAwakeTickSeconds = 0.2;

// Seconds from an arbitrary start. A process can only detect a suspension as a long gap between two
// readings, so such a gap counts as one tick. For one thread.
double AwakeSeconds();

}  // namespace gauntlet::matrix

#endif  // MATRIX_BASE_AWAKE_CLOCK_H_
