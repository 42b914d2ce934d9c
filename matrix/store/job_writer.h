// Writes a job's cases into a cell, and keeps the cell's summary up to date. Call these inside
// Database::Write.

#ifndef MATRIX_STORE_JOB_WRITER_H_
#define MATRIX_STORE_JOB_WRITER_H_

#include <cstdint>

#include "matrix/result/summary.h"
#include "matrix/store/database.h"

namespace gauntlet::matrix {

// Adds one more job to a cell, case by case. Where two jobs have the same test, RankOf says which
// result counts, and the other is kept aside.
class JobWriter {
 public:
  JobWriter(Database& store, int64_t cell);
  void Add(const CaseResult& result);

  // `job` says everything but the cases. Returns it as stored, with the notes that its cases gave.
  JobResult Finish(JobResult job);

 private:
  Database& store_;
  int64_t cell_;
  int64_t job_;
  Tally tally_;
  int64_t outcomes_ = 0;  // what this job adds to the cell's
  JobSummarizer summarizer_;
  std::string runner_fault_note_;
};

// Moves the content of its artifacts to the folder beside the store.
void StoreArtifacts(Database& store, int64_t cell, JobResult& job);

// Results that this job's cases had outranked count again.
void RemoveJob(Database& store, int64_t cell, int64_t job);

}  // namespace gauntlet::matrix

#endif  // MATRIX_STORE_JOB_WRITER_H_
