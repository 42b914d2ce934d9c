#include "matrix/store/merge.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/result/result_file.h"
#include "matrix/result/timings.h"
#include "matrix/spec/matrix_file.h"
#include "matrix/store/cell_writer.h"
#include "matrix/store/reader.h"
#include "matrix/store/run_writer.h"
#include "matrix/store/runner_days.h"

namespace gauntlet::matrix {
namespace {

// A run on Slurm makes a folder of this name, and removes it when it is done.
bool IsPlainName(std::string_view name) {
  return !name.empty() && name.size() <= 200 && name[0] != '.' &&
         std::ranges::all_of(
             name, [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("-_.", c); });
}

class Merger : public RecordSink {
 public:
  explicit Merger(Database& store) : store_(store) {}

  absl::Status Begin(const Run& run) override {
    if (!IsPlainName(run.id))
      return Invalid("the run's id '", FirstLine(run.id, 80), "' is not a plain name");
    run_ = {.id = run.id,
            .kind = run.kind,
            .revision = run.revision,
            .tier = run.tier,
            .origin = run.origin};
    planned_ = own_ = 0;
    if (run.kind != RunKind::kIngested) {
      planned_ = JoinOrAdd(run);
      return store_.error();
    }
    run_ = run;
    run_.plan.clear();
    matrix_.reset();
    planned_ = RunForReports(store_, run_, RunKind::kTier).value_or(RunInfo()).row;
    own_ = RunForReports(store_, run_, RunKind::kIngested).value_or(RunInfo()).row;
    if (own_ != 0 && run_.matrix_text > LoadHeader(store_, own_).matrix_text)
      ReplaceMatrix(store_, own_, run_);
    return store_.error();
  }

  absl::Status Add(JobResult job) override {
    if (job.id.empty()) job.id = HexDigest(JobLine(job));
    if (!job.source.empty() && !TakeLatestOfSource(job)) return store_.error();
    ABSL_ASSIGN_OR_RETURN(const int64_t cell, CellFor(job));
    if (!IsNew(RunOfCell(store_, cell), job.id)) {
      ++receipt_.duplicates;
      return store_.error();
    }
    ++receipt_.jobs;
    receipt_.results += std::ssize(job.cases);
    if (job.cached) DropKnownTimings(cell, job);
    AddToRunnerDay(store_, job);
    for (std::string& note : AddJobToCell(store_, cell, std::move(job))) {
      if (receipt_.notes.size() < kMostNotes) receipt_.notes.push_back(std::move(note));
    }
    return store_.error();
  }

  Receipt TakeReceipt() { return std::move(receipt_); }

 private:
  static constexpr size_t kMostNotes = 100;

  int64_t JoinOrAdd(const Run& run) {
    if (const std::optional<RunInfo> known = FindRun(store_, run)) return known->row;
    if (run.kind != RunKind::kTier) return AddRun(store_, run);
    const std::string plan = PlanDigest(run);
    for (const RunInfo& other : RunsOfCommit(store_, run.revision.commit)) {
      if (other.kind == run.kind && other.tier == run.tier && other.generation == run.generation &&
          other.revision.changes == run.revision.changes && other.change == run.origin.Change() &&
          (other.ref == run.origin.ref || !other.change.empty()) &&
          store_.Number("SELECT 1 FROM runs WHERE id = ? AND plan_digest = ?", other.row, plan)) {
        store_.Execute("INSERT OR IGNORE INTO run_aliases VALUES (?, ?)", run.id, other.row);
        return other.row;
      }
    }
    const int64_t row = AddRun(store_, run);
    if (const auto reports = RunForReports(store_, run, RunKind::kIngested))
      MoveReports(reports->row, row);
    return row;
  }

  // Reports that came before the plan end up where they would have gone after it.
  void MoveReports(int64_t from, int64_t to) {
    for (const CellResult& cell : CellsOfRun(store_, from)) {
      const std::optional<CellResult> planned = CellInRun(store_, to, cell.identity);
      if (!planned) continue;
      for (JobResult& job : RecordsOfCell(store_, cell.row)) {
        if (IsNew(to, job.id)) AddJobToCell(store_, planned->row, std::move(job));
      }
      RemoveCell(store_, cell.row);
    }
    if (CellsOfRun(store_, from).empty()) RemoveRun(store_, from);
  }

