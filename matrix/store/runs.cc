#include "matrix/store/runs.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "matrix/result/result_file.h"
#include "matrix/store/seals.h"

namespace gauntlet::matrix {
namespace {

template <typename... Values>
std::vector<RunInfo> RunsWhere(Database& store, std::string_view condition, int64_t limit,
                               const Values&... values) {
  std::vector<RunInfo> runs;
  for (Rows row = store.Query(
           absl::StrCat(
               "SELECT id, uid, kind, commit_id, changes, subject, committed, tier, default_tier, "
               "coalesce((SELECT joined.uid FROM run_aliases AS alias JOIN runs AS joined ON "
               "joined.id = alias.run JOIN origins AS its ON its.run = joined.id "
               "WHERE alias.uid = runs.parent AND its.change = origins.change), parent), "
               "created, updated, ref, pull_request, change, generation, position, ",
               Intact(store, kOrigins), " FROM runs LEFT JOIN origins ON run = id WHERE ",
               condition, " ORDER BY position DESC, created DESC, id DESC LIMIT ?"),
           values..., limit);
       row.Next();) {
    Columns column(row);
    runs.push_back({.row = column.Int(),
                    .id = column.Text(),
                    .kind = column.As<RunKind>(),
                    .revision = {.commit = column.Text(),
                                 .changes = column.Text(),
                                 .subject = column.Text(),
                                 .committed = column.Real()},
                    .tier = column.Text(),
                    .default_tier = column.Bool(),
                    .parent = column.Text(),
                    .created = column.Real(),
                    .updated = column.Real(),
                    .ref = column.Text(),
                    .pull_request = static_cast<int>(column.Int()),
                    .change = column.Text(),
                    .generation = static_cast<int>(column.Int()),
                    .position = column.Real()});
  }
  // Reorders the runs of one commit, tier and kind by generation. A later run then comes first,
  // whatever the writers' clocks said.
  std::map<std::tuple<std::string, std::string, RunKind>, std::vector<size_t>> places;
  for (size_t i = 0; i < runs.size(); ++i)
    places[{runs[i].revision.commit, runs[i].tier, runs[i].kind}].push_back(i);
  for (const auto& [key, indices] : places) {
    std::vector<RunInfo> group;
    for (const size_t index : indices) group.push_back(std::move(runs[index]));
    std::ranges::stable_sort(group, std::greater(), &RunInfo::generation);
    for (size_t i = 0; i < group.size(); ++i) runs[indices[i]] = std::move(group[i]);
  }
  return runs;
}

std::optional<RunInfo> Newest(std::vector<RunInfo> runs) {
  if (runs.empty()) return std::nullopt;
  return std::move(runs.front());
}

}  // namespace

Line LineOf(Database& store, const std::string& ref) {
  std::string main;
  for (Rows row =
           store.Query(absl::StrCat("SELECT name, value, ", Intact(store, kFacts), " FROM facts"));
       row.Next();) {
    if (row.Text(0) == "main_branch") main = row.Text(1);
  }
  if (ref.empty() || ref == main) return {.ref = main};
  return {
      .ref = ref,
      .is_main = false,
      .has_changes = !store.Number("SELECT 1 FROM origins WHERE ref = ? AND +change = ''", ref)};
}

std::vector<RunInfo> AllRuns(Database& store) { return RunsWhere(store, "true", -1); }

std::vector<RunInfo> RunsOfLine(Database& store, const Line& line, int64_t limit) {
  if (!line.is_main)
    return RunsWhere(store, "ref = ? AND (? OR +change = '')", limit, line.ref, line.has_changes);
  return RunsWhere(store, "change = '' AND (ref IN ('', ?) OR kind = ?)", limit, line.ref,
                   RunKind::kAdHoc);
}

std::vector<RunInfo> RunsOfCommit(Database& store, const std::string& commit) {
  return RunsWhere(store, "commit_id = ?", -1, commit);
}

std::vector<RunInfo> RunsOfChange(Database& store, const std::string& name, int64_t limit) {
  return RunsWhere(store, "(change = ? OR (ref = ? AND +change = '')) AND kind IN (?, ?)", limit,
                   name, name, RunKind::kTier, RunKind::kIngested);
}

std::vector<RunInfo> RunsOffTheMainLine(Database& store, int64_t limit) {
  return RunsWhere(store, "(change != '' OR ref NOT IN ('', ?)) AND kind IN (?, ?)", limit,
                   LineOf(store).ref, RunKind::kTier, RunKind::kIngested);
}

std::optional<RunInfo> RunAt(Database& store, int64_t run) {
  return Newest(RunsWhere(store, "id = ?", 1, run));
}

std::optional<RunInfo> FindRun(Database& store, const Run& run) {
  return Newest(RunsWhere(
      store,
      "id IN (SELECT id FROM runs WHERE uid = ? UNION SELECT run FROM run_aliases WHERE uid = ?) "
      "AND +commit_id = ? AND +change = ?",
      1, run.id, run.id, run.revision.commit, run.origin.Change()));
}

CommitName CommitName::Of(const Repository& repository, const std::string& name) {
  const std::string hash = repository.Resolve(name.empty() ? "HEAD" : name).value_or("");
  return {.name = !name.empty() ? name : hash.empty() ? kUnversioned : hash, .hash = hash};
}

std::string ResolveCommit(Database& store, const CommitName& commit) {
  const auto& [name, hash] = commit;
  if (!hash.empty() && !RunsOfCommit(store, hash).empty()) return hash;
  if (!RunsOfCommit(store, name).empty()) return name;
  if (!hash.empty()) return hash;
  if (name.size() < 7 || !std::ranges::all_of(name, absl::ascii_isxdigit)) return name;
  Rows match = store.Query(
      "SELECT min(commit_id), count(DISTINCT commit_id) FROM runs "
      "WHERE commit_id GLOB ? AND length(commit_id) >= 40",
      name + "*");
  return match.Next() && match.Int(1) == 1 ? match.Text(0) : name;
}

std::string ResolveCommit(Database& store, const Repository& repository, const std::string& name) {
  return ResolveCommit(store, CommitName::Of(repository, name));
}

std::optional<RunInfo> LatestRun(Database& store, const std::string& commit,
                                 const RunChoice& choice) {
  std::vector<RunInfo> runs = RunsOfCommit(store, commit);
  std::erase_if(runs, [&](const RunInfo& run) {
    return !run.SpeaksForCommit() || (!choice.tier.empty() && run.tier != choice.tier) ||
           (choice.change && !run.CountsFor(*choice.change));
  });
  std::ranges::stable_sort(runs, std::greater(), [&](const RunInfo& run) {
    return std::tuple(choice.tier.empty() && run.default_tier, run.revision.changes == choice.tree,
                      run.kind == RunKind::kTier);
  });
  return Newest(std::move(runs));
}

std::optional<RunInfo> RunForReports(Database& store, const Run& reports, RunKind kind) {
  for (RunInfo& run : RunsOfCommit(store, reports.revision.commit)) {
    const bool shares_ref = run.ref == reports.origin.ref || run.ref.empty() ||
                            reports.origin.ref.empty() || !run.change.empty();
    if (run.kind == kind && run.tier == reports.tier && shares_ref &&
        run.revision.changes == reports.revision.changes && run.change == reports.origin.Change())
      return std::move(run);
  }
  return std::nullopt;
}

int64_t LastRunOfTier(Database& store, const std::string& tier) {
  return store
      .Number(
          "SELECT id FROM runs CROSS JOIN origins ON run = id WHERE tier = ? AND kind = ? AND "
          "change = '' ORDER BY id DESC LIMIT 1",
          tier, RunKind::kTier)
      .value_or(0);
}

int RoundOfSource(Database& store, const Run& run, const JobResult& report) {
  return static_cast<int>(
      store
          .Number(
              "SELECT round FROM sources WHERE (commit_id, tier, change, source) = (?, ?, ?, ?)",
              run.revision.commit, run.tier, run.origin.Change(), report.SourceKey())
          .value_or(0));
}

std::string StateOfSharedRuns(Database& store) {
  Rows row = store.Query(
      "SELECT format('%d %.6f', count(*), max(updated)) FROM origins JOIN runs ON id = run WHERE "
      "change = ''");
  return row.Next() ? row.Text(0) : "";
}

int64_t CellCountOf(Database& store, int64_t run) {
  return store.Number("SELECT count(*) FROM cells WHERE run = ?", run).value_or(0);
}

Run LoadHeader(Database& store, int64_t run) {
  Rows row =
      store.Query(absl::StrCat("SELECT header, generation, committed, ",
                               store.traits().has_seals ? "intact(header_seal, header)" : "1",
                               " FROM runs JOIN origins ON run = id WHERE id = ?"),
                  run);
  if (!row.Next()) return {};
  absl::StatusOr<Run> header = ParseHeaderLine(row.Text(0));
  if (!header.ok()) {
    store.ReportDamage(header.status().message());
    return {};
  }
  header->generation = static_cast<int>(row.Int(1));
  if (header->revision.committed == 0) header->revision.committed = row.Real(2);
  return *std::move(header);
}

}  // namespace gauntlet::matrix
