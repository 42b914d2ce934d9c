// A stream always gives a job, so that a broken one never reads as nothing having failed.

#include "matrix/formats/build_events.h"

#include "matrix/base/status.h"
#include "matrix/result/result_file.h"
#include "tools/fuzz/fuzz.h"

namespace gauntlet::fuzz {

absl::Status Try(const std::string& input) {
  // Events name files to read, and a fuzzer should not wander over the disk.
  if (input.find("file:") != std::string::npos || input.find("/blobs/") != std::string::npos)
    return matrix::Invalid("it names a file");
  constexpr int kMostJobs = 32;
  int jobs = 0;
  ABSL_RETURN_IF_ERROR(
      matrix::ReadBuildEvents(AsFile(input), [&](const matrix::JobResult& job, int shards) {
        // One event can ask for thousands of shards, all alike, which would starve the fuzzer.
        if (++jobs > kMostJobs) return matrix::Invalid("it has many jobs");
        Demand(job.shard >= 0 && job.shard < shards, "no such shard");
        Demand(matrix::ParseJobLine(matrix::JobLine(job)).ok(), "a job cannot be stored");
        return absl::OkStatus();
      }));
  Demand(jobs > 0, "no job");
  return absl::OkStatus();
}

}  // namespace gauntlet::fuzz
