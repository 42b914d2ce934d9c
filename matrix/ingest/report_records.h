// A report from elsewhere, as records.

#ifndef MATRIX_INGEST_REPORT_RECORDS_H_
#define MATRIX_INGEST_REPORT_RECORDS_H_

#include <functional>
#include <optional>
#include <string>

#include "matrix/formats/report.h"
#include "matrix/spec/matrix.h"
#include "matrix/store/records.h"

namespace gauntlet::matrix {

// The tier of reports that are given none.
inline constexpr char kIngestedTier[] = "ingested";

// What a report does not say of itself. A result file or a store needs none of it.
struct IngestOptions {
  Revision revision;
  Origin origin;
  // Which fields the user gave. Those also override what a result file or a store says.
  bool gave_commit = false;
  bool gave_ref = false;
  bool gave_pull_request = false;
  std::string tier;
  std::string suite;
  Cell cell;
  int shard = 0;
  int shards = 1;
  int exit_status = 0;  // of the process that wrote the report
  std::string device;
  std::optional<Matrix> matrix;  // for its waivers, refusals and must_run
};

struct ReportObserver {
  // Is given each case as the report has it, before refusals and waivers.
  std::function<void(std::string_view suite, const Cell&, const CaseResult&)> on_case;
  std::function<void(std::string_view)> on_note;
};

// `store` says which run the report belongs to, and so which matrix file applies. Call these inside
// a transaction of it.
absl::Status ReadReport(Database& store, const IngestOptions& options, const Path& path,
                        Format format, const ReportObserver& observer, RecordSink& sink);

// The failure that stands for a report which cannot be read.
absl::Status MarkUnreadable(Database& store, const IngestOptions& options, const Path& path,
                            std::string_view why, RecordSink& sink);

}  // namespace gauntlet::matrix

#endif  // MATRIX_INGEST_REPORT_RECORDS_H_
