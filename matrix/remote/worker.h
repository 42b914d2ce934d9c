// Does one machine's share of a work order, into a result file. It opens no store.

#ifndef MATRIX_REMOTE_WORKER_H_
#define MATRIX_REMOTE_WORKER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/remote/bundle.h"
#include "matrix/remote/work_order.h"
#include "matrix/runner/selection.h"

namespace gauntlet::matrix {

struct WorkerOptions {
  RunnerOptions runner;  // arguments or tests here make the run ad hoc
  ShardNumber shard;
  std::string out = ".";              // the result file, or a folder for it
  bool all = false;                   // also the cells for the CPU and for absent GPUs
  bool require_gpu = false;           // fail if there is no GPU, rather than take the CPU's cells
  bool resume = false;                // keep what the result file holds, and run the rest
  bool failed = false;                // run again what failed in the result file
  std::vector<std::string> settings;  // as for --set
  std::vector<std::string> suites;
  Speaker say = [](const std::string&) {};
};

struct WorkDone {
  Run run;
  std::vector<CellResult> cells;  // of this machine's share alone
  Path file;
  std::string undone;  // why, if the machine was fit for none of the cells
};

// In a bundle, this also takes the bundle's libraries off this process's LD_LIBRARY_PATH.
absl::StatusOr<WorkDone> Work(WorkOrder order, WorkerOptions options);

}  // namespace gauntlet::matrix

#endif  // MATRIX_REMOTE_WORKER_H_
