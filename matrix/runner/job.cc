#include "matrix/runner/job.h"

#include <set>

#include "absl/strings/str_join.h"
#include "engine/target/target.h"
#include "matrix/base/status.h"
#include "matrix/properties.h"
#include "matrix/runner/bazel_test_environment.h"
#include "matrix/runner/check_program.h"
#include "matrix/spec/placeholders.h"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

Environment EnvironmentFor(const Matrix& matrix, const Suite& suite, const Job& job,
                           const Placement& placement) {
  const Evidence best_evidence = placement.machine->BestEvidence(suite, job.cell);
  Environment environment;
  for (const Axis& axis : matrix.axes) environment[EnvironmentNameOf(axis.name)];
  for (const char* name :
       {"GTEST_OUTPUT", "GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_SHARD_STATUS_FILE",
        "TEST_TOTAL_SHARDS", "TEST_SHARD_INDEX", "TEST_SHARD_STATUS_FILE", "GAUNTLET_TOKEN"}) {
    environment[name];
  }
  if (job.shards > 1) {
    environment["TEST_TOTAL_SHARDS"] = environment["GTEST_TOTAL_SHARDS"] = absl::StrCat(job.shards);
    environment["TEST_SHARD_INDEX"] = environment["GTEST_SHARD_INDEX"] = absl::StrCat(job.shard);
  }
  environment["XML_OUTPUT_FILE"] = environment["GAUNTLET_JUNIT"] = placement.junit_file();
  environment["TEST_PREMATURE_EXIT_FILE"] = placement.premature_exit_file();
  environment["TEST_TMPDIR"] = placement.tmp_folder();
  environment[kEvidenceVariable] = NameOf(best_evidence);
  if (best_evidence == Evidence::kInterpreted) environment[kInterpretVariable] = "1";
  environment[kExclusiveVariable] = placement.exclusive ? "1" : "0";
  // A cell must not find a GPU of its model that it was not given, such as one with another driver.
  const std::string_view model = ValueOf(job.cell, kGpuAxis);
  if (!placement.gpus.empty() || model == kCpu || placement.machine->Has(model) ||
      (model.empty() && !suite.gpus.empty())) {
    environment["CUDA_VISIBLE_DEVICES"] = absl::StrJoin(
        placement.gpus, ",", [](std::string* out, const Gpu* gpu) { *out += gpu->uuid; });
  }
  for (const auto& [axis, value] : job.cell) environment[EnvironmentNameOf(axis)] = value;
  return environment;
}

}  // namespace

std::string Job::Title() const {
  return absl::StrCat(suite, " ", CellText(cell),
                      shards > 1 ? absl::StrCat(" shard ", shard + 1, "/", shards) : "");
}

std::vector<Job> JobsOf(std::span<const PlannedCell> plan) {
  std::vector<Job> jobs;
  for (const PlannedCell& planned : plan) {
    for (int shard = 0; shard < planned.shards; ++shard) {
      jobs.push_back({planned, shard});
      jobs.back().estimated_seconds /= planned.shards;
    }
  }
  return jobs;
}

Cell PlaceholdersOf(const Job& job, const Placement& placement) {
  // An axis that is named like one of these placeholders takes its place.
  Cell values = job.cell;
  values.insert({{"junit", placement.junit_file()},
                 {"out", placement.out_folder()},
                 {"shard", absl::StrCat(job.shard)},
                 {"shard_number", absl::StrCat(job.shard + 1)},
                 {"shards", absl::StrCat(job.shards)},
                 {"suite", job.suite}});
  return values;
}

absl::StatusOr<ProcessSpec> ProcessFor(const Matrix& matrix, const Launch& launch, const Job& job,
                                       const Placement& placement) {
  ABSL_ASSIGN_OR_RETURN(const Suite* suite, matrix.FindSuite(job.suite));
  ABSL_RETURN_IF_ERROR(MakeFolder(placement.out_folder()));
  ABSL_RETURN_IF_ERROR(MakeFolder(placement.tmp_folder()));
  const Cell values = PlaceholdersOf(job, placement);
  ProcessSpec spec{.directory = launch.directory,
                   .environment = EnvironmentFor(matrix, *suite, job, placement),
                   .timeout_seconds = suite->timeout_seconds};
  // The variables that identify the cell and shard override the rule's own.
  spec.environment.insert(launch.environment.begin(), launch.environment.end());
  if (!launch.label.empty()) {
    ABSL_RETURN_IF_ERROR(AddBazelTestEnvironment(launch, placement, spec));
  }
  if (!launch.program.empty()) spec.arguments.push_back(launch.program);
  spec.arguments.insert(spec.arguments.end(), launch.arguments.begin(), launch.arguments.end());
  if (launch.program.empty() && !suite->models.globs.empty())
    spec.arguments.push_back(CheckProgram());
  for (const std::string& argument : suite->run) {
    ABSL_ASSIGN_OR_RETURN(spec.arguments.emplace_back(), FillPlaceholders(argument, values));
  }
  for (const auto& [name, value] : suite->environment) {
    ABSL_ASSIGN_OR_RETURN(spec.environment[name], FillPlaceholders(value, values));
  }
  if (!launch.library_folders.empty()) {
    const std::string rest = VariableOf(spec, "LD_LIBRARY_PATH").value_or("");
    spec.environment["LD_LIBRARY_PATH"] =
        absl::StrCat(absl::StrJoin(launch.library_folders, ":",
                                   [](std::string* out, const Path& folder) { *out += folder; }),
                     rest.empty() ? "" : ":", rest);
  }
  return spec;
}

bool ClearScratch(const Placement& placement) {
  const std::set<Path> kept = {placement.scratch, placement.out_folder(), placement.tmp_folder()};
  std::error_code error;
  for (const Path& folder : kept) {
    if (std::filesystem::is_symlink(folder, error)) return false;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
      if (!error && !kept.contains(entry.path())) std::filesystem::remove_all(entry.path(), error);
    }
    if (error) return false;
  }
  return true;
}

std::set<std::string> TestsToRepeat(std::span<const CaseResult> cases) {
  std::set<std::string> tests;
  for (const CaseResult& result : cases) {
    if (result.status == Status::kFailed && result.symptoms.empty()) return {};
    if (result.status == Status::kFailed || result.status == Status::kMissing)
      tests.insert(result.UnitId());
  }
  return tests;
}

}  // namespace gauntlet::matrix
