#include "matrix/slurm/slurm.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "matrix/base/clock.h"
#include "matrix/base/progress.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/result/rules.h"
#include "matrix/slurm/submitter.h"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

// Tasks of one job that may end without any result.
constexpr int kMostLosses = 3;
constexpr int kMostPreemptions = 20;
constexpr int kMostDeclines = 50;
constexpr double kControllerPatienceSeconds = 600;
// Unless --queue-timeout says otherwise.
constexpr double kPatienceWithHoldSeconds = 60;
// NFS may show a file's old state for a minute.
constexpr double kSlowFilesSeconds = 90;

struct FollowedJob : OpenJob {
  std::string task;  // that has it now
  int faults = 0;    // its tasks failed, or ran out of time or memory
  int losses = 0;    // they were cancelled or lost, since the run's last result
  int preemptions = 0;
  int declines = 0;
};

struct FollowedTask : SubmittedTask {
  std::string cluster;
  std::optional<Route> route;  // unless an earlier process submitted it
  ListedTask listed;           // as last seen
  bool is_listed = false;
  bool has_started = false;  // as its own files show
  bool has_delivered = false;
  std::set<size_t> declined;
  double quiet_since = Now();  // when it was last seen waiting or running
  double held_since = 0;
};

class SlurmFollower {
 public:
  SlurmFollower(const Matrix& matrix, const WorkOrder& order, const SlurmOptions& options,
                const JobSink& sink)
      : options_(options),
        sink_(sink),
        name_("gauntlet-" + options.name),
        folder_(std::filesystem::absolute(options.folder / options.name).lexically_normal()),
        progress_(std::ssize(order.jobs), "jobs"),
        router_(matrix, options.labels),
        submitter_(matrix, order, options, name_, folder_, router_, progress_) {
    for (const Job& job : order.jobs) {
      const int minutes = 1 + static_cast<int>(std::min(job.estimated_seconds, 1e7) / 60);
      open_[JobKey::Of(job)] = {{.job = job, .appetite = {.minutes = minutes}}};
    }
  }

  absl::Status RunAll() {
    for (const auto& entry : open_) {
      ABSL_ASSIGN_OR_RETURN(std::set<std::string> own, router_.ClustersOf(entry.second.job));
      clusters_.merge(own);
    }
    if (!options_.resume && IsFolder(folder_.path())) RemoveTasksAndFiles();
    ABSL_RETURN_IF_ERROR(MakeFolder(folder_.Results()));
    absl::Status status = ReadQueue();
    if (absl::IsUnavailable(status)) status = ReadQueue();
    // The tasks of a run that cannot be followed from here are left alone.
    ABSL_RETURN_IF_ERROR(status);
    status = Follow();
    if (status.ok() && failed_jobs_ == 0) {
      // This also ends a lost node's task that was queued again after its results had come.
      RemoveTasksAndFiles();
      return status;
    }
    CancelAll();
    ABSL_RETURN_IF_ERROR(Collect());
    ABSL_RETURN_IF_ERROR(status);
    return Unavailable("no result for ", Count(failed_jobs_, "job"), ": ", first_failure_,
                       "; the tasks' logs are in ", folder_.path().string());
  }

 private:
  void CancelAll() const {
    for (const std::string& cluster : clusters_)
      CallSlurm(cluster, {"scancel", "--name=" + name_}).IgnoreError();
  }

  void RemoveTasksAndFiles() const {
    CancelAll();
    std::error_code ignored;
    std::filesystem::remove_all(folder_.path(), ignored);
  }

  absl::Status Follow() {
    for (const std::string& cluster : clusters_) {
      ABSL_ASSIGN_OR_RETURN(Site site, Site::Ask(cluster));
      if (!site.problem.empty())
        NoteOnce(site.problem + "; so GPUs are asked for as the matrix file names them");
      router_.AddSite(cluster, std::move(site));
    }
    for (double last_answer = Now();;) {
      // The queue is read first: a task that has left it has written all that it will.
      const absl::Status queue = ReadQueue();
      ABSL_RETURN_IF_ERROR(Collect());
      if (queue.ok()) {
        last_answer = Now();
        ABSL_RETURN_IF_ERROR(ReviewTasks());
        ABSL_RETURN_IF_ERROR(SubmitOpenJobs());
        ABSL_RETURN_IF_ERROR(ShowProgress());
      } else if (!absl::IsUnavailable(queue) || Now() - last_answer > kControllerPatienceSeconds) {
        // A controller that restarts keeps its jobs, so it was worth waiting for.
        return queue;
      }
      if (open_.empty()) return absl::OkStatus();
      // Often at first, for short runs; seldom later, for the controller's sake.
      Process::Wait({}, std::clamp((Now() - last_submission_) / 20, 0.3, 15.0));
      if (Interrupted()) return absl::CancelledError("interrupted");
    }
  }

