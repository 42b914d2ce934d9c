// JUnit XML as real tools write it. junit_reader.cc states how each ambiguity is read.

#ifndef MATRIX_FORMATS_JUNIT_H_
#define MATRIX_FORMATS_JUNIT_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/base/files.h"
#include "matrix/formats/report.h"
#include "matrix/result/result.h"

namespace gauntlet::matrix {

// Properties by which one file can speak of several cells.
inline constexpr char kSuiteProperty[] = "gauntlet.suite";
inline constexpr char kCellProperty[] = "gauntlet.cell";

// A crash, a hang or a test that never ran, none of which JUnit has a word for.
inline constexpr char kFatalProperty[] = "gauntlet.fatal";
// The message of a test that GoogleTest calls completed, though its environment kept it from
// starting.
inline constexpr std::string_view kNeverStarted =
    "never started, though the report calls it completed";
// The problem of a report without a case.
inline constexpr std::string_view kEmptyReport = "the report holds no test case";

struct JunitIdentity {
  std::string path;
  std::string name;
};
// The identity that ReadJunit gives <testcase classname name> in <testsuite name="suite">. Adapters
// use it too, so a test has one identity however its result arrives.
JunitIdentity IdentityInJunit(std::string_view suite, std::string_view classname,
                              std::string_view name);

// Streams the cases, without evidence, in memory that does not grow with their size.
absl::StatusOr<ReportRemarks> ReadJunit(const Path& path, const CaseSink& sink);

// One <testsuite> per cell, which ReadJunit reads back. A missing cell is an error.
std::string WriteJunit(std::span<const CellResult> cells);
// For a process within a cell, whose report names no suite and no cell.
std::string WriteJunitOfCases(std::span<const CaseResult> cases);

struct JunitTime {
  double seconds = 0;
  bool doubtful = false;  // "1,078", or not a number at all
};
JunitTime ParseJunitTime(std::string_view text);

}  // namespace gauntlet::matrix

#endif  // MATRIX_FORMATS_JUNIT_H_
