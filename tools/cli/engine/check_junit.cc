#include "tools/cli/engine/check_junit.h"

#include <cstdlib>
#include <vector>

#include "absl/strings/str_cat.h"
#include "matrix/base/files.h"
#include "matrix/formats/junit.h"
#include "matrix/properties.h"
#include "support/write_file.h"

namespace gauntlet::cli {
namespace {

std::string VariableOrEmpty(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

// "outputs", or "outputs[dtype=fp16]" with what sets it apart within the matrix's own cell.
std::string CaseNameOf(const matrix::Run& run, const matrix::Cell& cell) {
  matrix::Cell own = matrix::WithoutDefaults(cell, run.axes);
  std::erase_if(own, [](const auto& setting) {
    return VariableOrEmpty(matrix::EnvironmentNameOf(setting.first)) == setting.second;
  });
  return own.empty() ? "outputs" : absl::StrCat("outputs[", matrix::CellText(own), "]");
}

// Timings beside other cells on one GPU would mislead.
bool SharesAGpu(const matrix::Cell& cell) {
  return cell.at("gpu") != "cpu" && VariableOrEmpty(matrix::kExclusiveVariable) == "0";
}

absl::Status AddToReportOfCell(const CheckOutcome& outcome, const std::string& path,
                               bool was_asked_for) {
  // A script may call `check` more than once.
  std::vector<matrix::CaseResult> cases;
  if (matrix::IsFile(path)) {
    matrix::ReadJunit(path, [&](matrix::CaseResult earlier) {
      cases.push_back(std::move(earlier));
      return absl::OkStatus();
    }).IgnoreError();
  }
  for (matrix::CaseResult& earlier : cases) {
    const std::string_view level = earlier.Property(matrix::property::kEvidence);
    earlier.evidence = matrix::EnumNamed<matrix::Evidence>(matrix::kEvidenceNames, level)
                           .value_or(earlier.evidence);
  }
  for (const matrix::CellResult& cell : outcome.results) {
    matrix::CaseResult& result = cases.emplace_back(cell.cases.front());
    result.path = cell.suite;
    result.name = CaseNameOf(outcome.run, cell.cell);
    // Tests share a kernel cache, so this says more about their order than about the model.
    result.metrics.erase("compile_ms");
    if (SharesAGpu(cell.cell)) result.metrics.erase("latency_ms");
    // Without a report, such a suite is a single case. Waivers of that case must keep applying.
    if (!was_asked_for && result.status == matrix::Status::kFailed)
      result.properties[matrix::kWholeCommandProperty] = "1";
  }
  return WriteFileAndFolder(path, WriteJunitOfCases(cases));
}

}  // namespace

absl::Status WriteCheckJunit(const CheckOutcome& outcome, const std::string& path) {
  const std::string of_cell = VariableOrEmpty("GAUNTLET_JUNIT");
  // A test that calls `check` has its own verdict, and its framework writes the report.
  const bool is_within_a_test = !VariableOrEmpty("PYTEST_CURRENT_TEST").empty();
  if (path.empty() && (of_cell.empty() || is_within_a_test)) return absl::OkStatus();
  if (path.empty() || path == of_cell) return AddToReportOfCell(outcome, of_cell, !path.empty());
  std::vector<matrix::CellResult> cells(outcome.results.begin(), outcome.results.end());
  for (matrix::CellResult& cell : cells) {
    cell.cases.front().path = cell.suite;
    cell.cases.front().name = CaseNameOf(outcome.run, cell.cell);
  }
  return WriteFileAndFolder(path, WriteJunit(cells));
}

}  // namespace gauntlet::cli