  void NoteOnce(const std::string& note) {
    if (!note.empty() && notes_.insert(note).second) progress_.Note(note);
  }

  absl::Status ReadQueue() {
    for (auto& entry : tasks_) entry.second.is_listed = false;
    for (const std::string& cluster : clusters_) {
      ABSL_ASSIGN_OR_RETURN(std::vector<ListedTask> listing, ListTasks(cluster, name_));
      for (ListedTask& listed : listing) {
        const auto array = arrays_.find({cluster, listed.array});
        const TaskName name{array != arrays_.end()
                                ? array->second
                                : listed.script.parent_path().filename().string(),
                            listed.index == "N/A" ? "0" : listed.index};
        if (!tasks_.contains(name.Text()) && !listed.HasEnded() && !over_.contains(name.Text())) {
          ABSL_RETURN_IF_ERROR(Adopt(cluster, name, listed));
        }
        const auto task = tasks_.find(name.Text());
        if (task == tasks_.end()) continue;
        if (!listed.HasEnded()) task->second.quiet_since = Now();
        task->second.listed = std::move(listed);
        task->second.is_listed = true;
      }
    }
    return absl::OkStatus();
  }

  // Follows a task that an earlier process submitted, or an sbatch that only seemed to fail.
  absl::Status Adopt(const std::string& cluster, const TaskName& name, const ListedTask& listed) {
    const absl::StatusOr<WorkOrder> order = ReadWorkOrder(folder_.OrderOf(name));
    if (!order.ok() && options_.resume && IsFile(listed.script)) {
      return Invalid("the run has tasks in another folder; give --task-folder ",
                     listed.script.parent_path().parent_path().parent_path().string());
    }
    if (!order.ok()) return absl::OkStatus();
    FollowedTask task{{.name = name, .array_id = listed.array}, cluster};
    for (const Job& job : order->jobs) task.jobs.push_back(JobKey::Of(job));
    Assign(std::move(task));
    return absl::OkStatus();
  }

  void Assign(FollowedTask task) {
    const std::string name = task.name.Text();
    for (const JobKey& key : task.jobs) {
      const auto open = open_.find(key);
      if (open == open_.end()) continue;
      open->second.earlier.insert(name);
      if (open->second.task.empty() && !task.array_id.empty()) open->second.task = name;
    }
    if (task.array_id.empty()) return;
    arrays_[{task.cluster, task.array_id}] = task.name.array;
    tasks_.emplace(name, std::move(task));
  }

  absl::Status Collect() {
    std::set<std::string> awaited;
    for (const auto& entry : open_)
      awaited.insert(entry.second.earlier.begin(), entry.second.earlier.end());
    const auto on_report = [&](const std::string& name, const NodeReport& report) {
      router_.Learn(report);
      if (!tasks_.contains(name)) return;
      tasks_.at(name).has_started = true;
      tasks_.at(name).declined.insert(report.declined.begin(), report.declined.end());
    };
    const auto on_result = [&](JobResult result) {
      const auto open = open_.find(JobKey::Of(result));
      // A node that was given up for lost may still finish, beside the one that took over.
      if (open == open_.end()) return absl::OkStatus();
      if (tasks_.contains(open->second.task)) tasks_.at(open->second.task).has_delivered = true;
      has_news_ = true;
      return Deliver(std::move(result));
    };
    ABSL_RETURN_IF_ERROR(folder_.ReadNews(
        {[&](const std::string& name) { return !over_.contains(name) || awaited.contains(name); },
         on_report, on_result}));
    if (std::exchange(has_news_, false)) {
      last_activity_ = Now();
      for (auto& entry : open_) entry.second.losses = entry.second.preemptions = 0;
    }
    return absl::OkStatus();
  }

  absl::Status Deliver(JobResult result) {
    open_.erase(JobKey::Of(result));
    progress_.Advance();
    if (HasFailure(result))
      progress_.Note(absl::StrCat("failed: ", result.suite, " ", CellText(result.cell)));
    return sink_(std::move(result));
  }

  absl::Status GiveUp(const Job& job, const std::string& why) {
    if (failed_jobs_++ == 0) first_failure_ = why;
    NoteOnce(why);
    return Deliver(NotRun(job, why));
  }

  // Those that the task has, and will not decline.
  std::vector<FollowedJob*> AwaitedJobs(const FollowedTask& task) {
    std::vector<FollowedJob*> jobs;
    for (size_t place = 0; place < task.jobs.size(); ++place) {
      const auto open = open_.find(task.jobs[place]);
      if (open != open_.end() && open->second.task == task.name.Text() &&
          !task.declined.contains(place))
        jobs.push_back(&open->second);
    }
    return jobs;
  }

