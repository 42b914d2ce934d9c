// A first matrix file for a project.

#ifndef MATRIX_STARTER_STARTER_FILE_H_
#define MATRIX_STARTER_STARTER_FILE_H_

#include <span>
#include <string>

#include "matrix/starter/find_tests.h"

namespace gauntlet::matrix {

// Its cells are the CPU and `gpus`, and its comments show how to add more. Suites that repeat are
// written once, and different ones with one name get a number.
std::string StarterFile(const FoundTests& tests, std::span<const std::string> gpus);

}  // namespace gauntlet::matrix

#endif  // MATRIX_STARTER_STARTER_FILE_H_
