#include <iostream>

#include "matrix/base/status.h"
#include "matrix/client/location.h"
#include "matrix/spec/matrix_file.h"
#include "support/write_file.h"
#include "tools/cli/run_output.h"
#include "tools/cli/shared_flags.h"

namespace gauntlet::cli {
namespace {

class GateCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return Join(
        {{{"--base", &base_, "What the change is compared with: its merge base with this", "SHA",
           /*required=*/true},
          {"--head", &head_, "The change; git's HEAD by default", "SHA"},
          {"--tier", &query_.tier, "The tier; by default the head's default one", "T"},
          {"--allow-removed", &query_.allow_removed,
           "Tests that may vanish or become skipped; may be repeated", "PATTERN"},
          {"--allow-removed-in", &query_.allow_removed_in,
           "Allow the removals that this other tier has already had on the main line", "T"},
          {"--allow-rule-changes", &query_.allow_rule_changes,
           "Accept that the head weakens the base's rules, and judge it by its own"},
          {"--matrix", &query_.rules_path, "Take the rules from this file, in place of the base's",
           "FILE"},
          {"--require", &required_,
           "Red unless RESULT is 'success', as for a CI job that came before", "JOB=RESULT"},
          {"--markdown", &markdown_, "Also write a comment for the pull request", "FILE"},
          {"--url", &query_.pages, "The pages that the comment links to; by default the server's",
           "URL"},
          StoreFlag(&store_),
          JsonFlag(&query_.json)},
         origin_.Flags()});
  }

  absl::StatusOr<Verdict> Run() override {
    const matrix::Repository repository(".");
    ABSL_RETURN_IF_ERROR(AskGit(repository));
    ABSL_ASSIGN_OR_RETURN(query_.pages, ParsePagesFlag(query_.pages));
    query_.colour = UseColour();
    for (const std::string& job : required_) {
      if (!job.ends_with("=success")) query_.failed_jobs.push_back(job);
    }
    if (!query_.rules_path.empty()) {
      ABSL_ASSIGN_OR_RETURN(const matrix::Matrix rules, matrix::LoadMatrix(query_.rules_path));
      query_.rules_text = rules.text;
    }
    ABSL_ASSIGN_OR_RETURN(const matrix::GateAnswer answer, AskGate(store_, repository, query_));
    std::cout << answer.report << std::flush;
    if (!answer.warning.empty()) Say(answer.warning);
    if (!markdown_.empty()) {
      ABSL_RETURN_IF_ERROR(WriteFileAndFolder(markdown_, answer.markdown));
    }
    return answer.green ? Verdict::kGreen : Verdict::kRed;
  }

 private:
  absl::Status AskGit(const matrix::Repository& repository) {
    query_.in_git = repository.Root().has_value();
    query_.head = matrix::CommitName::Of(repository, head_);
    // A hash or a tag names a commit, whatever is checked out.
    if (head_.empty() || head_ == "HEAD" || head_ == "@" || head_ == repository.CurrentBranch())
      query_.head_tree = repository.Describe(head_).changes;
    query_.base = matrix::BaseCommit::Of(repository, base_, head_);
    ABSL_ASSIGN_OR_RETURN(const matrix::Origin origin,
                          origin_.Find(repository, query_.head.name, nullptr));
    query_.ref = origin.ref;
    query_.pull_request = origin.pull_request;
    return absl::OkStatus();
  }

  matrix::GateQuery query_;
  OriginFlags origin_;
  std::string base_;
  std::string head_;
  std::vector<std::string> required_;
  std::string markdown_;
  std::string store_;
};

const Registration<GateCommand> kGate(
    {.name = "gate",
     .group = "Verdicts",
     .summary = "Judge a change by its results and its base's",
     .example = "gauntlet gate --base main --head HEAD --markdown comment.md"});

}  // namespace
}  // namespace gauntlet::cli
