// Finds the main line's new failures and regressions, so that each cause is announced once.

#ifndef MATRIX_SERVICE_NOTICES_H_
#define MATRIX_SERVICE_NOTICES_H_

#include <set>
#include <span>
#include <string>
#include <vector>

#include "matrix/store/database.h"

namespace gauntlet::matrix {

// One test that fails, or one metric of it that has regressed, in any number of cells and tiers.
struct Affliction {
  std::string cause;    // equal for alike messages, or one metric, of one owner
  std::string subject;  // the suite and the test
  std::string commit;   // the first bad one

  bool is_regression = false;
  // The causes that the test has failed with since it last passed. Returning to one is not news.
  std::set<std::string> past_causes;
  // More results may move a step to a neighbouring commit. It is still the same step.
  std::set<std::string> near_commits;
  std::string owner;
  std::string tier;
  std::string words;  // the headline, or how the metric changed
  std::string cell;   // the first that has it
  int cells = 1;
  int64_t test_row = 0;
};

// Those that began with one cause at one commit.
using Notice = std::vector<Affliction>;

// Call this inside Database::Read.
std::vector<Affliction> FindAfflictions(Database& store);

// Returns the causes that have not been announced. It forgets mended ones, so they are news if they
// return. The first call on a store returns nothing, so that a new webhook is not flooded with old
// failures.
absl::StatusOr<std::vector<Notice>> FindNews(Database& store,
                                             const std::vector<Affliction>& afflictions);
absl::Status MarkAsTold(Database& store, const Notice& notice);

// {"text": ...} in Slack's markup. `pages` is the server's address, or empty for no links.
std::string SlackMessage(const Notice& notice, const std::string& pages);
// One message for more causes than a channel should get at once.
std::string SlackSummary(std::span<const Notice> notices, const std::string& pages);

}  // namespace gauntlet::matrix

#endif  // MATRIX_SERVICE_NOTICES_H_
