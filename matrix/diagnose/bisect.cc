#include "matrix/diagnose/bisect.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "matrix/base/statistics.h"
#include "matrix/base/status.h"
#include "matrix/gate/speed.h"
#include "matrix/result/rules.h"
#include "matrix/runner/checkout.h"
#include "support/quantile.h"

namespace gauntlet::matrix {
namespace {

constexpr int kTimingRounds = 7;

// What the cell did at one commit.
struct Observation {
  Trial trial = Trial::kUnknown;
  std::string why_unknown;
  std::map<std::string, std::vector<double>> samples;  // of the metric, by test
};

class Bisector {
 public:
  Bisector(const Matrix& matrix, const BisectRequest& request,
           const std::function<void(const std::string&)>& say)
      : request_(request), say_(say), limits_(matrix.limits), checkout_(matrix) {
    limits_.emplace(request.metric, LimitOf(limits_, request.metric).value_or(0.05));
  }

  absl::Status CheckEnds() {
    ABSL_ASSIGN_OR_RETURN(const Observation bad, Observe(request_.bad));
    ABSL_ASSIGN_OR_RETURN(const Observation good, Observe(request_.good));
    if (bad.trial == Trial::kUnknown)
      return Invalid("cannot try the bad commit: ", bad.why_unknown);
    if (good.trial == Trial::kUnknown)
      return Invalid("cannot try the good commit: ", good.why_unknown);
    if (!request_.metric.empty()) return ChooseThreshold(good, bad);
    if (bad.trial == Trial::kPasses)
      return Invalid("the cell passes at the bad commit ", ShortName(request_.bad),
                     "; is it flaky?");
    if (good.trial == Trial::kFails)
      return Invalid("the cell fails at the good commit ", ShortName(request_.good),
                     " too; give an older --good");
    return absl::OkStatus();
  }

  absl::StatusOr<Trial> Try(const std::string& commit) {
    ABSL_ASSIGN_OR_RETURN(Observation seen, Observe(commit));
    std::string detail = seen.why_unknown;
    if (!request_.metric.empty() && seen.trial != Trial::kUnknown) {
      const std::vector<double>& samples = seen.samples[watched_test_];
      seen.trial = Worsening(request_.metric, threshold_, Median(samples)) > 0 ? Trial::kFails
                                                                               : Trial::kPasses;
      detail = absl::StrCat(request_.metric, " ", Median(samples));
      if (samples.empty()) seen.trial = Trial::kUnknown;
    }
    const char* word = seen.trial == Trial::kUnknown ? "skipped"
                       : seen.trial == Trial::kFails ? "bad"
                                                     : "good";
    say_(absl::StrCat(ShortName(commit), ": ", word, detail.empty() ? "" : " (" + detail + ")"));
    return seen.trial;
  }

 private:
  absl::StatusOr<Observation> Observe(const std::string& commit) {
    const absl::Status moved = checkout_.MoveTo(commit);
    if (absl::IsNotFound(moved)) return Observation{.why_unknown = std::string(moved.message())};
    ABSL_RETURN_IF_ERROR(moved);
    const std::optional<Cell> cell = checkout_.Counterpart(request_.suite, request_.cell);
    if (!cell) return Observation{.why_unknown = "its matrix has no such cell"};
    Observation seen{.why_unknown = "no such test ran"};
    // The first round of a timing only warms caches.
    for (int round = IsTiming(request_.metric) ? -1 : kTimingRounds - 1; round < kTimingRounds;
         ++round) {
      const absl::StatusOr<JobResult> job = checkout_.RunCell(request_.suite, *cell);
      if (absl::IsUnavailable(job.status()))
        return Observation{.why_unknown = std::string(job.status().message())};
      ABSL_RETURN_IF_ERROR(job.status());
      if (job->best_evidence == Evidence::kNone) return Unavailable(job->notes.at(0));
      if (round >= 0) Note(*job, seen);
    }
    return seen;
  }

