#include "matrix/store/job_writer.h"

#include <tuple>
#include <utility>

#include "absl/strings/strip.h"
#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/base/sync.h"
#include "matrix/properties.h"
#include "matrix/result/attempts.h"
#include "matrix/result/result_file.h"
#include "matrix/store/reader.h"
#include "matrix/store/schema.h"
#include "matrix/store/seals.h"
#include "matrix/store/store.h"
#include "support/hash.h"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

int64_t InternTest(Database& store, const CaseResult& result) {
  if (const auto known = FindTest(store, result.path, result.name)) return *known;
  return store.Insert("INSERT INTO tests (digest, path, name) VALUES (?, ?, ?)",
                      TestDigest(result.path, result.name), result.path, result.name);
}

// 0 if it has none.
int64_t InternDetails(Database& store, const CaseResult& result) {
  if (result.message.empty() && result.log.empty() && result.attempts.empty() &&
      result.properties.empty() && result.symptoms.empty() && !result.fatal)
    return 0;
  const std::string body = EncodeCase({.message = result.message,
                                       .log = result.log,
                                       .attempts = result.attempts,
                                       .properties = result.properties,
                                       .symptoms = result.symptoms,
                                       .fatal = result.fatal,
                                       .faulty_runner = result.faulty_runner});
  const uint64_t digest = StableHash(body);
  if (const auto known = store.Number("SELECT id FROM details WHERE digest = ?", digest))
    return *known;
  return store.Insert("INSERT INTO details (digest, body) VALUES (?, ?)", digest, body);
}

// Keeps the metrics of both results, since a benchmark's file and a JUnit report may describe one
// test. `verb` says which value stays if both have a metric.
void InsertMetrics(Database& store, std::string_view verb, int64_t cell, int64_t test,
                   const CaseResult& result) {
  for (const auto& [name, samples] : result.metrics) {
    if (!samples.empty())
      store.Execute(
          absl::StrCat(verb, " INTO metrics VALUES (?1, ?2, ?3, ?4, seal(?1, ?2, ?3, ?4))"), cell,
          test, name, std::as_bytes(std::span(samples)));
  }
  for (const auto& [key, value] : result.properties) {
    if (std::string_view name = key; absl::ConsumePrefix(&name, property::kMetricPrefix))
      store.Execute(
          "INSERT OR REPLACE INTO bad_metrics VALUES (?1, ?2, ?3, ?4, seal(?1, ?2, ?3, ?4))", cell,
          test, name, value);
  }
}

void SetAside(Database& store, int64_t cell, int64_t job, int64_t test, const CaseResult& result) {
  store.Execute(
      "INSERT OR REPLACE INTO outranked_results VALUES (?1, ?2, ?3, ?4, seal(?1, ?2, ?3, ?4))",
      cell, job, test, EncodeCase(result));
}

// Between equal ranks the content decides, so that the order of arrival does not.
bool Outranks(const CaseResult& one, const CaseResult& other) {
  const auto key = [](const CaseResult& result) {
    return std::tuple(RankOf(result), result.fatal, std::string_view(result.message),
                      std::string_view(result.log));
  };
  return key(one) > key(other);
}

// Likewise for a metric that two results of one rank both have.
void KeepGreaterMetrics(Database& store, int64_t cell, int64_t test, const CaseResult& stored,
                        const CaseResult& result) {
  CaseResult greater{.metrics = result.metrics};
  std::erase_if(greater.metrics, [&](const auto& metric) {
    return !stored.metrics.contains(metric.first) ||
           stored.metrics.at(metric.first) >= metric.second;
  });
  InsertMetrics(store, "INSERT OR REPLACE", cell, test, greater);
}

// 40 bits, so that a sum over millions of tests does not overflow.
int64_t OutcomeDigest(int64_t test, Status status) {
  return static_cast<int64_t>(CombineHashes(test, static_cast<uint64_t>(status)) >> 24);
}