  absl::Status ReviewTasks() {
    std::map<std::string, std::vector<std::string>> to_cancel;  // by cluster
    for (auto entry = tasks_.begin(); entry != tasks_.end();) {
      FollowedTask& task = entry->second;
      const bool is_in_queue = task.is_listed && !task.listed.HasEnded();
      ABSL_ASSIGN_OR_RETURN(const bool is_over,
                            is_in_queue ? ReviewQueued(task) : ReviewEnded(task));
      if (!is_over) {
        ++entry;
        continue;
      }
      if (is_in_queue) {
        to_cancel[task.cluster].push_back(
            task.listed.array + (task.listed.index == "N/A" ? "" : "_" + task.listed.index));
      }
      for (const JobKey& key : task.jobs) {
        const auto open = open_.find(key);
        if (open == open_.end() || open->second.task != entry->first) continue;
        open->second.task.clear();
        open->second.declines += !task.declined.empty();
      }
      submitter_.NoteRoom();
      over_.insert(entry->first);
      entry = tasks_.erase(entry);
    }
    for (auto& [cluster, command] : to_cancel) {
      command.insert(command.begin(), "scancel");
      CallSlurm(cluster, command).IgnoreError();
    }
    return absl::OkStatus();
  }

  // True if the task will never start.
  absl::StatusOr<bool> ReviewQueued(FollowedTask& task) {
    const Obstacle obstacle =
        task.listed.IsWaiting() ? ObstacleOfWaiting(task.listed) : Obstacle::kNone;
    if (obstacle != Obstacle::kHeldBySomeone || task.held_since == 0)
      task.held_since = obstacle == Obstacle::kHeldBySomeone ? Now() : 0;
    if (obstacle == Obstacle::kNone) return false;
    const std::string reason = FirstLine(task.listed.reason);
    if (obstacle == Obstacle::kHeldBySomeone) {
      const double patience =
          options_.patience_seconds > 0 ? options_.patience_seconds : kPatienceWithHoldSeconds;
      NoteOnce(absl::StrCat("tasks are held (", reason, "), and are given up after ",
                            FormatDuration(patience)));
      if (Now() - task.held_since < patience) return false;
      for (const FollowedJob* open : AwaitedJobs(task))
        ABSL_RETURN_IF_ERROR(GiveUp(open->job, "its Slurm task stayed held (" + reason + ")"));
    } else if (obstacle == Obstacle::kHeldAfterFailures) {
      ABSL_RETURN_IF_ERROR(CountLoss(task, "FAILED"));
    } else if (task.route && !submitter_.Yield(*task.route, task, obstacle)) {
      router_.Close(
          *task.route,
          absl::StrCat("Slurm will never start the tasks for ", task.route->Title(), ": ", reason),
          obstacle);
    }
    return true;
  }

  // True once no more of the task's results can be expected.
  absl::StatusOr<bool> ReviewEnded(const FollowedTask& task) {
    const std::vector<FollowedJob*> jobs = AwaitedJobs(task);
    if (jobs.empty()) return true;
    const std::string state = task.listed.HasEnded() ? task.listed.state : "";
    double wait = 1;
    if (state == "COMPLETED" || (state.empty() && task.listed.state == "RUNNING")) {
      // As far as Slurm knows, it has written everything.
      wait = kSlowFilesSeconds;
    } else if (task.listed.state.empty()) {
      // Some sites' squeue answers from a cache, which a new task is not in yet.
      wait = std::min(3 * std::pow(5, jobs[0]->losses), kSlowFilesSeconds);
    }
    if (Now() - task.quiet_since < wait) return false;
    ABSL_RETURN_IF_ERROR(CountLoss(task, state));
    return true;
  }

  // A task that gave some result has only been cut short, and counts against no job.
  absl::Status CountLoss(const FollowedTask& task, const std::string& state) {
    const bool is_own_fault =
        state == "FAILED" || state == "TIMEOUT" || state == "OUT_OF_MEMORY" || state == "COMPLETED";
    const std::vector<FollowedJob*> jobs = AwaitedJobs(task);
    NoteOnce(absl::StrCat("a task ended", state.empty() ? "" : " as " + state,
                          " without all its results; those are submitted again"));
    if (state == "FAILED" && !task.has_started && !task.listed.node.empty())
      router_.Suspect(task.listed.node);
    if (task.has_delivered) return absl::OkStatus();
    for (FollowedJob* open : jobs) {
      ++(is_own_fault ? open->faults : state == "PREEMPTED" ? open->preemptions : open->losses);
      open->runs_alone |= is_own_fault && task.has_started;
      // The jobs run in order, so the first unfinished one was running when the task ended.
      if (open == jobs[0] && state == "TIMEOUT") open->appetite.minutes = task.minutes + 1;
      if (open == jobs[0] && state == "OUT_OF_MEMORY") open->appetite.memory_factor *= 4;
      if (std::max(open->faults, open->losses) >= kMostLosses ||
          open->preemptions >= kMostPreemptions) {
        ABSL_RETURN_IF_ERROR(GiveUp(open->job, Obituary(task, state)));
      }
    }
    return absl::OkStatus();
  }

