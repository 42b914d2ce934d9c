// What a change is compared with.

#ifndef MATRIX_HISTORY_BASE_RUN_H_
#define MATRIX_HISTORY_BASE_RUN_H_

#include <optional>
#include <string>
#include <vector>

#include "matrix/os/git.h"
#include "matrix/store/reader.h"

namespace gauntlet::matrix {

// All that git says of a base, so that the rest needs only a store.
struct BaseCommit {
  // The merge base of the two, where git knows both. An empty `head` means HEAD.
  static BaseCommit Of(const Repository& repository, const std::string& base,
                       const std::string& head);

  CommitName commit;
  std::vector<std::string> ancestors;  // nearest first
  std::string note;                    // if it is not the commit that was named
};

// The base's latest run in that tier that counts for `change`, or else its nearest ancestor's. It
// prefers a run of a clean tree, and then a run that counts for everyone. It never returns `head`.
// Call this inside Database::Read.
std::optional<RunInfo> FindBaseRun(Database& store, const BaseCommit& base, const std::string& tier,
                                   const std::string& change, int64_t head = 0);

}  // namespace gauntlet::matrix

#endif  // MATRIX_HISTORY_BASE_RUN_H_
