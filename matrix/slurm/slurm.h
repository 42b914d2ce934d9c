// Runs jobs on a Slurm cluster that shares a file system with this machine.
//
// Nothing about the cluster is remembered: a run's tasks are found by their job name, and their
// results in their files. So following a run after a kill is the same as following it at first.

#ifndef MATRIX_SLURM_SLURM_H_
#define MATRIX_SLURM_SLURM_H_

#include <string>

#include "absl/status/status.h"
#include "matrix/remote/work_order.h"

namespace gauntlet::matrix {

struct SlurmOptions {
  Path folder;  // the nodes must see it. Each run's orders, logs and results are in a folder in it.
  double task_seconds = 300;    // short jobs are packed into tasks of about this length
  double patience_seconds = 0;  // how long to wait while nothing runs; 0 for ever
  Facts labels;                 // that every node has
  std::string name;             // of this run, or of this process's part of it
  bool resume = false;          // take over the tasks and the files of that name
};

// Gives `sink` exactly one result for each of `order.jobs`, as it arrives. If no node fits a job,
// its result says so. If the cluster refuses, holds or keeps losing a job, its result says that,
// and the call fails once the other jobs are done. An interrupt cancels the tasks.
absl::Status RunOnSlurm(const Matrix& matrix, const WorkOrder& order, const SlurmOptions& options,
                        const JobSink& sink);

}  // namespace gauntlet::matrix

#endif  // MATRIX_SLURM_SLURM_H_
