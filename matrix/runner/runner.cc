#include "matrix/runner/runner.h"

#include <algorithm>
#include <deque>
#include <list>

#include "absl/log/log.h"
#include "matrix/base/clock.h"
#include "matrix/base/progress.h"
#include "matrix/base/status.h"
#include "matrix/result/attempts.h"
#include "matrix/result/rules.h"
#include "matrix/runner/job_attempt.h"

namespace gauntlet::matrix {
namespace {

// The jobs that wait for GPUs, by how many each takes. Those that take most go first, as they
// are the hardest to fit in later.
using GpuQueues = std::map<int, std::deque<const Job*>, std::greater<>>;

// An adapter waits for an answer, and a test runs past its limit, for at most this long.
constexpr double kPollSeconds = 0.05;
// Besides the suite's own retries.
constexpr int kInfrastructureRetries = 2;

struct Running {
  const Job* job = nullptr;
  Placement placement;
  std::unique_ptr<JobAttempt> attempt;
  std::optional<JobResult> so_far;
  ArtifactBudget artifact_budget;
  int retries = 0;
  int infrastructure_retries = 0;
};

class Scheduler {
 public:
  Scheduler(const Matrix& matrix, const Launches& launches, const Machine& machine,
            const RunnerOptions& options, const JobSink& sink, const Path& scratch)
      : matrix_(matrix),
        launches_(launches),
        machine_(machine),
        options_(options),
        sink_(sink),
        scratch_(scratch) {}
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  // All are told to stop before any is waited for.
  ~Scheduler() {
    for (const Running& running : running_) {
      if (running.attempt != nullptr && running.attempt->process() != nullptr)
        running.attempt->process()->Stop();
    }
  }

  absl::Status RunAll(std::span<const Job> jobs) {
    ABSL_ASSIGN_OR_RETURN(const int64_t queued, Enqueue(jobs));
    const int gpu_places = static_cast<int>(machine_.gpus.size()) * options_.jobs_per_gpu;
    limit_ = options_.jobs > 0 ? options_.jobs : std::max(machine_.cores, gpu_places);
    alone_ = limit_ == 1 || queued == 1;
    Progress progress(queued, "jobs");
    while (true) {
      ABSL_RETURN_IF_ERROR(FillFreePlaces());
      if (running_.empty()) return absl::OkStatus();
      if (!options_.quiet) progress.Show(running_.front().attempt->Activity());
      std::vector<Process*> processes;
      for (const Running& running : running_) processes.push_back(running.attempt->process());
      Process::Wait(processes, kPollSeconds);
      if (Interrupted()) return absl::CancelledError("interrupted");
      for (auto running = running_.begin(); running != running_.end();) {
        ABSL_ASSIGN_OR_RETURN(const bool done, FinishOrRetry(*running, progress));
        running = done ? running_.erase(running) : std::next(running);
      }
    }
  }

 private:
  absl::StatusOr<int64_t> Enqueue(std::span<const Job> jobs) {
    std::vector<const Job*> longest_first;
    for (const Job& job : jobs) longest_first.push_back(&job);
    std::ranges::stable_sort(longest_first, std::greater(),
                             [](const Job* job) { return job->estimated_seconds; });
    int64_t queued = 0;
    for (const Job* job : longest_first) {
      ABSL_ASSIGN_OR_RETURN(const Suite* suite, matrix_.FindSuite(job->suite));
      Demands demands = DemandsOf(*suite, job->cell);
      const Evidence evidence = machine_.BestEvidence(*suite, job->cell);
      if (evidence == Evidence::kNone) {
        ABSL_RETURN_IF_ERROR(sink_(NotRun(*job, machine_.Shortfall(demands))));
        continue;
      }
      // A cell that says nothing of devices may well use a GPU, if there is one.
      if (!job->cell.contains(kGpuAxis) && suite->gpus.empty() && !machine_.gpus.empty())
        demands.gpus = 1;
      const bool takes_gpus = evidence == Evidence::kRan && demands.gpus > 0;
      (takes_gpus ? gpu_queues_[demands.model][demands.gpus] : cpu_queue_).push_back(job);
      ++queued;
    }
    return queued;
  }

  // Those of one model that have at most `most_jobs`, the least busy first.
  std::vector<const Gpu*> GpusWithRoom(const std::string& model, int most_jobs) const {
    std::map<const Gpu*, int> jobs;
    for (const Running& running : running_) {
      for (const Gpu* gpu : running.placement.gpus) ++jobs[gpu];
    }
    std::vector<const Gpu*> gpus;
    for (const Gpu& gpu : machine_.gpus) {
      if (gpu.model == model && jobs[&gpu] <= most_jobs) gpus.push_back(&gpu);
    }
    std::ranges::stable_sort(gpus, {}, [&](const Gpu* gpu) { return jobs[gpu]; });
    return gpus;
  }

  absl::Status FillGpus(const std::string& model, int most_jobs, GpuQueues& queues) {
    for (auto& [count, queue] : queues) {
      while (!queue.empty() && std::ssize(running_) < limit_) {
        std::vector<const Gpu*> gpus = GpusWithRoom(model, most_jobs);
        if (std::ssize(gpus) < count) break;
        gpus.resize(count);
        std::ranges::sort(gpus);
        ABSL_RETURN_IF_ERROR(StartNext(queue, std::move(gpus)));
      }
    }
    return absl::OkStatus();
  }

