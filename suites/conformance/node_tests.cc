#include "suites/conformance/node_tests.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "engine/base/status.h"
#include "engine/onnx/operators.h"
#include "engine/reference/compare.h"
#include "engine/reference/run_reference.h"
#include "installed_node_tests.h"

namespace gauntlet::conformance {
namespace {

// What onnx.backend.test asks of a runtime.
constexpr double kAbsolute = 1e-7;
constexpr double kRelative = 1e-3;

Outcome FromError(const absl::Status& error, const std::string& folder) {
  return {absl::IsUnimplemented(error) ? Outcome::Kind::kRefused : Outcome::Kind::kWrong,
          absl::StrReplaceAll(error.message(), {{folder + "/model.onnx: ", ""}, {"\n  ", " "}})};
}

}  // namespace

absl::StatusOr<std::map<std::string, std::vector<std::string>>> NodeTestsByOperator() {
  const char* given = std::getenv("ONNX_NODE_TESTS");
  const std::string root = given != nullptr ? given : kInstalledNodeTests;
  std::map<std::string, std::vector<std::string>> groups;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(root, error)) {
    if (!entry.is_directory()) continue;
    ASSIGN_OR_RETURN(const std::vector<std::string> operators,
                     OperatorsOfModel(entry.path() / "model.onnx"));
    const bool is_expanded = absl::StrContains(entry.path().filename().native(), "_expanded");
    groups[is_expanded || operators.empty() ? kExpandedGroup : operators.back()].push_back(
        entry.path());
  }
  if (groups.empty()) {
    return absl::NotFoundError(absl::StrCat("there are no tests in ", root,
                                            "; set ONNX_NODE_TESTS to the folder ",
                                            "onnx/backend/test/data/node of an onnx package"));
  }
  for (auto& [op, folders] : groups) std::ranges::sort(folders);
  return groups;
}

Outcome Judge(const std::string& folder, const RunDataSet& run, double rounding) {
  const absl::StatusOr<ModelCase> test = ReadCase(folder);
  if (!test.ok()) return FromError(test.status(), folder);
  if (test->data_sets.empty()) return {Outcome::Kind::kWrong, "it has no data set"};
  for (const DataSet& data : test->data_sets) {
    const absl::StatusOr<std::vector<Tensor>> outputs = run(*test->program, data);
    if (!outputs.ok()) return FromError(outputs.status(), folder);
    if (const auto difference =
            FirstDifference(*outputs, data.outputs, {kAbsolute, kRelative, rounding})) {
      return {Outcome::Kind::kWrong, *difference};
    }
  }
  return {};
}

Outcome JudgeOnReference(const std::string& folder) {
  return Judge(folder, [](const Program& program, const DataSet& data) {
    return RunReference(program, data.inputs);
  });
}

}  // namespace gauntlet::conformance
