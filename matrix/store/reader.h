// Queries of the store's cells and cases. Call them inside Database::Read or Write, which report
// any failure.

#ifndef MATRIX_STORE_READER_H_
#define MATRIX_STORE_READER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "matrix/result/result.h"
#include "matrix/store/database.h"
#include "matrix/store/runs.h"

namespace gauntlet::matrix {

enum class Cases {
  kNone,
  kNotable,  // those more alarming than a pass
  kBrief,    // all, but only the notable ones with their details, and no metrics
  kAll,
};

// In the order of the plan.
std::vector<CellResult> CellsOfRun(Database& store, int64_t run, Cases cases = Cases::kNone);
std::optional<CellResult> CellAt(Database& store, int64_t cell);
std::optional<CellResult> CellInRun(Database& store, int64_t run, int64_t identity);
// The cell of these settings in that run, whichever axes at their defaults it leaves out.
std::optional<int64_t> FindCell(Database& store, int64_t run, const std::string& suite,
                                const Cell& cell);
std::string IdentityKey(Database& store, const std::string& suite, Cell cell);
int64_t RunOfCell(Database& store, int64_t cell);

// The most alarming first.
struct StoredCase : CaseResult {
  int64_t test = 0;  // equal for the same path and name anywhere in the store
};
void ForEachCase(Database& store, int64_t cell, Cases cases,
                 const std::function<void(StoredCase)>& visit, int64_t limit = -1,
                 int64_t offset = 0);
std::optional<StoredCase> CaseAt(Database& store, int64_t cell, int64_t test);
std::vector<CaseResult> CasesOfJob(Database& store, int64_t cell, int64_t job);
int ShardOfCase(Database& store, int64_t cell, int64_t test);
// Those that another job's result of the same test outranks.
std::vector<CaseResult> OutrankedCases(Database& store, int64_t cell);
// Each test's row and status, in the order of the rows.
std::vector<std::pair<int64_t, Status>> StatusesOfCell(Database& store, int64_t cell);
// The same for those more alarming than a pass.
std::vector<std::pair<int64_t, Status>> NotableStatusesOfCell(Database& store, int64_t cell);
// True only if both have the same tests with the same statuses. It reads none of them.
bool HaveSameStatuses(Database& store, int64_t cell, int64_t other);
std::optional<Status> StatusAt(Database& store, int64_t cell, int64_t test);
std::string TestIdAt(Database& store, int64_t test);
bool HasTest(Database& store, int64_t test);
int64_t TestDigest(std::string_view path, std::string_view name);
std::optional<int64_t> FindTest(Database& store, std::string_view path, std::string_view name);

// Without their cases.
std::vector<JobResult> JobsOfCell(Database& store, int64_t cell, int limit);
// The round of one more attempt at that shard.
int NextRoundOfJob(Database& store, int64_t cell, int shard);
// The shards for which a process has delivered a result.
std::vector<int> FinishedShards(Database& store, int64_t cell);

// The strongest that any of its jobs' machines could give.
Evidence BestEvidenceOfCell(Database& store, int64_t cell);
// By Artifact::StoredName.
std::vector<std::string> ArtifactsOfCell(Database& store, int64_t cell);
std::vector<std::string> AllArtifacts(Database& store);

// A metric that was reported as something other than finite numbers.
struct BadMetric {
  int64_t test = 0;
  std::string name;
  std::string value;
};
std::vector<BadMetric> BadMetricsOf(Database& store, int64_t cell);

struct TestRange {
  int64_t first = 0;
  int64_t end = INT64_MAX;
};
void ForEachMetric(
    Database& store, int64_t cell,
    const std::function<void(int64_t test, std::string name, std::vector<double>)>& visit,
    TestRange tests = {});
std::vector<double> SamplesAt(Database& store, int64_t cell, int64_t test, const std::string& name);

// A cell's results in the tier runs and ingested runs of a line, newest first.
struct Appearance {
  int64_t run = 0;
  int64_t cell = 0;
};
std::vector<Appearance> HistoryOfCell(Database& store, const Line& line, int64_t identity,
                                      int limit);

// The latest finished result of every cell that has one, with the strongest evidence that it had.
// What counts only for one change is left out.
std::vector<CellResult> LatestOfEachCell(Database& store);

}  // namespace gauntlet::matrix

#endif  // MATRIX_STORE_READER_H_