  void Note(const JobResult& job, Observation& seen) const {
    const Expectation wanted{.test = request_.test};
    for (const CaseResult& test : job.cases) {
      const bool is_wanted = wanted.Matches(job.suite, test.id(), job.cell) ||
                             (test.fatal && request_.test == kProcessCase);
      if (test.status < Status::kPassed || test.status == Status::kMissing || !is_wanted) continue;
      seen.why_unknown.clear();
      if (seen.trial != Trial::kFails)
        seen.trial = test.status == Status::kFailed ? Trial::kFails : Trial::kPasses;
      const auto samples = test.metrics.find(request_.metric);
      if (samples != test.metrics.end()) seen.samples[test.id()].push_back(Median(samples->second));
    }
    // A crash is a case only when it happens.
    if (request_.test == kProcessCase && seen.trial == Trial::kUnknown)
      seen = {.trial = Trial::kPasses};
  }

  // Picks the test that got worse by most. A commit is bad if that test is past the midpoint of the
  // two ends.
  absl::Status ChooseThreshold(const Observation& good, const Observation& bad) {
    std::vector<Comparison> comparisons;
    for (const auto& [test, samples] : bad.samples) {
      if (good.samples.contains(test)) {
        comparisons.push_back({.test = test,
                               .metric = request_.metric,
                               .base = good.samples.at(test),
                               .head = samples});
      }
    }
    if (comparisons.empty())
      return Invalid("no test reports ", request_.metric, " at both commits");
    const std::vector<size_t> worse = FindRegressions(comparisons, limits_);
    if (worse.empty())
      return Invalid(request_.metric, " is not measurably worse at ", ShortName(request_.bad),
                     " than at ", ShortName(request_.good));
    const Comparison& worst = comparisons[std::ranges::max(worse, {}, [&](size_t index) {
      return Worsening(request_.metric, Median(comparisons[index].base),
                       Median(comparisons[index].head));
    })];
    watched_test_ = worst.test;
    threshold_ = std::midpoint(Median(worst.base), Median(worst.head));
    say_(absl::StrCat(worst.test, ": ",
                      DescribeChange(request_.metric, Median(worst.base), Median(worst.head))));
    return absl::OkStatus();
  }

  const BisectRequest& request_;
  const std::function<void(const std::string&)>& say_;
  Limits limits_;
  Checkout checkout_;
  std::string watched_test_;
  double threshold_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<int>> FindFirstBad(
    int count, const std::function<absl::StatusOr<Trial>(int)>& trial) {
  int good = -1;
  int bad = count - 1;
  std::vector<int> untried(bad);
  std::iota(untried.begin(), untried.end(), 0);
  while (!untried.empty()) {
    const int middle = untried[untried.size() / 2];
    ABSL_ASSIGN_OR_RETURN(const Trial outcome, trial(middle));
    if (outcome == Trial::kPasses) good = middle;
    if (outcome == Trial::kFails) bad = middle;
    std::erase_if(untried,
                  [&](int index) { return index == middle || index < good || index > bad; });
  }
  std::vector<int> suspects(bad - good);
  std::iota(suspects.begin(), suspects.end(), good + 1);
  return suspects;
}

absl::StatusOr<std::vector<std::string>> Bisect(
    const Matrix& matrix, const BisectRequest& request,
    const std::function<void(const std::string&)>& say) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> commits,
                        Repository(FolderOf(matrix)).Between(request.good, request.bad));
  Bisector bisector(matrix, request, say);
  ABSL_RETURN_IF_ERROR(bisector.CheckEnds());
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> indices,
                        FindFirstBad(static_cast<int>(commits.size()),
                                     [&](int index) { return bisector.Try(commits[index]); }));
  std::vector<std::string> suspects;
  for (const int index : indices) suspects.push_back(commits[index]);
  return suspects;
}

}  // namespace gauntlet::matrix