  // Removes the placeholder failure of an unreadable file once that file has been ingested again.
  // False if `job` is itself such a failure, and already out of date.
  bool TakeLatestOfSource(const JobResult& job) {
    const int latest = RoundOfSource(store_, run_, job);
    if (job.round <= latest) return !job.unreadable || job.round == latest;
    store_.Execute("INSERT OR REPLACE INTO sources VALUES (?, ?, ?, ?, ?)", run_.revision.commit,
                   run_.tier, run_.origin.Change(), job.SourceKey(), job.round);
    ForgetUnreadable(store_, planned_, job);
    // The file may turn out to name cells of its own, and the one that held its failure would then
    // count as missing.
    for (const int64_t cell : ForgetUnreadable(store_, own_, job)) {
      if (store_.Number("SELECT 1 FROM cells WHERE id = ?1 AND shards = 1 AND NOT EXISTS "
                        "(SELECT 1 FROM jobs WHERE cell = ?1)",
                        cell))
        RemoveCell(store_, cell);
    }
    return true;
  }

  absl::StatusOr<int64_t> CellFor(const JobResult& job) {
    if (const auto cell = FindCell(store_, planned_, job.suite, job.cell)) return *cell;
    if (run_.kind != RunKind::kIngested)
      return Invalid("the run's plan has no cell ", job.suite, " ", CellText(job.cell));
    if (own_ == 0) own_ = AddRun(store_, run_);
    if (const auto cell = FindCell(store_, own_, job.suite, job.cell)) return *cell;
    if (!matrix_) matrix_ = ParseMatrix(run_.matrix_text, run_.matrix_path);
    const bool must_run = !matrix_->ok() || (*matrix_)->MustRun(run_.tier, job.cell);
    return AddCell(store_, own_, run_.axes, {job.suite, job.cell, job.shards, must_run});
  }

  // A cached result repeats the timings of the run that made it, which must count only once. A pull
  // request's copy does not count as the main line's.
  void DropKnownTimings(int64_t cell, JobResult& job) {
    for (CaseResult& result : job.cases) {
      if (result.metrics.empty()) continue;
      const int64_t test = FindTest(store_, result.path, result.name).value_or(0);
      std::erase_if(result.metrics, [&](const auto& metric) {
        return IsTiming(metric.first) &&
               store_.Number(
                   "SELECT 1 FROM cells CROSS JOIN metrics ON cell = cells.id CROSS JOIN origins "
                   "USING (run) WHERE identity = (SELECT identity FROM cells WHERE id = ?1) AND "
                   "test = ?2 AND name = ?3 AND samples = ?4 AND (change = ?5 OR change = '') AND "
                   "ref IN (?6, '', (SELECT value FROM facts WHERE name = 'main_branch')) "
                   "ORDER BY run DESC LIMIT 1",
                   cell, test, metric.first, std::as_bytes(std::span(metric.second)),
                   run_.origin.Change(), run_.origin.ref);
      });
    }
  }

  // Format 1 marked a whole report by what is now the start of its jobs' ids, as in "START #2".
  bool IsNew(int64_t run, const std::string& id) {
    return !store_.Number("SELECT 1 FROM ingested WHERE run = ? AND digest = ?", run,
                          id.substr(0, id.rfind(" #"))) &&
           store_.Execute("INSERT OR IGNORE INTO ingested VALUES (?, ?)", run, id) > 0;
  }

  Database& store_;
  Run run_;              // whole only for reports
  int64_t planned_ = 0;  // its row, or for reports that of their commit's planned run
  int64_t own_ = 0;      // the run of reports that no plan has a cell for
  std::optional<absl::StatusOr<Matrix>> matrix_;
  Receipt receipt_;
};

}  // namespace

absl::StatusOr<Receipt> Merge(Database& store, const Records& records) {
  Merger merger(store);
  ABSL_RETURN_IF_ERROR(store.Write([&] { return records(merger); }));
  return merger.TakeReceipt();
}

}  // namespace gauntlet::matrix
