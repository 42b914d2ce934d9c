// A graph that parses also verifies, and its text can be printed and parsed without a fault.

#include "engine/ir/text.h"
#include "engine/ir/verifier.h"
#include "tools/fuzz/fuzz.h"

namespace gauntlet::fuzz {

absl::Status Try(const std::string& input) {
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
