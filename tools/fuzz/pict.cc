#include "matrix/spec/pict.h"

#include "tools/fuzz/fuzz.h"
#include "tools/fuzz/plans.h"

namespace gauntlet::fuzz {

absl::Status Try(const std::string& input) {
  return TryPlans(matrix::ParsePictModel(input, "m.pict"));
}

}  // namespace gauntlet::fuzz