// Returns the other result of the same test, if the cell had one.
std::optional<CaseResult> PutCase(Database& store, int64_t cell, int64_t job,
                                  const CaseResult& result, Tally& tally, int64_t& outcomes) {
  const int64_t test = InternTest(store, result);
  const int64_t detail = InternDetails(store, result);
  const auto insert = [&] {
    return store.Execute(
               "INSERT OR IGNORE INTO results VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, "
               "seal(?1, ?2, ?3, ?4, ?5, ?6, ?7))",
               cell, test, job, result.status, result.evidence, result.seconds, detail) > 0;
  };
  std::optional<CaseResult> other;
  if (!insert()) {
    other = CaseAt(store, cell, test);
    if (!other || !Outranks(result, *other)) {
      SetAside(store, cell, job, test, result);
      InsertMetrics(store, "INSERT OR IGNORE", cell, test, result);
      if (other && !Outranks(*other, result)) KeepGreaterMetrics(store, cell, test, *other, result);
      return other;
    }
    SetAside(
        store, cell,
        store.Number("DELETE FROM results WHERE cell = ? AND test = ? RETURNING job", cell, test)
            .value_or(0),
        test, *other);
    --tally.At(other->status, other->evidence);
    outcomes -= OutcomeDigest(test, other->status);
    insert();
  }
  ++tally.At(result.status, result.evidence);
  outcomes += OutcomeDigest(test, result.status);
  InsertMetrics(store, "INSERT OR REPLACE", cell, test, result);
  return other;
}

CaseResult DecodeOrFail(Database& store, const std::string& body) {
  absl::StatusOr<CaseResult> result = DecodeCase(body);
  if (!result.ok()) store.ReportDamage(result.status().message());
  return std::move(result).value_or(CaseResult());
}

JobTotals CountJobs(Database& store, int64_t cell) {
  JobTotals totals;
  for (Rows job = store.Query("SELECT shard, reach, started, seconds, device, driver, note, "
                              "caveats, partition_digest FROM jobs WHERE cell = ? ORDER BY id",
                              cell);
       job.Next();) {
    Columns column(job);
    totals.Add({.shard = static_cast<int>(column.Int()),
                .best_evidence = column.As<Evidence>(),
                .started = column.Real(),
                .seconds = column.Real(),
                .device = column.Text(),
                .driver = column.Text(),
                .notes = column.Text(),
                .caveats = column.Text(),
                .partition = column.Text()});
  }
  return totals;
}

// With the job that has just been written.
JobTotals TotalsWith(Database& store, int64_t cell, const JobSummary& job) {
  Rows row = store.Query("SELECT totals FROM cells WHERE id = ?", cell);
  absl::StatusOr<JobTotals> totals = DecodeTotals(row.Next() ? row.Text(0) : "");
  if (!totals.ok()) return CountJobs(store, cell);
  totals->Add(job);
  return *std::move(totals);
}

void StoreSummary(Database& store, int64_t row, const JobTotals& totals, const Tally& tally) {
  const int64_t shards = store.Number("SELECT shards FROM cells WHERE id = ?", row).value_or(1);
  const CellResult cell = Summarize({.shards = static_cast<int>(shards)}, totals, tally);
  const std::string blob = BlobOfTally(tally);
  store.Execute(
      "UPDATE cells SET status = ?, evidence = ?, tally = ?, seconds = ?, finished = ?, "
      "device = ?, driver = ?, note = ?, caveats = ?, incomplete = ?, totals = ? WHERE id = ?",
      cell.status, cell.evidence, std::as_bytes(std::span(blob)), cell.seconds, cell.finished,
      cell.device, cell.driver, cell.note, cell.caveats, cell.incomplete, EncodeTotals(totals),
      row);
  store.Execute(Resealing(kCells, "id = ?"), row);
  store.Execute("UPDATE runs SET updated = ? WHERE id = ?", Now(), RunOfCell(store, row));
}

}  // namespace

JobWriter::JobWriter(Database& store, int64_t cell)
    : store_(store),
      cell_(cell),
      job_(store.Insert(
          "INSERT INTO jobs VALUES (NULL, ?, 0, 0, 0, 0, '', 0, '', '', '', '', '', '', NULL)",
          cell)) {
  if (Rows row = store.Query(
          absl::StrCat("SELECT tally, ", Intact(store, kCells), " FROM cells WHERE id = ?"), cell);
      row.Next())
    tally_ = TallyOfBlob(row.Text(0));
}

