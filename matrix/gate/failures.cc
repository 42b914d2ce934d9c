#include "matrix/gate/failures.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "matrix/base/text.h"
#include "matrix/history/sameness.h"
#include "matrix/result/headline.h"

namespace gauntlet::matrix {
namespace {

// The latest first. Those that were the runner's fault say nothing of the commit.
std::vector<Attempt> FailedAttempts(const CaseResult& test) {
  std::vector<Attempt> attempts = {test.LastAttempt()};
  attempts.insert(attempts.end(), test.attempts.rbegin(), test.attempts.rend());
  std::erase_if(attempts, [](const Attempt& attempt) {
    return attempt.status != Status::kFailed || !attempt.faulty_runner.empty();
  });
  return attempts;
}

// Compares each failed attempt of `test` with those of `before`. Returns the first mismatch, or
// else the match of the latest attempt.
Likeness CompareAttempts(const CaseResult& test, const CaseResult& before) {
  const std::vector<Attempt> earlier = FailedAttempts(before);
  std::optional<Likeness> latest;
  for (const Attempt& attempt : FailedAttempts(test)) {
    std::optional<Likeness> best;
    for (size_t i = 0; i < earlier.size() && !(best && best->same); ++i) {
      Likeness likeness = CompareFailures(earlier[i], attempt);
      if (!best || likeness.same) best = std::move(likeness);
    }
    if (!best || !best->same) return best.value_or(Likeness());
    if (!latest) latest = best;
  }
  return latest.value_or(Likeness{.same = true});
}

bool BrokeItsProcess(const CaseResult& test) {
  return test.status == Status::kFailed && (test.fatal || test.name == kProcessCase);
}

}  // namespace

bool FailsOnlyAsBefore(const CaseResult& test, const CaseResult& before) {
  return CompareAttempts(test, before).same;
}

FailureVerdict JudgeFailure(const CaseResult& test, const CaseResult* before) {
  FailureVerdict verdict{.message = Headline(test)};
  if (!test.faulty_runner.empty()) {
    verdict.reason = Reason::kRunnerFault;
    absl::StrAppend(&verdict.message, " (on ", test.faulty_runner, ")");
  } else if (BrokeItsProcess(test)) {
    // A crash can damage what runs beside it, so the same crash on the base is no excuse.
    verdict.reason = Reason::kBrokenCell;
    if (before != nullptr && BrokeItsProcess(*before)) {
      const bool same = FirstLine(before->message) == FirstLine(test.message);
      absl::StrAppend(&verdict.message,
                      same ? " (the base has it too)"
                           : " (the base has it too, as: " + FirstLine(before->message) + ")");
    }
  } else if (before != nullptr && before->status == Status::kFailed) {
    Likeness likeness = CompareAttempts(test, *before);
    verdict.reason = likeness.same ? Reason::kSameFailure : Reason::kDifferentFailure;
    if ((!likeness.same || likeness.wandered) && Headline(*before) != verdict.message)
      absl::StrAppend(&verdict.message, " (on the base: ", Headline(*before), ")");
    verdict.differences = std::move(likeness.differences);
  }
  return verdict;
}

}  // namespace gauntlet::matrix
