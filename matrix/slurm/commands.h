// Calls Slurm's own commands, and reads what squeue and sbatch answer.

#ifndef MATRIX_SLURM_COMMANDS_H_
#define MATRIX_SLURM_COMMANDS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/base/files.h"
#include "matrix/os/process.h"

namespace gauntlet::matrix {

// `cluster` is empty for the local one. Two kinds of variable are hidden from the command: those
// that would filter its answer, such as SQUEUE_PARTITION, and those that SbatchOptions has read.
absl::StatusOr<ProcessExit> CallSlurm(const std::string& cluster, std::vector<std::string> command);

// Its output on one line, without the command's own name.
std::string ComplaintOf(const ProcessExit& exit);

struct ListedTask {
  bool IsWaiting() const;
  bool HasEnded() const;

  std::string array;  // the id of its job array
  std::string index;
  std::string state;  // "RUNNING"
  std::string reason;
  std::string node;
  Path script;
};

// The tasks of that name, also those that have ended and that Slurm still remembers.
absl::StatusOr<std::vector<ListedTask>> ListTasks(const std::string& cluster,
                                                  const std::string& name);

// What keeps a task from running.
enum class Obstacle {
  kNone,
  kArrayTooLarge,
  kTooManyJobs,  // until some have ended
  kTooLong,
  kNoSuchNode,
  kNoAccess,  // to the partition
  kForbidden,
  kHeldAfterFailures,
  kHeldBySomeone,
  kUnknown,  // it may be temporary, and sbatch may even have succeeded
};

Obstacle ObstacleOfRefusal(std::string_view sbatch_output);
// kNone for a task that will get its turn.
Obstacle ObstacleOfWaiting(const ListedTask& task);

}  // namespace gauntlet::matrix

#endif  // MATRIX_SLURM_COMMANDS_H_