  absl::Status FillFreePlaces() {
    // One round over the GPUs per place, so that no GPU gets a second job while another has none.
    for (int place = 0; place < options_.jobs_per_gpu; ++place) {
      for (const Gpu& gpu : machine_.gpus) {
        ABSL_RETURN_IF_ERROR(FillGpus(gpu.model, place, gpu_queues_[gpu.model]));
        ABSL_RETURN_IF_ERROR(FillGpus(gpu.model, place, gpu_queues_[""]));
      }
    }
    while (std::ssize(running_) < limit_ && !cpu_queue_.empty())
      ABSL_RETURN_IF_ERROR(StartNext(cpu_queue_, {}));
    return absl::OkStatus();
  }

  absl::Status StartNext(std::deque<const Job*>& queue, std::vector<const Gpu*> gpus) {
    const bool exclusive = alone_ || (!gpus.empty() && options_.jobs_per_gpu == 1);
    running_.push_back(
        {.job = queue.front(),
         .placement = {.machine = &machine_, .gpus = std::move(gpus), .exclusive = exclusive}});
    queue.pop_front();
    return StartAttempt(running_.back(), *running_.back().job);
  }

  absl::Status StartAttempt(Running& running, Job job) {
    if (spare_folders_.empty()) spare_folders_.push_back(scratch_ / absl::StrCat(++folders_));
    running.placement.scratch = std::move(spare_folders_.back());
    spare_folders_.pop_back();
    const Launch& launch = launches_.at(job.suite);
    running.attempt =
        std::make_unique<JobAttempt>(matrix_, launch, std::move(job), running.placement, options_);
    return running.attempt->Start(recognizer_);
  }

  // Counts the retry that it grants.
  bool MayRetry(const JobResult& result, Running& running) const {
    const auto is_fault = [](const CaseResult& test) {
      return test.status == Status::kFailed && !test.faulty_runner.empty();
    };
    if (std::ranges::any_of(result.cases, is_fault) &&
        running.infrastructure_retries++ < kInfrastructureRetries)
      return true;
    const int retries =
        options_.retries >= 0 ? options_.retries : (*matrix_.FindSuite(result.suite))->retries;
    return HasFailure(result) && running.retries++ < retries;
  }

  // True if the job has ended for good.
  absl::StatusOr<bool> FinishOrRetry(Running& running, Progress& progress) {
    ABSL_ASSIGN_OR_RETURN(const bool is_over, running.attempt->Advance());
    if (!is_over) return false;
    const Job& job = *running.job;
    JobResult attempt = running.attempt->Finish(running.artifact_budget);
    if (ClearScratch(running.placement) && !running.attempt->has_timed_out())
      spare_folders_.push_back(running.placement.scratch);
    running.so_far = running.so_far ? MergeAttempts(*std::move(running.so_far), std::move(attempt))
                                    : std::move(attempt);

    JobResult result = *running.so_far;
    for (CaseResult& test : result.cases)
      ApplyWaivers(matrix_.waivers, today_, job.suite, job.cell, test);
    if (MayRetry(result, running)) {
      VLOG(1) << "trying " << job.Title() << " again";
      Job again = job;
      if (std::set<std::string> tests = TestsToRepeat(result.cases); !tests.empty())
        again.only = std::move(tests);
      ABSL_RETURN_IF_ERROR(StartAttempt(running, std::move(again)));
      return false;
    }
    progress.Advance();
    if (HasFailure(result) && !options_.quiet) progress.Note("failed: " + job.Title());
    ABSL_RETURN_IF_ERROR(sink_(std::move(result)));
    return true;
  }

  const Matrix& matrix_;
  const Launches& launches_;
  const Machine& machine_;
  const RunnerOptions& options_;
  const JobSink& sink_;
  const Path& scratch_;
  const std::string today_ = DateOf(Now());
  Recognizer recognizer_;
  int limit_ = 1;
  bool alone_ = false;
  int64_t folders_ = 0;
  std::vector<Path> spare_folders_;
  std::map<std::string, GpuQueues> gpu_queues_;  // by model; "" for any
  std::deque<const Job*> cpu_queue_;
  std::list<Running> running_;
};

}  // namespace

absl::Status RunJobs(const Matrix& matrix, const Launches& launches, const Machine& machine,
                     std::span<const Job> jobs, const RunnerOptions& options, const JobSink& sink) {
  ABSL_ASSIGN_OR_RETURN(const TemporaryFolder scratch, TemporaryFolder::Make());
  return Scheduler(matrix, launches, machine, options, sink, scratch.path()).RunAll(jobs);
}

std::string WhyNothingRuns(const Matrix& matrix, const Machine& machine,
                           std::span<const Job> jobs) {
  std::string why;
  for (const Job& job : jobs) {
    const absl::StatusOr<const Suite*> suite = matrix.FindSuite(job.suite);
    if (!suite.ok()) continue;
    if (machine.BestEvidence(**suite, job.cell) != Evidence::kNone) return "";
    Demands demands = DemandsOf(**suite, job.cell);
    if (demands.model.empty() ? demands.gpus > 0 && machine.gpus.empty()
                              : !machine.Has(demands.model)) {
      if (demands.model.empty() || (*suite)->absent_gpu == AbsentGpu::kMissing) continue;
      // It would have been compiled or interpreted, but for a label.
      demands = {.needs = demands.needs};
      std::erase_if(demands.needs, [](const auto& need) { return IsProbed(need.first); });
    }
    if (why.empty()) why = "nothing ran: " + machine.Shortfall(demands);
  }
  return why;
}

JobResult NotRun(const Job& job, std::string why) {
  return {.suite = job.suite,
          .cell = job.cell,
          .shard = job.shard,
          .started = Now(),
          .notes = {std::move(why)}};
}

}  // namespace gauntlet::matrix
