// Packs jobs into tasks and hands them to sbatch, within the site's limits. It learns most of those
// limits from sbatch's refusals.

#ifndef MATRIX_SLURM_SUBMITTER_H_
#define MATRIX_SLURM_SUBMITTER_H_

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/base/progress.h"
#include "matrix/slurm/commands.h"
#include "matrix/slurm/router.h"
#include "matrix/slurm/slurm.h"
#include "matrix/slurm/task_folder.h"

namespace gauntlet::matrix {

struct OpenJob {
  Job job;
  Appetite appetite;
  bool runs_alone = false;        // it is suspected of killing its tasks
  std::set<std::string> earlier;  // tasks whose files may yet turn out to have its result
};

struct SubmittedTask {
  TaskName name;
  std::string array_id;  // empty if sbatch failed in a way that may yet have submitted it
  std::vector<JobKey> jobs;
  int minutes = 0;
  bool has_guesses = false;
};

class Submitter {
 public:
  Submitter(const Matrix& matrix, const WorkOrder& order, const SlurmOptions& options,
            std::string job_name, const TaskFolder& folder, Router& router, Progress& progress);

  // Submits as many of the jobs as the site takes now, or closes the route. An untried route gets
  // one task. `has_tasks` says that the run has others, which will make room when they end.
  absl::StatusOr<std::vector<SubmittedTask>> Submit(const Route& route,
                                                    std::span<const OpenJob* const> jobs,
                                                    bool has_tasks);

  // Call this for a task that Slurm accepted but will never start. The route's next tasks then ask
  // for less. False if there is nothing left to drop.
  bool Yield(const Route& route, const SubmittedTask& task, Obstacle obstacle);
  // A task has ended, so a limit on their number may allow another.
  void NoteRoom();

 private:
  using Pack = std::vector<const OpenJob*>;

  // What is known of one route.
  struct Pace {
    int most_tasks = 1000;   // in the next array
    int most_minutes = 0;    // 0 for no limit but the partition's
    bool may_guess = true;   // CPUs and memory
    int unknown_errors = 0;  // in a row
    double next_try = 0;
    double full_since = 0;  // with no task of the run ending
  };

  Pace& PaceOf(const Route& route) { return paces_[{route.cluster, route.arguments}]; }
  int MostMinutes(const Route& route);
  std::vector<Pack> PackJobs(const Route& route, std::span<const OpenJob* const> jobs);
  int MinutesFor(const Route& route, std::span<const Pack> packs);
  WorkOrder OrderFor(const Route& route, const TaskName& name, const Pack& pack) const;
  absl::StatusOr<ProcessExit> CallSbatch(const Route& route, const std::string& array,
                                         std::span<const Pack> packs, int minutes);
  bool Shorten(const Route& route, int minutes);
  // True if it is worth trying again at once.
  bool Adapt(const Route& route, const ProcessExit& refusal, int tasks, int minutes,
             bool has_tasks);

  const Matrix& matrix_;
  WorkOrder blank_order_;
  const SlurmOptions& options_;
  std::string job_name_;
  const TaskFolder& folder_;
  Router& router_;
  Progress& progress_;
  std::map<std::pair<std::string, std::vector<std::string>>, Pace> paces_;
  std::map<std::string, int> array_limits_;  // by cluster
  bool has_said_full_ = false;
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_SLURM_SUBMITTER_H_
