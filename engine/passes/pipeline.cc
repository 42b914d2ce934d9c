#include "engine/passes/pipeline.h"

#include <algorithm>
#include <array>

#include "engine/ir/graph_error.h"
#include "engine/ir/verifier.h"
#include "engine/passes/passes.h"

namespace gauntlet {
namespace {

struct Stage {
  std::string_view name;
  Graph (*pass)(const Graph&, ShapeEnv&);
  bool PassOptions::* needs;  // null if it always runs
};

constexpr auto kStages = std::to_array<Stage>({
    {"simplify", Simplify, nullptr},
    {"fuse-norms", FuseNorms, &PassOptions::fusion},
    {"fuse-gelu", FuseGelu, &PassOptions::fusion},
    {"fuse-attention", FuseAttention, &PassOptions::fusion},
    {"recover-bands", RecoverBands, &PassOptions::fusion},
    {"fuse-epilogues", FuseEpilogues, &PassOptions::fusion},
    {"merge-linears", MergeLinears, &PassOptions::fusion},
    {"narrow-to-slices", NarrowToSlices, &PassOptions::fusion},
    {"fold-into-conv", FoldIntoConv, &PassOptions::fusion},
    {"channels-last", ChannelsLast, &PassOptions::channels_last},
    {"simplify", Simplify, nullptr},
});

std::vector<uint64_t> OutputHashes(const Graph& graph) {
  std::vector<uint64_t> hashes;
  hashes.reserve(graph.outputs.size());
  for (Value output : graph.outputs) hashes.push_back(graph[output].hash);
  return hashes;
}

absl::Status CheckSameInterface(const Graph& before, const Graph& after, const ShapeEnv& env) {
  const auto same = [&](Value old_value, Value new_value) {
    return IsSameType(before[old_value].type, after[new_value].type, env);
  };
  if (std::ranges::equal(before.inputs, after.inputs, same) &&
      std::ranges::equal(before.outputs, after.outputs, same)) {
    return absl::OkStatus();
  }
  return EngineBug("it changed the types of the graph's inputs or outputs");
}

}  // namespace

absl::Status PassRunner::Run(std::string_view name, const Pass& pass, Graph& graph) {
  if (std::ranges::count(options_.disabled, name) > 0) return absl::OkStatus();
  const std::string place = absl::StrCat("pass '", name, "'");
  absl::StatusOr<Graph> result =
      CatchGraphErrors([&]() -> absl::StatusOr<Graph> { return pass(graph, env_); });
  ABSL_RETURN_IF_ERROR(At(place, result.status()));
  if (options_.verify) {
    ABSL_RETURN_IF_ERROR(At(place, Verify(*result, env_)));
    ABSL_RETURN_IF_ERROR(At(place, CheckSameInterface(graph, *result, env_)));
  }
  const bool has_changed = OutputHashes(graph) != OutputHashes(*result);
  graph = *std::move(result);
  if (!has_changed) return absl::OkStatus();
  if (std::ranges::count(changed_, name) == 0) changed_.emplace_back(name);
  if (options_.dump) options_.dump(name, graph);
  return absl::OkStatus();
}

absl::Status PassRunner::Optimize(Graph& graph) {
  if (options_.verify) {
    ABSL_RETURN_IF_ERROR(At("before any pass", Verify(graph, env_)));
  }
  const Pass merge = [&](const Graph& in, ShapeEnv& env) {
    return MergeLinearsExcept(in, env, options_.stays_apart);
  };
  for (const Stage& stage : kStages) {
    if (stage.needs == nullptr || options_.*stage.needs) {
      ABSL_RETURN_IF_ERROR(Run(stage.name, stage.pass == MergeLinears ? merge : stage.pass, graph));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Graph> Optimize(Graph graph, ShapeEnv& env, const PassOptions& options) {
  ABSL_RETURN_IF_ERROR(PassRunner(env, options).Optimize(graph));
  return graph;
}

std::vector<std::string_view> PassNames() {
  std::vector<std::string_view> names;
  for (const Stage& stage : kStages) {
    if (std::ranges::count(names, stage.name) == 0) names.push_back(stage.name);
  }
  return names;
}

}  // namespace gauntlet
