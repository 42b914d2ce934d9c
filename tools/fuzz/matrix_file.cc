#include "matrix/spec/matrix_file.h"

#include "tools/fuzz/fuzz.h"
#include "tools/fuzz/plans.h"

namespace gauntlet::fuzz {

absl::Status Try(const std::string& input) {
  return TryPlans(matrix::ParseMatrix(input, "m.yaml"));
}

}  // namespace gauntlet::fuzz
