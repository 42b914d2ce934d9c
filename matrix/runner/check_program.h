// Finds the program that checks the models of a suite with `models`.

#ifndef MATRIX_RUNNER_CHECK_PROGRAM_H_
#define MATRIX_RUNNER_CHECK_PROGRAM_H_

#include "absl/status/status.h"
#include "matrix/base/files.h"

namespace gauntlet::matrix {

// Usually this program. A checkout also has a smaller program without the engine; that one returns
// the full program beside it.
Path CheckProgram();

// In a checkout, has the launcher build the full program if it is needed.
absl::Status PrepareCheckProgram();

}  // namespace gauntlet::matrix

#endif  // MATRIX_RUNNER_CHECK_PROGRAM_H_