  std::string Obituary(const FollowedTask& task, const std::string& state) const {
    const absl::StatusOr<std::string> log = ReadFile(folder_.LogOf(task.name));
    const std::string last_words = FirstLine(LastLines(log.value_or(""), 1), 300);
    return absl::StrCat(
        "its Slurm task was lost ", state == "PREEMPTED" ? kMostPreemptions : kMostLosses, " times",
        state.empty() ? "" : ", last as " + state,
        !log.ok() && state == "FAILED"
            ? "; it wrote no log, so the nodes may not see the tasks' folder: give --task-folder"
        : last_words.empty() ? ""
                             : ": " + last_words);
  }

  absl::Status SubmitOpenJobs() {
    std::map<Route, std::vector<const OpenJob*>> by_route;
    std::vector<std::pair<Job, Routing>> unplaced;
    for (const auto& [key, open] : open_) {
      if (!open.task.empty()) continue;
      ABSL_ASSIGN_OR_RETURN(Routing routing, router_.RouteOf(open.job, open.appetite));
      if (open.declines >= kMostDeclines)
        routing = {.note = "node after node was not what its task had asked for", .is_fault = true};
      if (routing.route) {
        NoteOnce(routing.note);
        by_route[*routing.route].push_back(&open);
      } else {
        unplaced.emplace_back(open.job, std::move(routing));
      }
    }
    for (const auto& [job, routing] : unplaced) {
      if (!routing.is_fault) NoteOnce(routing.note + "; so such cells are missing");
      ABSL_RETURN_IF_ERROR(routing.is_fault ? GiveUp(job, routing.note)
                                            : Deliver(NotRun(job, routing.note)));
    }
    for (const auto& [route, jobs] : by_route) {
      const auto is_scouting = [&route](const auto& task) { return task.second.route == route; };
      if (route.is_untried && std::ranges::any_of(tasks_, is_scouting)) continue;
      ABSL_ASSIGN_OR_RETURN(std::vector<SubmittedTask> tasks,
                            submitter_.Submit(route, jobs, /*has_tasks=*/!tasks_.empty()));
      if (!tasks.empty()) last_submission_ = Now();
      for (SubmittedTask& task : tasks) Assign({std::move(task), route.cluster, route});
    }
    return absl::OkStatus();
  }

  // Gives up on everything if nothing has run for too long.
  absl::Status ShowProgress() {
    int running = 0;
    int waiting = 0;
    std::string reason = tasks_.empty() ? "sbatch takes no more" : "";
    for (const auto& [name, task] : tasks_) {
      ++(task.listed.IsWaiting() || task.listed.state.empty() ? waiting : running);
      if (task.listed.IsWaiting()) reason = FirstLine(task.listed.reason);
    }
    if (running > 0) last_activity_ = Now();
    progress_.Show(absl::StrCat(running, " tasks running, ", waiting, " waiting ", reason));
    if (options_.patience_seconds == 0 || Now() - last_activity_ <= options_.patience_seconds)
      return absl::OkStatus();
    const std::string why = absl::StrCat(
        "still queued after ", FormatDuration(options_.patience_seconds), " (", reason, ")");
    while (!open_.empty()) ABSL_RETURN_IF_ERROR(GiveUp(open_.begin()->second.job, why));
    return absl::OkStatus();
  }

  const SlurmOptions& options_;
  const JobSink& sink_;
  const std::string name_;
  TaskFolder folder_;
  Progress progress_;
  Router router_;
  Submitter submitter_;
  std::set<std::string> clusters_;
  std::map<JobKey, FollowedJob> open_;
  std::map<std::string, FollowedTask> tasks_;                          // by name
  std::set<std::string> over_;                                         // the names of earlier ones
  std::map<std::pair<std::string, std::string>, std::string> arrays_;  // by cluster and id
  std::set<std::string> notes_;
  bool has_news_ = false;
  double last_submission_ = Now();
  double last_activity_ = Now();
  int64_t failed_jobs_ = 0;
  std::string first_failure_;
};

}  // namespace

absl::Status RunOnSlurm(const Matrix& matrix, const WorkOrder& order, const SlurmOptions& options,
                        const JobSink& sink) {
  return SlurmFollower(matrix, order, options, sink).RunAll();
}

}  // namespace gauntlet::matrix
