// What the readers of all report formats have in common.

#ifndef MATRIX_FORMATS_REPORT_H_
#define MATRIX_FORMATS_REPORT_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/base/files.h"
#include "matrix/result/result.h"

namespace gauntlet::matrix {

using CaseSink = std::function<absl::Status(CaseResult)>;

struct ReportRemarks {
  std::vector<std::string> notes;     // worth showing
  std::vector<std::string> problems;  // the report must not count as a pass
  // The exit status that its tool gives for failed tests, if the report shows which tool that is.
  std::optional<int> failure_status;
};

enum class Format { kJunit, kBuildEvents, kBenchmarks, kResultFile, kOtherXml, kOtherJson };

// Judges by the start of the file. Anything that is neither JSON nor clearly other XML counts as
// JUnit, whose reader then reports what is wrong. Only regular files are accepted.
absl::StatusOr<Format> FormatOf(const Path& path);

// In lower case, with its dot.
std::string ExtensionOf(const Path& path);

// Adds a report's cases and notes to `job`. Returns the problems that stop it counting as a pass.
using ReportReader = absl::StatusOr<ReportRemarks> (*)(const Path&, const CaseSink&);
std::vector<std::string> CollectCases(ReportReader read, const Path& report, JobResult& job);

}  // namespace gauntlet::matrix

#endif  // MATRIX_FORMATS_REPORT_H_
