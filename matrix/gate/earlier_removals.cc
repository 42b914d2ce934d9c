#include "matrix/gate/earlier_removals.h"

#include <algorithm>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"

namespace gauntlet::matrix {
namespace {

// The first of these commits to have a run of that tier, on the main line and of a clean tree.
std::optional<RunInfo> FirstMainLineRun(Database& store, std::span<const std::string> commits,
                                        const std::string& tier) {
  const Line main = LineOf(store);
  for (const std::string& commit : commits) {
    for (const RunInfo& run : RunsOfCommit(store, commit)) {
      if (run.SpeaksForCommit() && absl::EqualsIgnoreCase(run.tier, tier) && main.Has(run) &&
          run.revision.changes.empty())
        return run;
    }
  }
  return std::nullopt;
}

}  // namespace

absl::Status AllowEarlierRemovals(Database& store, const GateQuery& query, const Head& head,
                                  GateInput& input) {
  const std::string& tier = query.allow_removed_in;
  if (tier.empty() || !head.run) return absl::OkStatus();
  if (absl::EqualsIgnoreCase(tier, head.run->tier))
    return Invalid("--allow-removed-in ", tier, ": that is the tier that is judged; name another");
  const std::optional<RunInfo> base =
      FindBaseRun(store, query.base, head.run->tier, head.change, head.run->row);
  if (!base) return absl::OkStatus();

  std::vector<std::string> commits = {head.commit, ResolveCommit(store, query.base.commit)};
  commits.insert(commits.end(), query.base.ancestors.begin(), query.base.ancestors.end());
  const auto since = std::ranges::find(commits, base->revision.commit);
  const std::optional<RunInfo> before = FirstMainLineRun(store, {since, commits.end()}, tier);
  if (!before) {
    input.notes.push_back(absl::StrCat("The main line has no run of the tier ", FirstLine(tier, 80),
                                       " up to ", input.base_name, ", so it allows no removal."));
    return absl::OkStatus();
  }
  const std::optional<RunInfo> after = FirstMainLineRun(store, {commits.begin(), since}, tier);
  if (!after) return absl::OkStatus();

  const GateQuery between{.base = {.commit = {.name = before->revision.commit}}};
  ABSL_ASSIGN_OR_RETURN(
      const GateInput other,
      LoadGateInput(store, between, {.commit = after->revision.commit, .run = after}));
  for (const Cause& cause : Judge(other).causes) {
    if (cause.reason != Reason::kVanished && cause.reason != Reason::kNewlySkipped) continue;
    for (const Finding& finding : cause.findings)
      input.removed_earlier.emplace(finding.suite, finding.test);
  }
  return absl::OkStatus();
}

}  // namespace gauntlet::matrix
