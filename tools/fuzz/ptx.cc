// A kernel's body, and before a line "//body" what else its module has. It is decoded and run.

#include <utility>

#include "absl/strings/str_split.h"
#include "engine/ptx/tests/small_kernel.h"
#include "engine/types/status.h"
#include "tools/fuzz/fuzz.h"

namespace gauntlet::fuzz {

absl::Status Try(const std::string& input) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(input, absl::MaxSplits("//body\n", 1));
  const absl::Status ran = ptx::ResultsOf({.body = parts.second,
                                           .functions = parts.first,
                                           .threads = 128,
                                           .options = {.budget = 20'000}})
                               .status();
  // The interpreter blames the engine for a bad kernel, since only the engine writes them.
  return absl::IsInternal(ran) ? BadInput(ran.message()) : ran;
}

}  // namespace gauntlet::fuzz
