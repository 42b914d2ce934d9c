// A graph that parses also verifies, and its text can be printed and parsed without a fault.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "engine/ir/text.h"
#include "engine/ir/verifier.h"
#include "tools/fuzz/fuzz.h"

namespace gauntlet::fuzz {

absl::Status Try(const std::string& input) {
  // A constant with an id reserves its whole size, untouched, which libFuzzer takes for a finding.
  for (const std::string_view line : absl::StrSplit(input, '\n')) {
    const size_t id = line.find("id=");
    if (id != line.npos && std::ranges::count_if(line.substr(0, id), absl::ascii_isdigit) > 8)
      return absl::InvalidArgumentError("a constant may be huge");
  }
  ShapeEnv env;
  const absl::StatusOr<Graph> graph = ParseGraph(input, env);
  if (!graph.ok()) return graph.status();
  const absl::Status verified = Verify(*graph, env);
  Demand(verified.ok(), verified.message());
  ShapeEnv other;
  DemandFairError(ParseGraph(GraphText(*graph, env), other).status());
  return absl::OkStatus();
}

}  // namespace gauntlet::fuzz