void JobWriter::Add(const CaseResult& result) {
  summarizer_.Add(result);
  std::optional<CaseResult> other = PutCase(store_, cell_, job_, result, tally_, outcomes_);
  if (!other) return;
  const bool is_faulty = !result.faulty_runner.empty();
  if (is_faulty != !other->faulty_runner.empty() && runner_fault_note_.empty()) {
    runner_fault_note_ =
        RunnerFaultNote(is_faulty ? MergeAttempts(result, *other) : MergeAttempts(*other, result));
  } else if (other->metrics.empty() == result.metrics.empty()) {
    summarizer_.AddOverlap(result);
  }
}

JobResult JobWriter::Finish(JobResult job) {
  if (!runner_fault_note_.empty()) job.notes.push_back(runner_fault_note_);
  JobSummary summary = summarizer_.Finish(job);
  summary.started = std::min(summary.started, Now());
  store_.Execute(
      "UPDATE jobs SET shard = ?, reach = ?, started = ?, seconds = ?, source = ?, unreadable = ?, "
      "device = ?, driver = ?, note = ?, caveats = ?, partition_digest = ?, body = ? WHERE id = ?",
      summary.shard, summary.best_evidence, summary.started, summary.seconds, job.source,
      job.unreadable, summary.device, summary.driver, summary.notes, summary.caveats,
      summary.partition, JobLine(job), job_);
  store_.Execute(Resealing(kJobs, "id = ?"), job_);
  store_.Execute("UPDATE cells SET outcomes = outcomes + ? WHERE id = ?", outcomes_, cell_);
  StoreSummary(store_, cell_, TotalsWith(store_, cell_, summary), tally_);
  return job;
}

// The file is whole before the transaction ends, and is named by its content. So a kill leaves at
// worst a file that nothing refers to, which pruning removes.
void StoreArtifacts(Database& store, int64_t cell, JobResult& job) {
  for (Artifact& artifact : job.artifacts) {
    const std::optional<std::string> content = std::exchange(artifact.content, std::nullopt);
    if (store.path() == kInMemory) continue;
    if (content) {
      artifact.digest = Fingerprint(*content);
      artifact.bytes = std::ssize(*content);
    }
    const Path file = ArtifactFolderOf(store.path()) / artifact.StoredName();
    if (content && !IsFile(file)) {
      store.Fail(WriteFileAndFolder(file, *content));
      if (store.traits().is_durable) {
        for (const Path& path : {file, file.parent_path(), file.parent_path().parent_path()})
          store.Fail(SyncToDisk(path));
      }
    }
    store.Execute("INSERT OR IGNORE INTO artifacts VALUES (?, ?)", cell, artifact.StoredName());
  }
}

void RemoveJob(Database& store, int64_t cell, int64_t job) {
  constexpr std::string_view kOfItsTests =
      " WHERE cell = ?1 AND test IN (SELECT test FROM results WHERE cell = ?1 AND job = ?2)";
  store.Execute("DELETE FROM outranked_results WHERE cell = ? AND job = ?", cell, job);
  struct Outranked {
    int64_t job;
    CaseResult result;
  };
  std::vector<Outranked> returning;
  for (Rows row = store.Query(absl::StrCat("SELECT job, body FROM outranked_results", kOfItsTests),
                              cell, job);
       row.Next();)
    returning.push_back({row.Int(0), DecodeOrFail(store, row.Text(1))});
  for (const char* table : {"outranked_results", "metrics", "bad_metrics"})
    store.Execute(absl::StrCat("DELETE FROM ", table, kOfItsTests), cell, job);
  store.Execute("DELETE FROM results WHERE cell = ? AND job = ?", cell, job);
  store.Execute("DELETE FROM jobs WHERE id = ?", job);
  Tally tally;
  int64_t outcomes = 0;
  for (Rows row = store.Query("SELECT status, evidence, test FROM results WHERE cell = ?", cell);
       row.Next();) {
    ++tally.At(row.As<Status>(0), row.As<Evidence>(1));
    outcomes += OutcomeDigest(row.Int(2), row.As<Status>(0));
  }
  for (const Outranked& outranked : returning)
    PutCase(store, cell, outranked.job, outranked.result, tally, outcomes);
  store.Execute("UPDATE cells SET outcomes = ? WHERE id = ?", outcomes, cell);
  StoreSummary(store, cell, CountJobs(store, cell), tally);
}

}  // namespace gauntlet::matrix
