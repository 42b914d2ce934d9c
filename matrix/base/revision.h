// The commit and branch that results are stored under.

#ifndef MATRIX_BASE_REVISION_H_
#define MATRIX_BASE_REVISION_H_

#include <string>

namespace gauntlet::matrix {

// The commit of results that have no other name.
inline constexpr char kUnversioned[] = "unversioned";

struct Revision {
  std::string commit;   // a full hash, or any label
  std::string changes;  // a digest of the uncommitted changes; empty for a clean tree
  std::string subject;  // of the commit message
  // The commit's date, adjusted to be later than its parents'. History is ordered by this, so
  // runners' clocks do not matter. 0 outside git.
  double committed = 0;
};

// The ref of a commit that no branch is known to have.
inline constexpr char kDetached[] = "(detached)";

// Where a run belongs, and what its writer knew of the repository.
struct Origin {
  // The one change that the run counts for: "#7", or the ref of a confined run. Empty if the run
  // counts for everyone.
  std::string Change() const;
  // "pull request 7", or the ref.
  std::string Title() const;

  std::string ref;  // empty outside git
  int pull_request = 0;
  bool confined = false;       // it came with a token of the role `pr`
  std::string default_branch;  // git's: origin/HEAD, main or master
  std::string main_branch;     // the matrix file's, if it names one
  std::string matrix_file;     // from the root of the repository
};

// "3f9a1c2e" for a hash, a label as it is, and "+dirty" after a changed tree.
std::string ShortName(const Revision& revision);
std::string ShortName(const std::string& commit);

}  // namespace gauntlet::matrix

#endif  // MATRIX_BASE_REVISION_H_
