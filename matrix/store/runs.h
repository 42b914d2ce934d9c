// Queries of the store's runs. Call them inside Database::Read or Write, which report any failure.

#ifndef MATRIX_STORE_RUNS_H_
#define MATRIX_STORE_RUNS_H_

#include <optional>
#include <string>
#include <vector>

#include "matrix/os/git.h"
#include "matrix/result/result.h"
#include "matrix/store/database.h"

namespace gauntlet::matrix {

struct RunInfo {
  // False for ad hoc runs, and for those that only serve another run.
  bool SpeaksForCommit() const { return kind == RunKind::kTier || kind == RunKind::kIngested; }
  // `viewer` is as Origin::Change gives it.
  bool CountsFor(std::string_view viewer) const { return change.empty() || change == viewer; }

  int64_t row = 0;
  std::string id;
  RunKind kind = RunKind::kAdHoc;
  Revision revision;
  std::string tier;
  bool default_tier = false;
  std::string parent;
  double created = 0;
  double updated = 0;
  std::string ref;
  int pull_request = 0;
  std::string change;
  int generation = 0;
  double position = 0;  // in its line
};

// The runs that make up one history: the main line, or one other ref.
struct Line {
  bool Has(const RunInfo& run) const {
    return (run.change.empty() || has_changes) && (run.ref == ref || (is_main && run.ref.empty()));
  }

  std::string ref;  // empty for a main line whose branch is not known
  bool is_main = true;
  // Whether the line includes runs that count for only one change. It does only if the ref has no
  // others.
  bool has_changes = false;
};

// The main line for an empty `ref`.
Line LineOf(Database& store, const std::string& ref = "");

// All of these are newest first.
std::vector<RunInfo> AllRuns(Database& store);
// For the main line, this also returns other branches' ad hoc runs, since those never serve as a
// base.
std::vector<RunInfo> RunsOfLine(Database& store, const Line& line, int64_t limit = -1);
std::vector<RunInfo> RunsOfCommit(Database& store, const std::string& commit);
// Those that speak for their commits, of a pull request such as "#7" or else of a ref.
std::vector<RunInfo> RunsOfChange(Database& store, const std::string& name, int64_t limit);
std::vector<RunInfo> RunsOffTheMainLine(Database& store, int64_t limit);
std::optional<RunInfo> RunAt(Database& store, int64_t run);
// The run with that id, or the one that it joined.
std::optional<RunInfo> FindRun(Database& store, const Run& run);

// What a person calls a commit, with git's hash for that if there is one.
struct CommitName {
  // An empty name means HEAD.
  static CommitName Of(const Repository& repository, const std::string& name);

  std::string name;
  std::string hash;
};

// The stored commit that is meant: by a git name, a label, or the start of a hash.
std::string ResolveCommit(Database& store, const CommitName& commit);
std::string ResolveCommit(Database& store, const Repository& repository, const std::string& name);

struct RunChoice {
  std::string tier;                   // empty for the default tier, or else any
  std::optional<std::string> change;  // only runs that count for it
  std::optional<std::string> tree;    // a run with these uncommitted changes goes first
};

// The latest run that speaks for a commit.
std::optional<RunInfo> LatestRun(Database& store, const std::string& commit,
                                 const RunChoice& choice);

// The run that `reports` should join: one of that kind, with the same commit, tree, tier and
// change, and not of another ref.
std::optional<RunInfo> RunForReports(Database& store, const Run& reports, RunKind kind);

// The row of the last planned run of a tier to arrive, of those that count for everyone; 0 for
// none.
int64_t LastRunOfTier(Database& store, const std::string& tier);

// Of the latest time that the report's file was ingested into such a run; 0 if it never was.
int RoundOfSource(Database& store, const Run& run, const JobResult& report);

// Changes whenever a run that counts for everyone comes, goes or gains a job.
std::string StateOfSharedRuns(Database& store);

int64_t CellCountOf(Database& store, int64_t run);

// Without its plan, which CellsOfRun gives.
Run LoadHeader(Database& store, int64_t run);

}  // namespace gauntlet::matrix

#endif  // MATRIX_STORE_RUNS_H_
