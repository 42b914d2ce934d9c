#include "matrix/store/reader.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "matrix/result/result_file.h"
#include "matrix/store/schema.h"
#include "matrix/store/seals.h"
#include "support/hash.h"

namespace gauntlet::matrix {
namespace {

template <typename Value>
Value OrFail(Database& store, absl::StatusOr<Value> value) {
  if (value.ok()) return *std::move(value);
  store.ReportDamage(value.status().message());
  return {};
}

template <typename... Values>
std::vector<CellResult> CellsWhere(Database& store, std::string_view condition,
                                   const Values&... values) {
  std::vector<CellResult> cells;
  for (Rows row = store.Query(
           absl::StrCat(
               "SELECT suite, key, shards, must_run, estimate, id, identity, status, "
               "evidence, tally, seconds, finished, device, driver, note, caveats, incomplete, ",
               Intact(store, kCells), " FROM cells WHERE ", condition, " ORDER BY id"),
           values...);
       row.Next();) {
    Columns column(row);
    CellResult& cell = cells.emplace_back();
    cell.suite = column.Text();
    cell.cell = CellOfKey(column.Text());
    cell.shards = static_cast<int>(column.Int());
    cell.must_run = column.Bool();
    cell.estimated_seconds = column.Real();
    cell.row = column.Int();
    cell.identity = column.Int();
    cell.status = column.As<Status>();
    cell.evidence = column.As<Evidence>();
    const Tally tally = TallyOfBlob(column.Text());
    cell.counts = tally.ByStatus();
    cell.cases_by_evidence = tally.ByEvidence();
    cell.seconds = column.Real();
    cell.finished = column.Real();
    cell.device = column.Text();
    cell.driver = column.Text();
    cell.note = column.Text();
    cell.caveats = column.Text();
    cell.incomplete = column.Bool();
  }
  return cells;
}

template <typename Item>
std::optional<Item> First(std::vector<Item> items) {
  if (items.empty()) return std::nullopt;
  return std::move(items.front());
}

std::vector<double> SamplesOf(const std::string& blob) {
  std::vector<double> samples(blob.size() / sizeof(double));
  if (!samples.empty()) std::memcpy(samples.data(), blob.data(), samples.size() * sizeof(double));
  return samples;
}

std::string SelectCases(Database& store, std::string_view rest) {
  return absl::StrCat("SELECT status, detail, test, evidence, seconds, ", Intact(store, kResults),
                      " FROM results ", rest);
}

std::string SelectMetrics(Database& store, std::string_view condition) {
  return absl::StrCat("SELECT test, name, samples, ", Intact(store, kMetrics),
                      " FROM metrics WHERE ", condition);
}

void ReadTestName(Database& store, int64_t test, CaseResult& result) {
  Rows row = store.Query("SELECT path, name, digest FROM tests WHERE id = ?", test);
  if (!row.Next()) return store.ReportDamage("a test's name is lost");
  result.path = row.Text(0);
  result.name = row.Text(1);
  if (TestDigest(result.path, result.name) != row.Int(2))
    store.ReportDamage("a test's name does not match its checksum");
}

CaseResult DetailsAt(Database& store, int64_t detail) {
  Rows row = store.Query("SELECT body, digest FROM details WHERE id = ?", detail);
  const std::string body = row.Next() ? row.Text(0) : "";
  if (!body.empty() && StableHash(body) == static_cast<uint64_t>(row.Int(1)))
    return OrFail(store, DecodeCase(body));
  store.ReportDamage("a message does not match its checksum");
  return {};
}

// Seals cannot detect a row that a damaged index or page hides, so the rows are counted too.
void CheckCaseCount(Database& store, int64_t cell, Status least, int64_t found) {
  Rows row = store.Query("SELECT tally FROM cells WHERE id = ?", cell);
  if (!row.Next() || store.traits().is_excerpt) return;
  const Counts counts = TallyOfBlob(row.Text(0)).ByStatus();
  if (std::accumulate(counts.by_status.begin() + static_cast<int>(least), counts.by_status.end(),
                      int64_t{0}) != found)
    store.ReportDamage("a cell's cases are not as many as were stored");
}

StoredCase CaseOf(Database& store, int64_t cell, const Rows& row, Cases cases) {
  StoredCase result;
  Columns column(row);
  const auto status = column.As<Status>();
  const int64_t detail_row = column.Int();
  if (detail_row != 0 && (cases == Cases::kAll || status > Status::kPassed))
    result = {DetailsAt(store, detail_row)};
  result.status = status;
  result.test = column.Int();
  result.evidence = column.As<Evidence>();
  result.seconds = column.Real();
  ReadTestName(store, result.test, result);
  if (cases != Cases::kAll) return result;
  for (Rows metric = store.Query(SelectMetrics(store, "cell = ? AND test = ?"), cell, result.test);
       metric.Next();) {
    result.metrics[metric.Text(1)] = SamplesOf(metric.Text(2));
  }
  return result;
}

}  // namespace

std::vector<CellResult> CellsOfRun(Database& store, int64_t run, Cases cases) {
  std::vector<CellResult> cells = CellsWhere(store, "run = ?", run);
  if (store.traits().has_seals &&
      store.Number("SELECT cell_count FROM origins WHERE run = ?", run).value_or(0) !=
          std::ssize(cells))
    store.ReportDamage("a run's cells are not as many as were stored");
  for (CellResult& cell : cells) {
    if (cases <= Cases::kNotable && cell.status <= Status::kPassed) continue;
    ForEachCase(store, cell.row, cases,
                [&](CaseResult result) { cell.cases.push_back(std::move(result)); });
  }
  return cells;
}

std::optional<CellResult> CellAt(Database& store, int64_t cell) {
  return First(CellsWhere(store, "id = ?", cell));
}

std::optional<CellResult> CellInRun(Database& store, int64_t run, int64_t identity) {
  return First(CellsWhere(store, "run = ? AND identity = ?", run, identity));
}

std::string IdentityKey(Database& store, const std::string& suite, Cell cell) {
  for (Rows row = store.Query("SELECT axis, value FROM axis_defaults WHERE suite = ?", suite);
       row.Next();) {
    if (ValueOf(cell, row.Text(0)) == row.Text(1)) cell.erase(row.Text(0));
  }
  return CellKey(cell);
}

std::optional<int64_t> FindCell(Database& store, int64_t run, const std::string& suite,
                                const Cell& cell) {
  return store.Number(
      "SELECT id FROM cells WHERE run = ? AND identity = "
      "(SELECT id FROM identities WHERE suite = ? AND key = ?)",
      run, suite, IdentityKey(store, suite, cell));
}

int64_t RunOfCell(Database& store, int64_t cell) {
  return store.Number("SELECT run FROM cells WHERE id = ?", cell).value_or(0);
}

void ForEachCase(Database& store, int64_t cell, Cases cases,
                 const std::function<void(StoredCase)>& visit, int64_t limit, int64_t offset) {
  if (cases == Cases::kNone) return;
  const bool wants_all = limit < 0 && offset == 0;
  int64_t found = 0;
  // Two queries, so that neither has to sort a large cell.
  const auto scan = [&](std::string_view rest) {
    for (Rows row = store.Query(SelectCases(store, absl::StrCat(rest, " LIMIT ? OFFSET ?")), cell,
                                limit, offset);
         row.Next();) {
      limit -= limit > 0;
      ++found;
      visit(CaseOf(store, cell, row, cases));
    }
  };
  scan("INDEXED BY notable_results WHERE cell = ? AND status > 2 ORDER BY status DESC, test");
  if (wants_all) CheckCaseCount(store, cell, Status::kXfail, found);
  if (cases == Cases::kNotable) return;
  if (offset > 0) {
    offset -=
        std::min(offset, store
                             .Number("SELECT count(*) FROM results INDEXED BY notable_results "
                                     "WHERE cell = ? AND status > 2",
                                     cell)
                             .value_or(0));
  }
  scan("WHERE cell = ? AND status <= 2 ORDER BY test");
  if (wants_all) CheckCaseCount(store, cell, Status::kSkipped, found);
}

std::optional<StoredCase> CaseAt(Database& store, int64_t cell, int64_t test) {
  Rows row = store.Query(SelectCases(store, "WHERE cell = ? AND test = ?"), cell, test);
  return row.Next() ? std::optional(CaseOf(store, cell, row, Cases::kAll)) : std::nullopt;
}

std::vector<CaseResult> CasesOfJob(Database& store, int64_t cell, int64_t job) {
  std::vector<CaseResult> cases;
  for (Rows row = store.Query(SelectCases(store, "WHERE cell = ? AND job = ?"), cell, job);
       row.Next();) {
    cases.push_back(CaseOf(store, cell, row, Cases::kAll));
  }
  return cases;
}

int ShardOfCase(Database& store, int64_t cell, int64_t test) {
  return static_cast<int>(store
                              .Number("SELECT shard FROM results JOIN jobs ON jobs.id = job WHERE "
                                      "results.cell = ? AND test = ?",
                                      cell, test)
                              .value_or(0));
}

bool HasTest(Database& store, int64_t test) {
  return store.Number("SELECT 1 FROM tests WHERE id = ?", test).has_value();
}

int64_t TestDigest(std::string_view path, std::string_view name) {
  return static_cast<int64_t>(StableHash(absl::StrCat(path, "\n", name)));
}

std::optional<int64_t> FindTest(Database& store, std::string_view path, std::string_view name) {
  return store.Number("SELECT id FROM tests WHERE digest = ?", TestDigest(path, name));
}

Evidence BestEvidenceOfCell(Database& store, int64_t cell) {
  Evidence best = Evidence::kNone;
  for (Rows row = store.Query("SELECT DISTINCT reach FROM jobs WHERE cell = ?", cell); row.Next();)
    best = std::max(best, row.As<Evidence>(0));
  return best;
}

std::vector<BadMetric> BadMetricsOf(Database& store, int64_t cell) {
  std::vector<BadMetric> metrics;
  for (Rows row = store.Query(absl::StrCat("SELECT test, name, value, ", Intact(store, kBadMetrics),
                                           " FROM bad_metrics WHERE cell = ?"),
                              cell);
       row.Next();) {
    Columns column(row);
    metrics.push_back({.test = column.Int(), .name = column.Text(), .value = column.Text()});
  }
  return metrics;
}

std::vector<std::string> ArtifactsOfCell(Database& store, int64_t cell) {
  std::vector<std::string> files;
  for (Rows row = store.Query("SELECT file FROM artifacts WHERE cell = ?", cell); row.Next();)
    files.push_back(row.Text(0));
  return files;
}

std::vector<std::string> AllArtifacts(Database& store) {
  std::vector<std::string> files;
  for (Rows row = store.Query("SELECT DISTINCT file FROM artifacts"); row.Next();)
    files.push_back(row.Text(0));
  return files;
}

std::vector<CaseResult> OutrankedCases(Database& store, int64_t cell) {
  std::vector<CaseResult> cases;
  for (Rows row = store.Query(absl::StrCat("SELECT body, ", Intact(store, kOutranked),
                                           " FROM outranked_results WHERE cell = ? ORDER BY body"),
                              cell);
       row.Next();)
    cases.push_back(OrFail(store, DecodeCase(row.Text(0))));
  return cases;
}

std::vector<std::pair<int64_t, Status>> StatusesOfCell(Database& store, int64_t cell) {
  std::vector<std::pair<int64_t, Status>> statuses;
  for (Rows row = store.Query(SelectCases(store, "WHERE cell = ? ORDER BY test"), cell);
       row.Next();)
    statuses.emplace_back(row.Int(2), row.As<Status>(0));
  CheckCaseCount(store, cell, Status::kSkipped, std::ssize(statuses));
  return statuses;
}

std::vector<std::pair<int64_t, Status>> NotableStatusesOfCell(Database& store, int64_t cell) {
  std::vector<std::pair<int64_t, Status>> statuses;
  for (Rows row = store.Query(
           SelectCases(store, "INDEXED BY notable_results WHERE cell = ? AND status > 2"), cell);
       row.Next();)
    statuses.emplace_back(row.Int(2), row.As<Status>(0));
  CheckCaseCount(store, cell, Status::kXfail, std::ssize(statuses));
  std::ranges::sort(statuses);
  return statuses;
}

bool HaveSameStatuses(Database& store, int64_t cell, int64_t other) {
  return store.traits().has_seals &&
         store.Number(
             "SELECT 1 FROM cells AS a, cells AS b WHERE a.id = ? AND b.id = ? AND a.outcomes = "
             "b.outcomes AND a.tally = b.tally",
             cell, other);
}

std::optional<Status> StatusAt(Database& store, int64_t cell, int64_t test) {
  Rows row = store.Query(SelectCases(store, "WHERE cell = ? AND test = ?"), cell, test);
  return row.Next() ? std::optional(row.As<Status>(0)) : std::nullopt;
}

std::string TestIdAt(Database& store, int64_t test) {
  CaseResult result;
  ReadTestName(store, test, result);
  return result.id();
}

std::vector<JobResult> JobsOfCell(Database& store, int64_t cell, int limit) {
  std::vector<JobResult> jobs;
  for (Rows row = store.Query(absl::StrCat("SELECT body, ", Intact(store, kJobs),
                                           " FROM jobs WHERE cell = ? ORDER BY shard, id LIMIT ?"),
                              cell, limit);
       row.Next();) {
    jobs.push_back(OrFail(store, ParseJobLine(row.Text(0))));
  }
  return jobs;
}

int NextRoundOfJob(Database& store, int64_t cell, int shard) {
  return static_cast<int>(store
                              .Number("SELECT ifnull(body ->> 'round', 0) + 1 FROM jobs WHERE "
                                      "cell = ? AND shard = ? AND source = ''",
                                      cell, shard)
                              .value_or(0));
}

std::vector<int> FinishedShards(Database& store, int64_t cell) {
  std::vector<int> shards;
  for (Rows row = store.Query(
           "SELECT DISTINCT shard FROM jobs WHERE cell = ? AND reach > 0 ORDER BY shard", cell);
       row.Next();) {
    shards.push_back(static_cast<int>(row.Int(0)));
  }
  return shards;
}

void ForEachMetric(Database& store, int64_t cell,
                   const std::function<void(int64_t, std::string, std::vector<double>)>& visit,
                   TestRange tests) {
  for (Rows row = store.Query(SelectMetrics(store, "cell = ? AND test >= ? AND test < ?"), cell,
                              tests.first, tests.end);
       row.Next();) {
    visit(row.Int(0), row.Text(1), SamplesOf(row.Text(2)));
  }
}

std::vector<double> SamplesAt(Database& store, int64_t cell, int64_t test,
                              const std::string& name) {
  Rows row =
      store.Query(SelectMetrics(store, "cell = ? AND test = ? AND name = ?"), cell, test, name);
  return row.Next() ? SamplesOf(row.Text(2)) : std::vector<double>();
}

std::vector<Appearance> HistoryOfCell(Database& store, const Line& line, int64_t identity,
                                      int limit) {
  std::vector<Appearance> history;
  for (Rows row = store.Query(
           "SELECT run, cells.id FROM cells JOIN origins USING (run) JOIN runs ON runs.id = run "
           "WHERE identity = ?1 AND kind IN (?2, ?3) AND changes = '' AND "
           "(?7 OR +change = '') AND (+ref = ?5 OR (?4 AND +ref = '')) "
           "ORDER BY position DESC, generation DESC, run DESC LIMIT ?6",
           identity, RunKind::kTier, RunKind::kIngested, line.is_main, line.ref, limit,
           line.has_changes);
       row.Next();) {
    history.push_back({.run = row.Int(0), .cell = row.Int(1)});
  }
  return history;
}

std::vector<CellResult> LatestOfEachCell(Database& store) {
  return CellsWhere(
      store, absl::StrCat("id IN (SELECT (SELECT id FROM (SELECT id, evidence, run FROM cells "
                          "CROSS JOIN origins USING (run) WHERE identity = identities.id AND "
                          "finished > 0 AND seconds > 0 AND change = '' ORDER BY run DESC LIMIT 8) "
                          "ORDER BY ",
                          StrengthOf("evidence"), " DESC, run DESC LIMIT 1) FROM identities)"));
}

}  // namespace gauntlet::matrix
