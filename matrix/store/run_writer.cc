#include "matrix/store/run_writer.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/result/result_file.h"
#include "matrix/store/reader.h"
#include "matrix/store/seals.h"

namespace gauntlet::matrix {
namespace {

// The column of the latest run that counts for everyone and meets `condition`.
template <typename... Values>
std::optional<std::string> LatestShared(Database& store, std::string_view column,
                                        std::string_view condition, const Values&... values) {
  Rows row =
      store.Query(absl::StrCat("SELECT ", column, " FROM origins WHERE change = '' AND ", condition,
                               " ORDER BY position DESC, generation DESC LIMIT 1"),
                  values...);
  return row.Next() ? std::optional(row.Text(0)) : std::nullopt;
}

std::string DefaultBranch(Database& store) {
  if (auto known = LatestShared(store, "default_branch", "default_branch != ''")) return *known;
  for (const char* name : {"main", "master"}) {
    if (LatestShared(store, "ref", "ref = ?", std::string_view(name))) return name;
  }
  Rows only = store.Query(
      "SELECT min(ref), count(DISTINCT ref) FROM origins WHERE change = '' AND ref NOT IN ('', ?)",
      std::string_view(kDetached));
  if (!only.Next() || only.Int(1) == 0) return kDetached;
  return only.Int(1) == 1 ? only.Text(0) : "";
}

// `main_branch` is taken from the default branch's runs, so that no branch can declare itself the
// main one. Another branch's value counts only until the default branch has a run.
std::string MainBranch(Database& store) {
  const std::string fallback = DefaultBranch(store);
  std::optional<std::string> named;
  if (!fallback.empty()) named = LatestShared(store, "main_branch", "ref = ?", fallback);
  if (!named) named = LatestShared(store, "main_branch", "main_branch != ''");
  if (named && !named->empty()) return *named;
  return fallback == kDetached && !LatestShared(store, "ref", "ref = ?", fallback) ? "" : fallback;
}

void CountCells(Database& store, int64_t run, int64_t more) {
  store.Execute("UPDATE origins SET cell_count = cell_count + ? WHERE run = ?", more, run);
  store.Execute(Resealing(kOrigins, "run = ?"), run);
}

// The runs of a commit stand together in their line, also those that were made without git.
double ShareDateOfCommit(Database& store, const Run& run) {
  double committed = run.revision.committed;
  for (const RunInfo& other : RunsOfCommit(store, run.revision.commit)) {
    if (other.change != run.origin.Change() || committed < 0) continue;
    // A commit keeps the place that it had in format 1.
    if (other.revision.committed < 0 && run.revision.committed > 0) return other.revision.committed;
    if (other.revision.committed < 0) continue;
    if (committed == 0) committed = other.revision.committed;
    if (committed == 0 || other.revision.committed > 0) continue;
    store.Execute("UPDATE origins SET committed = ?1, position = ?1 WHERE run = ?2", committed,
                  other.row);
    store.Execute(Resealing(kOrigins, "run = ?"), other.row);
  }
  return committed;
}

int64_t InsertCell(Database& store, int64_t run, std::span<const Axis> axes,
                   const PlannedCell& planned) {
  for (const auto& setting : planned.cell) {
    const Axis* axis = FindAxis(axes, setting.first);
    store.Execute("INSERT OR IGNORE INTO axis_defaults VALUES (?, ?, ?)", planned.suite,
                  setting.first, axis != nullptr ? axis->default_value : "");
  }
  const std::string key = IdentityKey(store, planned.suite, planned.cell);
  store.Execute("INSERT OR IGNORE INTO identities (suite, key) VALUES (?, ?)", planned.suite, key);
  const std::optional<int64_t> row = store.Number(
      "INSERT INTO cells (run, identity, suite, key, shards, must_run, estimate, status, outcomes) "
      "VALUES "
      "(?1, (SELECT id FROM identities WHERE suite = ?2 AND key = ?3), ?2, ?4, ?5, ?6, ?7, ?8, 0) "
      "ON CONFLICT DO NOTHING RETURNING id",
      run, planned.suite, key, CellKey(planned.cell), planned.shards, planned.must_run,
      planned.estimated_seconds, Status::kMissing);
  if (!row)
    store.Fail(Invalid("the run's plan has the cell ", planned.suite, " ", CellText(planned.cell),
                       " twice"));
  store.Execute(Resealing(kCells, "id = ?"), row.value_or(0));
  return row.value_or(0);
}

}  // namespace

std::string PlanDigest(const Run& run) {
  std::string text = run.matrix_text;
  for (const PlannedCell& planned : run.plan)
    absl::StrAppend(&text, "\n", planned.suite, " ", CellKey(planned.cell));
  // Shards that were cut by other durations have other tests.
  for (const auto& [suite, durations] : run.durations)
    absl::StrAppend(&text, "\n", suite, " ", durations.others, " ",
                    absl::StrJoin(durations.seconds, " ", absl::PairFormatter("=")));
  return HexDigest(text);
}

int64_t AddRun(Database& store, const Run& run) {
  const Origin& origin = run.origin;
  Run header = run;
  header.plan.clear();
  // The writer chose this id. If another commit or change has a run with it, use a new one rather
  // than join that run.
  while (store.Number("SELECT 1 FROM runs WHERE uid = ?", header.id))
    header.id += "-" + HexDigest(run.revision.commit + origin.Change()).substr(0, 4);
  const std::string line = HeaderLine(header);
  const double committed = ShareDateOfCommit(store, run);
  const int64_t row = store.Insert(
      "INSERT INTO runs (uid, kind, commit_id, changes, subject, tier, default_tier, parent, "
      "created, updated, plan_digest, header) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      header.id, run.kind, run.revision.commit, run.revision.changes, run.revision.subject,
      run.tier, run.default_tier, run.parent, run.created, Now(), PlanDigest(run), line);
  if (header.id != run.id) store.Execute("INSERT INTO run_aliases VALUES (?, ?)", run.id, row);
  store.Execute("INSERT INTO origins VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, seal(?), NULL)", row,
                origin.ref, origin.pull_request, origin.Change(), origin.default_branch,
                origin.main_branch, committed,
                committed != 0 ? committed : std::min(run.created, Now()), run.generation, line);
  for (const PlannedCell& planned : run.plan) InsertCell(store, row, run.axes, planned);
  CountCells(store, row, std::ssize(run.plan));
  if (origin.Change().empty())
    store.Execute(
        "INSERT OR REPLACE INTO facts VALUES ('main_branch', ?1, seal('main_branch', ?1))",
        MainBranch(store));
  return row;
}

void ReplaceMatrix(Database& store, int64_t run, const Run& from) {
  Run header = LoadHeader(store, run);
  header.axes = from.axes;
  header.matrix_path = from.matrix_path;
  header.matrix_text = from.matrix_text;
  header.owners = from.owners;
  header.origin.matrix_file = from.origin.matrix_file;
  const std::string line = HeaderLine(header);
  store.Execute("UPDATE runs SET header = ? WHERE id = ?", line, run);
  store.Execute("UPDATE origins SET header_seal = seal(?) WHERE run = ?", line, run);
  store.Execute(Resealing(kOrigins, "run = ?"), run);
}

int64_t AddCell(Database& store, int64_t run, std::span<const Axis> axes,
                const PlannedCell& planned) {
  CountCells(store, run, 1);
  return InsertCell(store, run, axes, planned);
}

void RemoveCell(Database& store, int64_t cell) {
  for (const char* table :
       {"results", "outranked_results", "metrics", "bad_metrics", "artifacts", "attempts", "jobs"})
    store.Execute(absl::StrCat("DELETE FROM ", table, " WHERE cell = ?"), cell);
  CountCells(store, RunOfCell(store, cell), -1);
  store.Execute("DELETE FROM cells WHERE id = ?", cell);
}

void RemoveRun(Database& store, int64_t run) {
  while (const auto cell = store.Number("SELECT id FROM cells WHERE run = ?", run))
    RemoveCell(store, *cell);
  for (const char* table : {"ingested", "run_aliases", "verdicts", "origins"})
    store.Execute(absl::StrCat("DELETE FROM ", table, " WHERE run = ?"), run);
  store.Execute("DELETE FROM runs WHERE id = ?", run);
}

}  // namespace gauntlet::matrix
