// A question for the gate, and its answer. The query holds all that git and the user's files say,
// so a server can answer it from its store alone.

#ifndef MATRIX_GATE_GATE_QUERY_H_
#define MATRIX_GATE_GATE_QUERY_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/history/base_run.h"

namespace gauntlet::matrix {

struct GateQuery {
  CommitName head;
  std::string head_tree;  // as Revision::changes, if the head is checked out
  BaseCommit base;
  bool in_git = false;
  std::string tier;
  std::string ref;
  int pull_request = 0;
  // Matrix files as the base has them, by their paths in the repository. Empty if it has none
  // there.
  std::map<std::string, std::string> base_files;
  std::string rules_path;  // a file that takes the place of the base's, and its text
  std::string rules_text;
  bool allow_rule_changes = false;
  std::vector<std::string> allow_removed;
  std::string allow_removed_in;  // a tier
  std::vector<std::string> failed_jobs;
  std::vector<std::string> notes;
  std::string pages;  // the address that the comment links to
  bool json = false;
  bool colour = false;
};

struct GateAnswer {
  // If this is set, nothing else is: ask again with that file in `base_files`.
  std::string wanted_file;
  bool green = false;
  std::string report;  // text or JSON
  std::string markdown;
  std::string warning;  // for standard error
  // For KeepVerdict, which is of use only for a run off the main line.
  int64_t run = 0;
  std::string change;
  bool is_on_main_line = false;
  std::string summary;
};

absl::StatusOr<GateAnswer> AnswerGate(Database& store, const GateQuery& query);

}  // namespace gauntlet::matrix

#endif  // MATRIX_GATE_GATE_QUERY_H_
