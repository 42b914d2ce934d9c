// What GoogleTest and CTest print, and the events of our pytest plug-in. The cases that come of it
// can be stored, and compared with other failures.

#include <algorithm>

#include "absl/strings/str_split.h"
#include "matrix/adapters/adapter.h"
#include "matrix/adapters/ctest_output.h"
#include "matrix/adapters/google_test_output.h"
#include "matrix/base/status.h"
#include "matrix/history/sameness.h"
#include "matrix/result/result_file.h"
#include "support/write_file.h"
#include "tools/fuzz/fuzz.h"

namespace gauntlet::fuzz {
namespace {

using matrix::CaseResult;

std::vector<CaseResult> CasesOfPytest(const std::string& events) {
  matrix::Inventory inventory({});
  const matrix::Path folder = ScratchFolder() / "pytest";
  const auto adapter = matrix::MakePytestAdapter({.folder = folder}, inventory);
  DemandOk(adapter->Running({}).status());
  // The adapter has the file open already.
  std::filesystem::resize_file(folder / "1/events", 0);
  DemandOk(AppendToFile(folder / "1/events", events));
  adapter->ProcessEnded({});
  std::vector<CaseResult> cases = inventory.TakeCases("it never ran");
  adapter->Complete(cases);
  return cases;
}

std::vector<CaseResult> CasesOfLines(std::string output) {
  // The sources that a failure names are read, and must stay within the scratch folder.
  std::ranges::replace(output, '/', '_');
  std::vector<CaseResult> cases;
  matrix::GoogleTestOutput google_test;
  for (const std::string_view line : absl::StrSplit(output, '\n')) google_test.Read(line);
  for (const auto& test : google_test.ended()) {
    matrix::AddGoogleTestSymptoms(ScratchFolder(), cases.emplace_back(test.result));
    matrix::AttachOutput(test.output, cases.back());
  }
  return cases;
}

}  // namespace

absl::Status Try(const std::string& input) {
  std::vector<CaseResult> cases =
      input.starts_with('{') ? CasesOfPytest(input) : CasesOfLines(input);
  for (const std::string_view text : absl::StrSplit(input, '\n')) {
    const matrix::CtestLine line = matrix::ParseCtestLine(text);
    if (line.kind != matrix::CtestLine::Kind::kEnded) continue;
    cases.push_back(matrix::CtestVerdict(line.text, "name"));
  }
  for (CaseResult& result : cases) {
    if (result.name.empty()) result.name = "name";
    DemandOk(matrix::DecodeCase(matrix::EncodeCase(result)).status());
    const matrix::Attempt failure{.message = result.message, .symptoms = result.symptoms};
    matrix::CompareFailures({.message = input}, failure);
  }
  return cases.empty() ? matrix::Invalid("no test is in it") : absl::OkStatus();
}

}  // namespace gauntlet::fuzz
