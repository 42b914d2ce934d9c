#include "matrix/runner/job_result.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/formats/benchmarks.h"
#include "matrix/formats/junit.h"
#include "matrix/properties.h"
#include "matrix/result/attempts.h"
#include "matrix/result/rules.h"
#include "matrix/result/summary.h"

namespace gauntlet::matrix {
namespace {

constexpr size_t kLogOfPassingJob = size_t{4} << 10;
constexpr size_t kMostNotes = 5;

// Those that are named like reports.
std::set<Path> CandidatesIn(const Placement& placement) {
  std::set<Path> files;
  std::error_code error;
  if (std::filesystem::exists(placement.junit_file(), error)) files.insert(placement.junit_file());
  for (std::filesystem::recursive_directory_iterator entry(placement.out_folder(), error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string extension = ExtensionOf(entry->path());
    if ((extension == ".xml" || extension == ".json") && !IsFolder(entry->path()))
      files.insert(entry->path());
  }
  return files;
}

// Returns how many reports there were.
int ReadReports(const Placement& placement, DriverFindings& findings, JobResult& result) {
  int reports = 0;
  for (const Path& file : CandidatesIn(placement)) {
    if (findings.own_reports.contains(file)) continue;
    const absl::StatusOr<Format> format = FormatOf(file);
    const bool is_xml = ExtensionOf(file) == ".xml";
    if (!format.ok()) {
      findings.problems.push_back(absl::StrReplaceAll(format.status().message(),
                                                      {{file.string(), file.filename().string()}}));
    } else if (file == placement.junit_file() || *format == Format::kBenchmarks ||
               (is_xml && *format == Format::kJunit)) {
      for (std::string& problem : CollectCases(is_xml ? ReadJunit : ReadBenchmarks, file, result))
        findings.problems.push_back(std::move(problem));
    } else {
      if (result.notes.size() < kMostNotes)
        result.notes.push_back(FirstLine(file.filename().string()) +
                               " in {out} is no report, and was not read");
      continue;
    }
    ++reports;
  }
  return reports;
}

CaseResult CommandCase(const ProcessExit& exit, std::string_view log) {
  CaseResult result{.name = std::string(kCommandCase), .seconds = exit.seconds};
  if (exit.code == 0) return result;
  log = absl::StripTrailingAsciiWhitespace(log);
  result.Fail(absl::StrCat("exited with status ", exit.code, log.empty() ? "" : ": ",
                           FirstLine(log.substr(log.rfind('\n') + 1), 400)));
  result.log = Abridge(log, 8 << 10);
  return result;
}

// Without an adapter, we do not know which exit status means failed tests. So failed cases explain
// any status but a crash's. The gate still notices one that differs from the base's.
void JudgePlainExit(const Suite& suite, const Placement& placement, int reports,
                    bool promises_report, DriverFindings& findings, JobResult& result) {
  const ProcessExit& exit = findings.last_exit;
  const bool premature = IsFile(placement.premature_exit_file());
  const bool by_status_alone = reports == 0 && !promises_report && !premature;
  const bool explained =
      exit.code == 0 || (exit.code == findings.failure_status.value_or(exit.code) &&
                         (by_status_alone || HasFailure(result)));
  if (!exit.started || exit.timed_out || exit.signal != 0 || !explained) {
    findings.problems.insert(findings.problems.begin(), DescribeExit(exit, suite.timeout_seconds));
  } else if (premature) {
    findings.problems.emplace_back("exited before its last test had ended");
  } else if (by_status_alone) {
    result.cases.push_back(CommandCase(exit, result.log));
  } else if (reports == 0) {
    findings.problems.emplace_back("exited with status 0, but wrote no report");
  }
}

// A benchmark's file describes tests that the framework has reported too, and two programs under
// CTest may have a test of one name.
void JoinCasesOfOneTest(JobResult& job) {
  std::map<std::string, size_t> positions;
  std::vector<CaseResult> joined;
  int overlaps = 0;
  for (CaseResult& result : job.cases) {
    const auto [position, added] = positions.emplace(result.id(), joined.size());
    if (added) {
      joined.push_back(std::move(result));
      continue;
    }
    overlaps += result.metrics.empty();
    CaseResult& kept = joined[position->second];
    if (RankOf(result) > RankOf(kept)) std::swap(result, kept);
    kept.metrics.merge(result.metrics);
    kept.properties.merge(result.properties);
    kept.symptoms.insert(kept.symptoms.end(), result.symptoms.begin(), result.symptoms.end());
    kept.fatal |= result.fatal;
  }
  job.cases = std::move(joined);
  if (overlaps > 0)
    job.notes.push_back(absl::StrCat("overlap: ", Count(overlaps, "test"),
                                     " also in another report, counted once"));
}

// A test may load another driver than the probe did, as through its own LD_LIBRARY_PATH.
void ConfirmDriver(const Facts& needs, CaseResult& test) {
  if (needs.empty() || test.evidence != Evidence::kRan) return;
  for (const auto& [name, used] : FactsOfDriver(test.Property(property::kDriver))) {
    if (!needs.contains(name) || Meets(used, needs.at(name))) continue;
    test.evidence = Evidence::kNone;
    test.Fail(absl::StrCat("ran with ", name, " ", used, ", but the cell needs ", needs.at(name)));
  }
}

// Replaces the folders in messages by fixed names, so that a failure reads the same in a worktree,
// in a bundle and on another runner.
void NameFoldersAlike(const Placement& placement, const Path& directory, JobResult& job) {
  if (!HasFailure(job) && std::ranges::all_of(job.cases, [](const CaseResult& result) {
        return result.attempts.empty();
      }))
    return;
  std::error_code ignored;
  Path start = std::filesystem::weakly_canonical(directory, ignored);
  if (!start.has_filename()) start = start.parent_path();
  Path top = start;
  while (top.has_relative_path() && !std::filesystem::exists(top / ".git", ignored))
    top = top.parent_path();
  std::vector<std::pair<std::string, std::string>> names = {{placement.scratch, "/tmp/scratch"}};
  for (const Path& folder : {start, top}) {
    if (folder.has_relative_path()) names.emplace_back(folder, "<checkout>");
  }
  const auto rename = [&](std::vector<Symptom>& symptoms) {
    for (Symptom& symptom : symptoms) absl::StrReplaceAll(names, &symptom.message);
  };
  for (CaseResult& result : job.cases) {
    rename(result.symptoms);
    for (Attempt& attempt : result.attempts) rename(attempt.symptoms);
  }
}

}  // namespace

bool Mentions(const Suite& suite, std::string_view placeholder) {
  const auto has_it = [&](const std::string& text) {
    return absl::StrContainsIgnoreCase(text, placeholder);
  };
  return std::ranges::any_of(suite.run, has_it) ||
         std::ranges::any_of(suite.environment,
                             [&](const auto& entry) { return has_it(entry.second); });
}

JobResult ResultOf(const Matrix& matrix, const Job& job, const Placement& placement,
                   const Path& directory, bool may_write_no_report, DriverFindings findings) {
  const Suite& suite = **matrix.FindSuite(job.suite);
  const Machine& machine = *placement.machine;
  JobResult result{.suite = job.suite,
                   .cell = job.cell,
                   .shard = job.shard,
                   .best_evidence = machine.BestEvidence(suite, job.cell),
                   .exit_codes = std::move(findings.exit_codes),
                   .seconds = findings.seconds,
                   .host = machine.host,
                   .log = std::move(findings.log),
                   .notes = std::move(findings.notes),
                   .cases = std::move(findings.cases),
                   .partial = findings.has_inventory && !job.only.empty(),
                   .partition = std::move(findings.partition)};
  if (!placement.gpus.empty()) {
    result.device = placement.gpus[0]->device;
    result.driver = machine.driver;
  }
  const int reports = ReadReports(placement, findings, result);
  const bool promises_report =
      (!suite.bazel.empty() && !may_write_no_report) || Mentions(suite, "{junit}");
  if (!findings.has_inventory)
    JudgePlainExit(suite, placement, reports, promises_report, findings, result);
  JoinCasesOfOneTest(result);
  AddProblems(findings.problems, result);
  NameFoldersAlike(placement, directory, result);
  const bool was_one_command =
      findings.has_inventory && !promises_report && !Mentions(suite, "{out}");
  const Facts needs = DemandsOf(suite, job.cell).needs;
  for (CaseResult& test : result.cases) {
    test.properties.erase(kWaiverProperty);
    ConfirmEvidence(result, !machine.gpus.empty(), test);
    ConfirmDriver(needs, test);
    ApplyRefusals(matrix.refusals, job.suite, job.cell, test);
    MarkInfrastructureFault(matrix.infrastructure, machine.host, test);
    if (was_one_command && test.status == Status::kFailed)
      test.properties[kWholeCommandProperty] = "1";
  }
  const auto is_notable = [](const CaseResult& test) { return test.status >= Status::kFlaky; };
  if (std::ranges::none_of(result.cases, is_notable))
    result.log = Abridge(result.log, kLogOfPassingJob);
  return result;
}

}  // namespace gauntlet::matrix
