// How several attempts at a test come to one result.

#ifndef MATRIX_RESULT_ATTEMPTS_H_
#define MATRIX_RESULT_ATTEMPTS_H_

#include <span>
#include <string>
#include <string_view>

#include "matrix/result/result.h"

namespace gauntlet::matrix {

// The kind of a placeholder symptom, which stands for those cut from a long message.
inline constexpr char kOmittedSymptoms[] = "(omitted)";

// Marks the failure as the fault of `host` if code cannot cause it, or if it matches one of the
// matrix file's `infrastructure` patterns.
void MarkInfrastructureFault(std::span<const std::string> patterns, std::string_view host,
                             CaseResult& result);

// A test that failed and then passed is flaky, unless the runner was at fault. One that failed and
// then did not run stays failed.
CaseResult MergeAttempts(CaseResult earlier, CaseResult later);

// Whether one attempt is known to have come after the other. If not, a test that failed in one and
// passed in the other is flaky.
enum class Sequence { kKnown, kUnknown };

// The same for each case of a job. A stand-in for a failure, such as kProcessCase, has passed if a
// later attempt at the whole job lacks it.
JobResult MergeAttempts(JobResult earlier, JobResult later, Sequence sequence = Sequence::kKnown);

// Any number of attempts at one job, to the same result in whatever order they are given.
JobResult MergeAttempts(std::vector<JobResult> attempts);

// "infrastructure fault on HOST: ...", if the test passed after one. Otherwise empty.
std::string RunnerFaultNote(const CaseResult& result);

}  // namespace gauntlet::matrix

#endif  // MATRIX_RESULT_ATTEMPTS_H_
