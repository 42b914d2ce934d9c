// A job's tests: which there are, which are running, and what became of each.

#ifndef MATRIX_ADAPTERS_INVENTORY_H_
#define MATRIX_ADAPTERS_INVENTORY_H_

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "matrix/result/result.h"

namespace gauntlet::matrix {

struct ListedTest {
  std::string id() const { return TestId(path, name); }

  std::string key;  // what its framework calls it
  std::string path;
  std::string name;
};

// Which of the listed tests a job runs. They must meet every condition.
struct TestSelection {
  bool IsEverything() const { return shards == 1 && patterns.empty() && only.empty(); }

  std::string suite;
  int shard = 0;
  int shards = 1;
  TestDurations durations;
  std::vector<std::string> patterns;  // as a waiver's `test`; any one is enough
  std::set<std::string> only;         // ids
};

// Whether one of `patterns` matches the test. GoogleTest's "A.b" is also matched by "A::b".
bool MatchesAny(std::span<const std::string> patterns, std::string_view suite,
                const std::string& id);

class Inventory {
 public:
  struct RunningTest {
    std::string key;
    double since = 0;
  };

  explicit Inventory(TestSelection selection) : selection_(std::move(selection)) {}

  // Takes a framework's listing, and returns the keys in it that are selected and still to be run.
  std::vector<std::string> List(std::vector<ListedTest> tests);

  // Also accepts a key that was never listed.
  void Start(const std::string& key);
  // Most tests give one case, which may leave its name empty. A test of CTest can give many. A case
  // that comes a second time is another attempt.
  void Finish(const std::string& key, std::vector<CaseResult> cases);
  // Marks the test as still to be run. Its earlier cases stay.
  void Requeue(const std::string& key);
  // The same, but a new case with the same status replaces the earlier one, and is not a retry.
  void RequeueForDetails(const std::string& key);
  // For a case that is no listed test, such as a module that does not import.
  void AddUnlisted(CaseResult result);

  const TestSelection& selection() const { return selection_; }
  const ListedTest& TestAt(const std::string& key) { return EntryOf(key).test; }
  std::string IdOf(const std::string& key) const { return entries_[positions_.at(key)].test.id(); }
  bool IsPending(const std::string& key) const;
  std::vector<std::string> Pending() const;
  std::vector<RunningTest> Running() const;  // the oldest first

  bool has_listing() const { return has_listing_; }
  int64_t listed() const { return listed_; }  // selected or not
  int64_t selected() const { return std::ssize(entries_); }
  int64_t finished() const { return finished_; }
  // These count every call of Finish or AddUnlisted, so that a caller can tell what a process
  // added.
  int64_t reports() const { return reports_; }
  int64_t failures() const { return failures_; }
  int64_t fatal_failures() const { return fatal_failures_; }
  // See JobResult::partition.
  const std::string& partition() const { return partition_; }

  // Every case, in the order of the listing. A test without one is missing, with that message.
  std::vector<CaseResult> TakeCases(const std::string& why_missing);

 private:
  enum class State { kPending, kRunning, kFinished };
  struct Entry {
    ListedTest test;
    State state = State::kPending;
    bool awaits_details = false;
    std::vector<CaseResult> cases;
  };

  Entry& EntryOf(const std::string& key);
  void SetState(Entry& entry, State state);
  void Count(const CaseResult& result);
  void KeepOwnShard(std::vector<ListedTest>& tests);

  TestSelection selection_;
  std::vector<Entry> entries_;
  std::map<std::string, size_t> positions_;     // in entries_, by key
  std::map<std::string, double> running_;       // since when, by key
  std::map<std::string, CaseResult> unlisted_;  // by id
  std::string partition_;
  bool has_listing_ = false;
  int64_t listed_ = 0;
  int64_t finished_ = 0;
  int64_t reports_ = 0;
  int64_t failures_ = 0;
  int64_t fatal_failures_ = 0;
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_ADAPTERS_INVENTORY_H_
