// Chooses where on the cluster a job should run, and learns from the tasks that fail there.

#ifndef MATRIX_SLURM_ROUTER_H_
#define MATRIX_SLURM_ROUTER_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/runner/job.h"
#include "matrix/slurm/commands.h"
#include "matrix/slurm/node_report.h"
#include "matrix/slurm/sbatch_options.h"
#include "matrix/slurm/site.h"

namespace gauntlet::matrix {

struct Route {
  auto operator<=>(const Route&) const = default;

  // "--partition=gpu --gres=gpu:a100:1"
  std::string Title() const;

  std::string cluster;
  std::vector<std::string> arguments;  // for sbatch
  std::vector<std::string> guesses;    // CPU and memory flags that we added, and may drop
  std::string gpu_type;
  int gpus = 0;
  Facts labels;                     // that its nodes' features stand for
  double longest_seconds = 0;       // 0 for no limit
  bool has_own_time = false;        // `arguments` sets the limit
  bool is_untried = false;          // only a probe can show whether its nodes will do
  bool is_without_its_gpu = false;  // its jobs are compiled or interpreted
};

struct Routing {
  std::optional<Route> route;
  // Why there is none, or why the job does without its GPU. It may also be a remark on the route.
  std::string note;
  bool is_fault = false;         // there is a node for the job, but no way to use it
  bool is_out_of_reach = false;  // its nodes are all down, or are other people's
};

// The resources that a job needs, as learned from its earlier tasks.
struct Appetite {
  auto operator<=>(const Appetite&) const = default;

  int minutes = 1;
  int memory_factor = 1;
};

class Router {
 public:
  // `labels` are true of every node.
  Router(const Matrix& matrix, Facts labels) : matrix_(matrix), labels_(std::move(labels)) {}

  // Those that the job may be sent to.
  absl::StatusOr<std::set<std::string>> ClustersOf(const Job& job) const;
  void AddSite(const std::string& cluster, Site site) { sites_[cluster] = std::move(site); }
  const Site& SiteOf(const std::string& cluster) const { return sites_.at(cluster); }

  // A job whose GPU no node has goes where the suite's `cpu` cells go, if it can do without.
  absl::StatusOr<Routing> RouteOf(const Job& job, Appetite appetite);

  void Learn(const NodeReport& report);
  // A task could not even start there, so the node is the last choice.
  void Suspect(const std::string& node);
  // The route will not be chosen again.
  void Close(const Route& route, const std::string& why, Obstacle obstacle);

 private:
  struct Wish {
    auto operator<=>(const Wish&) const = default;

    SbatchOptions options;
    Demands demands;
    Appetite appetite;
  };
  class Search;

  absl::StatusOr<SbatchOptions> OptionsOf(const std::string& suite, const Cell& cell) const;
  const Routing& Place(const Wish& wish);

  const Matrix& matrix_;
  Facts labels_;
  std::map<std::string, Site> sites_;
  // By cluster, node, GRES type, and whether the task had GPUs.
  std::map<std::tuple<std::string, std::string, std::string, bool>, NodeReport> reports_;
  std::set<std::string> suspects_;
  std::map<std::pair<std::string, std::vector<std::string>>, Routing> closed_;
  std::map<Wish, Routing> placed_;  // until something is learned
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_SLURM_ROUTER_H_
