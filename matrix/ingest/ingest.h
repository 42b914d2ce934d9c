// Turns files into records, and hands them to a store: JUnit XML, Bazel's build events, benchmarks'
// JSON, result files and other stores, told apart by their content.

#ifndef MATRIX_INGEST_INGEST_H_
#define MATRIX_INGEST_INGEST_H_

#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "matrix/base/files.h"
#include "matrix/ingest/report_records.h"
#include "matrix/store/keeper.h"

namespace gauntlet::matrix {

struct IngestTotals {
  Counts counts;  // of the cases that were read, each once per run, as their reports have them
  std::set<std::string> runs;  // the ids of those that came from other stores
  int files = 0;
  int duplicates = 0;  // files that were stored already
  std::vector<std::string> notes;
};

// Replaces each folder by the reports in it. An empty folder is kept, so that it is reported as a
// bad file.
std::vector<Path> ExpandFolders(const std::vector<std::string>& arguments);

class Ingester {
 public:
  Ingester(Keeper& keeper, IngestOptions options) : keeper_(keeper), options_(std::move(options)) {
    options_.origin.confined = keeper.Confines();
  }

  // A report is stored whole or not at all. An unreadable one is stored as a failure, until a
  // readable file with the same path replaces it. A damaged result file keeps its undamaged jobs. A
  // store is checked whole before any of it is taken.
  absl::Status Ingest(const Path& path);
  const IngestTotals& totals() const { return totals_; }

 private:
  absl::Status IngestReport(const Path& path, Format format);
  absl::Status IngestResultFile(const Path& path);
  absl::Status IngestStore(const Path& path);
  absl::Status IngestRun(Database& other, int64_t row);
  absl::Status Keep(const Path& path, const Records& records);
  void AddContent(const std::string& store_path, Artifact& artifact);
  void Relabel(const Path& path, Run& run);
  // `scope` tells apart the results of one test and cell that are not attempts at one case.
  void CountCase(std::string_view scope, std::string_view suite, const Cell& cell,
                 const CaseResult& result);
  void KeepCounts();

  Keeper& keeper_;
  IngestOptions options_;
  IngestTotals totals_;
  absl::flat_hash_map<uint64_t, Status> counted_;
  absl::flat_hash_map<std::string, std::string> suffixes_;  // that Relabel gave runs, by their ids
  // Of the file being read.
  std::vector<std::pair<uint64_t, Status>> pending_;
  Receipt receipt_;
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_INGEST_INGEST_H_
