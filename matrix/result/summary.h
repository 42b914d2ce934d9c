// Sums up a cell from its jobs, with no database. The store keeps these same sums.

#ifndef MATRIX_RESULT_SUMMARY_H_
#define MATRIX_RESULT_SUMMARY_H_

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "matrix/result/result.h"

namespace gauntlet::matrix {

// A cell's cases by status and evidence.
struct Tally {
  int32_t& At(Status status, Evidence evidence) {
    return cases[static_cast<int>(status)][static_cast<int>(evidence)];
  }
  Counts ByStatus() const;
  // Without the skipped and refused cases.
  std::map<Evidence, int64_t> ByEvidence() const;
  // The weakest among the cases that did something.
  Evidence WeakestEvidence() const;

  std::array<std::array<int32_t, kEvidenceNames.size()>, kStatusNames.size()> cases{};
};

// Where two jobs of a cell have the same test, the result with the greater rank stays. That is the
// more alarming one, except that a pass outranks a fault of the runner.
inline std::pair<Status, Evidence> RankOf(const CaseResult& result) {
  const bool is_runners_fault = result.status == Status::kFailed && !result.faulty_runner.empty();
  return {is_runners_fault ? Status::kRefused : result.status, result.evidence};
}

// What a cell's summary needs to know of one job, besides the tally of its cases.
struct JobSummary {
  int shard = 0;
  Evidence best_evidence = Evidence::kNone;
  double started = 0;
  double seconds = 0;
  std::string device;
  std::string driver;
  std::string notes;    // one to a line
  std::string caveats;  // likewise
  std::string partition;
};

// The sum of a cell's jobs so far. The store keeps it, so that adding a job reads no other job.
struct JobTotals {
  void Add(const JobSummary& job);

  std::set<int> delivered;  // shards
  std::set<std::string> partitions;
  std::set<std::string> notes;
  std::set<std::string> caveats;
  double seconds = 0;
  double finished = 0;
  std::string device;
  std::string driver;
};

// Gathers what a job's cases say of the job, one case at a time.
class JobSummarizer {
 public:
  void Add(const CaseResult& result);
  // For a case that another job of the cell has too.
  void AddOverlap(const CaseResult& result) { overlaps_ += result.name != kProcessCase; }

  // Also fills in what `job` leaves open: its duration, device and driver, and notes on overlaps
  // and on metrics that are no numbers.
  JobSummary Finish(JobResult& job) const;

 private:
  int64_t overlaps_ = 0;
  double seconds_ = 0;
  std::vector<std::string> bad_metric_notes_;
  std::set<std::string> caveats_;
  std::string device_;
  std::string driver_;
};

// The result has no cases.
CellResult Summarize(const PlannedCell& planned, const JobTotals& jobs, const Tally& tally);

// Each planned cell with its cases, the most alarming first. A job outside the plan is passed over.
std::vector<CellResult> Summarize(std::span<const PlannedCell> plan, std::vector<JobResult> jobs);

}  // namespace gauntlet::matrix

#endif  // MATRIX_RESULT_SUMMARY_H_
