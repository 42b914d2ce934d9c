// An *excerpt* is a small store with those rows of another that one command needs. A server sends
// it, and the command then reads it as it would any store.

#ifndef MATRIX_HISTORY_EXCERPT_H_
#define MATRIX_HISTORY_EXCERPT_H_

#include <span>
#include <string>
#include <vector>

#include "matrix/history/base_run.h"
#include "matrix/store/reader.h"

namespace gauntlet::matrix {

struct ExcerptRequest {
  enum class History {
    kNone,
    kTrouble,  // the timelines' runs with their metrics, and the tests that were ever in trouble
    kWhole,    // all that the pages show
  };

  bool everything = false;
  std::vector<CommitName> commits;   // all their runs
  std::vector<CommitName> outlines;  // their runs and cells, without cases
  History history = History::kNone;
  std::string ref;
  // For planning: the latest result of each cell, the base's run, and some cases of these suites.
  std::string planned_tier;
  BaseCommit base;
  std::vector<std::string> sharded_suites;
  Origin origin;  // of the run being planned

  // Set if the command will write a run of `origin`. The server can then refuse its token before
  // any test runs.
  bool to_write = false;
  bool to_run = false;
};

// The cells, of those that LatestOfEachCell gives, whose durations stand for a suite's.
std::vector<int64_t> SampleOfSuite(std::vector<CellResult> latest, const std::string& suite);

// It leaves out tokens and notices.
absl::Status WriteExcerpt(Database& store, const ExcerptRequest& request, const std::string& path);

}  // namespace gauntlet::matrix

#endif  // MATRIX_HISTORY_EXCERPT_H_
