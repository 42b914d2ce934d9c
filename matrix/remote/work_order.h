// Everything that another machine needs in order to run a plan: a bundle's, or a Slurm task's.

#ifndef MATRIX_REMOTE_WORK_ORDER_H_
#define MATRIX_REMOTE_WORK_ORDER_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/runner/runner.h"

namespace gauntlet::matrix {

// Where a bundle keeps one commit's files, for the suites that Bazel did not build.
struct BundledTree {
  Path files;
  Path origin;                  // the same folder in the checkout that was bundled
  std::vector<Path> relocated;  // see relocation.h
};

// What the store had of the base when a plan was made.
struct BaseResults {
  bool has_clean_run = false;  // of the base or an ancestor
  // By suite: the head's cells for which the base already has a complete result.
  std::map<std::string, std::map<Cell, Evidence>> evidence;
};

struct BundledBase {
  std::string commit;
  BaseResults results;
  std::string matrix_text;
  Launches launches;
  BundledTree tree;
  std::string lacking;  // the head's build outputs that nothing has made for the base
  std::string failure;  // why it could not be built, if so. It then has no launches.
};

struct SlurmTask {
  std::string name;
  // What it asks Slurm for.
  std::string cluster;
  std::string gpu_type;
  int gpus = 0;
  bool is_without_its_gpu = false;  // its jobs are to be compiled or interpreted
  Facts labels;
  std::set<std::string> earlier;  // tasks that may have finished some of its jobs
};

struct WorkOrder {
  Run run;
  Launches launches;      // relative paths start at the order's own folder
  std::vector<Job> jobs;  // those to do; empty for the run's whole plan
  int retries = -1;
  std::vector<std::string> arguments;
  std::vector<std::string> tests;  // as in RunnerOptions
  BundledTree tree;
  std::optional<BundledBase> base;
  std::optional<SlurmTask> task;
};

absl::Status WriteWorkOrder(const WorkOrder& order, const Path& path);
// Its paths are absolute, and its jobs filled in.
absl::StatusOr<WorkOrder> ReadWorkOrder(const Path& path);

}  // namespace gauntlet::matrix

#endif  // MATRIX_REMOTE_WORK_ORDER_H_
