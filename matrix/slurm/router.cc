#include "matrix/slurm/router.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/result/rules.h"
#include "matrix/slurm/gpu_names.h"
#include "matrix/spec/placeholders.h"

namespace gauntlet::matrix {
namespace {

// Nodes that look alike may differ in their drivers, or even their GPUs. After this many have
// proved unfit, the rest of their kind are not tried.
constexpr int kMostNodesTried = 8;
constexpr int kCpusPerGpu = 4;
constexpr int kCpusWithoutGpu = 2;
constexpr int64_t kLeastMemoryMib = 4096;

Cell OnCpu(Cell cell) {
  cell[std::string(kGpuAxis)] = "cpu";
  return cell;
}

std::string Describe(const Demands& demands) {
  std::vector<std::string> parts;
  if (demands.gpus > 0) {
    parts.push_back(demands.model.empty() ? Count(demands.gpus, "GPU")
                    : demands.gpus == 1   ? demands.model
                                          : absl::StrCat(demands.gpus, " ", demands.model));
  }
  for (const auto& [name, need] : demands.needs) parts.push_back(absl::StrCat(name, " ", need));
  if (demands.cpus > 0) parts.push_back(Count(demands.cpus, "CPU"));
  if (demands.memory_mib > 0) parts.push_back(absl::StrCat(demands.memory_mib, " MiB"));
  return parts.empty() ? "a place for it" : absl::StrJoin(parts, " and ");
}

}  // namespace

// Finds the route for one wish. A route is a partition and a GRES type, without the nodes that are
// known to be unfit.
class Router::Search {
 public:
  Search(const Router& router, const Wish& wish)
      : router_(router),
        options_(wish.options),
        demands_(wish.demands),
        appetite_(wish.appetite),
        site_(router.sites_.at(options_.cluster)),
        partitions_(absl::StrSplit(options_.partition, ',', absl::SkipEmpty())),
        gpus_(std::max(demands_.gpus, options_.gpus)),
        has_own_type_(!options_.gpu_type.empty() && site_.HasGpuType(options_.gpu_type)),
        model_(demands_.model.empty() && !has_own_type_ ? options_.gpu_type : demands_.model) {}

  Routing Find() {
    const auto is_named = [&](const NodeKind& kind) {
      return partitions_.contains(kind.partition);
    };
    // If the partition does not exist, let sbatch report that.
    if (site_.kinds.empty() ||
        (!partitions_.empty() && std::ranges::none_of(site_.kinds, is_named)))
      return FindBlindly();
    for (const NodeKind& kind : site_.kinds) {
      if (partitions_.empty() ? !kind.is_hidden : is_named(kind)) AddKind(kind);
    }
    std::vector<std::pair<Merit, Route>> routes;
    for (const auto& [place, candidates] : pools_) {
      if (auto route = RouteOfPool(place.first, place.second, candidates))
        routes.push_back(*std::move(route));
    }
    std::ranges::stable_sort(routes, std::greater(), &std::pair<Merit, Route>::first);
    const Routing* refusal = nullptr;
    for (auto& [merit, route] : routes) {
      const auto closed = router_.closed_.find({route.cluster, route.arguments});
      const bool has_working_node = std::get<1>(merit);
      if (closed == router_.closed_.end())
        return {std::move(route), RemarkOnType(), /*is_fault=*/false, !has_working_node};
      if (refusal == nullptr || closed->second.is_fault > refusal->is_fault)
        refusal = &closed->second;
    }
    return refusal != nullptr ? *refusal : Nowhere();
  }

 private:
  // From worst to best.
  enum class Grade { kUnfit, kSuspect, kUntried, kGood };

  struct Candidate {
    const NodeKind* kind = nullptr;
    std::string node;
    Grade grade = Grade::kUnfit;
    Facts labels;
  };

  // Routes are ranked by these, in order: the grade of the nodes, whether some are up, whether the
  // time limit is enough, whether it is the default partition, whether it blocks no unneeded GPU,
  // and the number of nodes.
  using Merit = std::tuple<Grade, bool, bool, bool, bool, size_t>;

  Routing FindBlindly() {
    const std::string& type = options_.gpus > 0 ? options_.gpu_type : demands_.model;
    for (const auto& [key, report] : router_.reports_) {
      if (report.cluster == options_.cluster && report.gpu_type == type &&
          (report.gpus > 0) == (gpus_ > 0) && !Satisfies(report, {}))
        return Nowhere();
    }
    Route route = RouteFor(options_.partition, type, {}, /*knows_memory=*/true);
    route.is_untried = !demands_.needs.empty() && router_.reports_.empty();
    const auto closed = router_.closed_.find({route.cluster, route.arguments});
    return closed != router_.closed_.end() ? closed->second : Routing{std::move(route)};
  }

  Routing Nowhere() const {
    std::string why = absl::StrCat(
        "no node of ", partitions_.empty() ? "the cluster" : "the partition " + options_.partition,
        " offers ", Describe(demands_));
    if (gpus_ > 0 && !site_.kinds.empty()) absl::StrAppend(&why, "; sinfo shows ", site_.Gpus());
    if (!shortfall_.empty()) absl::StrAppend(&why, "; a task found: ", shortfall_);
    if (left_untried_)
      absl::StrAppend(&why, "; after ", kMostNodesTried, " nodes, those like them were not tried");
    return {.note = why};
  }

  std::string RemarkOnType() const {
    if (options_.gpu_type.empty() || has_own_type_ || options_.gpu_type == demands_.model)
      return "";
    return absl::StrCat("no node has the GRES type ", options_.gpu_type,
                        " that a rule names, so the cell's own GPU is asked for");
  }

  bool Satisfies(const NodeReport& report, const Facts& labels) {
    Machine machine = report.machine;
    machine.labels.insert(labels.begin(), labels.end());
    Demands demands = demands_;
    // It saw only the GPUs that it had asked for.
    if (std::ssize(machine.gpus) >= report.gpus) demands.gpus = std::min(demands.gpus, report.gpus);
    const std::string shortfall = machine.Shortfall(demands);
    if (shortfall.empty()) return true;
    shortfall_ = shortfall;
    return false;
  }

  Fit FitOfNeeds(const NodeKind& kind, Facts& labels) const {
    Fit fit = Fit::kYes;
    for (const auto& [name, need] : demands_.needs) {
      std::string fact = FactOfFeatures(kind.features, name, need);
      if (fact.empty() && router_.labels_.contains(name)) fact = router_.labels_.at(name);
      if (!fact.empty()) labels[name] = fact;
      // The feature driver580 leaves open whether it is 580.159.
      const bool is_open = fact.empty() || (IsProbed(name) && need.starts_with(fact + "."));
      if (!Meets(fact, need)) fit = std::min(fit, is_open ? Fit::kMaybe : Fit::kNo);
    }
    return fit;
  }

  Fit FitOfType(const NodeKind& kind, const std::string& type) const {
    if (has_own_type_) return type == options_.gpu_type ? Fit::kYes : Fit::kNo;
    if (model_.empty()) return Fit::kYes;
    std::vector<std::string> hints = kind.features;
    hints.push_back(kind.partition);
    return FitOfGpu(type, hints, model_);
  }

  void AddKind(const NodeKind& kind) {
    if (kind.cpus < demands_.cpus || (kind.memory_mib > 0 && kind.memory_mib < demands_.memory_mib))
      return;
    if (gpus_ == 0) return AddNodes(kind, "", Fit::kYes);
    const bool takes_any = model_.empty() && !has_own_type_;
    for (const auto& [type, count] : kind.gpus) {
      if (count >= gpus_ && !takes_any && !type.empty())
        AddNodes(kind, type, FitOfType(kind, type));
    }
    // A request without a type may land on any node with GPUs, so each is in that pool.
    if (kind.AllGpus() < gpus_) return;
    AddNodes(kind, "",
             takes_any                ? Fit::kYes
             : kind.gpus.contains("") ? FitOfType(kind, "")
                                      : Fit::kNo);
  }

  void AddNodes(const NodeKind& kind, const std::string& type, Fit fit) {
    Facts labels;
    fit = std::min(fit, FitOfNeeds(kind, labels));
    std::map<std::string, bool> probed;
    int refuted = 0;
    bool is_other_model = false;
    for (const std::string& node : kind.nodes) {
      const auto found = router_.reports_.find({options_.cluster, node, type, gpus_ > 0});
      if (found == router_.reports_.end() || fit == Fit::kNo) continue;
      const Machine& machine = found->second.machine;
      refuted += !(probed[node] = Satisfies(found->second, labels));
      is_other_model |= !type.empty() && !machine.gpus.empty() && !demands_.model.empty() &&
                        !machine.Has(demands_.model);
    }
    const bool any_did = std::ssize(probed) > refuted;
    const bool gives_up = refuted >= kMostNodesTried || (is_other_model && !any_did);
    left_untried_ |= refuted >= kMostNodesTried && probed.size() < kind.nodes.size();
    const Grade unprobed = fit == Fit::kNo || gives_up   ? Grade::kUnfit
                           : fit == Fit::kYes || any_did ? Grade::kGood
                                                         : Grade::kUntried;
    for (const std::string& node : kind.nodes) {
      Grade grade = !probed.contains(node) ? unprobed : probed[node] ? Grade::kGood : Grade::kUnfit;
      if (router_.suspects_.contains(node)) grade = std::min(grade, Grade::kSuspect);
      pools_[{partitions_.empty() ? kind.partition : options_.partition, type}].push_back(
          {&kind, node, grade, labels});
    }
  }

  std::optional<std::pair<Merit, Route>> RouteOfPool(const std::string& partition,
                                                     const std::string& type,
                                                     const std::vector<Candidate>& pool) const {
    const Grade grade = std::ranges::max(pool, {}, &Candidate::grade).grade;
    if (grade == Grade::kUnfit) return std::nullopt;
    std::set<std::string> excluded;
    std::set<const NodeKind*> kinds;
    Facts labels;
    size_t working = 0;
    for (const Candidate& candidate : pool) {
      if (candidate.grade < grade) {
        excluded.insert(candidate.node);
        continue;
      }
      kinds.insert(candidate.kind);
      labels.insert(candidate.labels.begin(), candidate.labels.end());
      working += candidate.kind->working.contains(candidate.node);
    }
    const auto all = [&](auto condition) { return std::ranges::all_of(kinds, condition); };
    const bool is_default = all([](const NodeKind* kind) { return kind->is_default; });
    Route route = RouteFor(is_default && partitions_.empty() ? "" : partition, type, excluded,
                           all([](const NodeKind* kind) { return kind->memory_mib > 0; }));
    route.labels = std::move(labels);
    route.is_untried = grade == Grade::kUntried;
    route.guesses = Guesses(kinds);
    double limit = 0;
    for (const NodeKind* kind : kinds) {
      if (kind->longest_seconds > 0 && (limit == 0 || kind->longest_seconds < limit))
        limit = kind->longest_seconds;
    }
    if (!route.has_own_time) route.longest_seconds = limit;
    const bool is_long_enough =
        limit == 0 || limit >= options_.seconds.value_or(60.0 * appetite_.minutes);
    const bool spares_gpus = all([](const NodeKind* kind) { return kind->gpus.empty(); });
    return std::pair(Merit(grade, working > 0, is_long_enough, is_default, spares_gpus, working),
                     std::move(route));
  }

  Route RouteFor(const std::string& partition, const std::string& type,
                 std::set<std::string> excluded, bool knows_memory) const {
    Route route{.cluster = options_.cluster,
                .gpu_type = type,
                .gpus = gpus_,
                .longest_seconds = options_.seconds.value_or(0),
                .has_own_time = options_.seconds.has_value()};
    std::vector<std::string>& arguments = route.arguments = options_.ResourceArguments(type, gpus_);
    if (!partition.empty()) arguments.insert(arguments.begin(), "--partition=" + partition);
    if (!options_.exclude.empty()) excluded.insert(options_.exclude);
    if (!excluded.empty()) arguments.push_back("--exclude=" + absl::StrJoin(excluded, ","));
    if (demands_.cpus > 0 && !options_.has_cpus)
      arguments.push_back(absl::StrCat("--cpus-per-task=", demands_.cpus));
    if (demands_.memory_mib > 0 && !options_.has_memory && knows_memory)
      arguments.push_back(absl::StrCat("--mem=", demands_.memory_mib, "M"));
    for (const std::string& argument : options_.passed_on) {
      // sbatch refuses these for a job without GPUs.
      if (gpus_ > 0 || argument.find("-per-gpu=") == std::string::npos)
        arguments.push_back(argument);
    }
    return route;
  }

  // A site's defaults are often one CPU, and either little memory or all of it. This is about the
  // job's share of the smallest node: on one with 8 GPUs, 64 CPUs and 1,000 GB, a cell with one GPU
  // gets 4 CPUs and 112 GB, and one without gets 2 CPUs and 28 GB.
  std::vector<std::string> Guesses(const std::set<const NodeKind*>& kinds) const {
    int cpus = gpus_ > 0 ? kCpusPerGpu * gpus_ : kCpusWithoutGpu;
    for (const NodeKind* kind : kinds)
      cpus = std::min(cpus,
                      std::max(1, gpus_ > 0 ? kind->cpus * gpus_ / kind->AllGpus() : kind->cpus));
    if (demands_.cpus > 0) cpus = demands_.cpus;
    int64_t memory = INT64_MAX;
    for (const NodeKind* kind : kinds) {
      const int64_t whole = kind->memory_mib;
      const int64_t share =
          std::max({whole * cpus / kind->cpus, whole * gpus_ / std::max(kind->AllGpus(), 1),
                    std::min(kLeastMemoryMib, whole / 2)});
      memory = std::min(memory, std::min(share * appetite_.memory_factor, whole) * 9 / 10);
    }
    std::vector<std::string> guesses;
    if (demands_.cpus == 0 && !options_.has_cpus)
      guesses.push_back(absl::StrCat("--cpus-per-task=", cpus));
    if (demands_.memory_mib == 0 && !options_.has_memory && memory > 0)
      guesses.push_back(absl::StrCat("--mem=", memory, "M"));
    return guesses;
  }

  const Router& router_;
  const SbatchOptions& options_;
  const Demands& demands_;
  const Appetite& appetite_;
  const Site& site_;
  const std::set<std::string> partitions_;  // those that the user named
  const int gpus_;
  const bool has_own_type_;  // the user named a GRES type, and the site has it
  const std::string model_;
  std::map<std::pair<std::string, std::string>, std::vector<Candidate>>
      pools_;              // by partition, type
  std::string shortfall_;  // of a node that was probed
  bool left_untried_ = false;
};

std::string Route::Title() const {
  return arguments.empty() ? "any node" : FirstLine(ShellLine(arguments), 300);
}

absl::StatusOr<SbatchOptions> Router::OptionsOf(const std::string& suite, const Cell& cell) const {
  Cell values = cell;
  values.emplace("suite", suite);
  for (const Axis& axis : matrix_.axes) values.emplace(axis.name, axis.default_value);
  std::vector<std::string> arguments;
  for (const SlurmRule& rule : matrix_.slurm) {
    if (!rule.when.Holds(cell)) continue;
    for (const std::string& argument : rule.arguments) {
      ABSL_ASSIGN_OR_RETURN(arguments.emplace_back(), FillPlaceholders(argument, values));
    }
  }
  SbatchOptions options = SbatchOptions::Read(arguments);
  // A rule such as "--gres=gpu:{gpu}:1" gives the type "cpu" for the CPU's cells.
  if (options.gpu_type == "cpu") options.gpus = 0;
  if (options.gpus == 0) options.gpu_type.clear();
  return options;
}

absl::StatusOr<std::set<std::string>> Router::ClustersOf(const Job& job) const {
  ABSL_ASSIGN_OR_RETURN(const Suite* suite, matrix_.FindSuite(job.suite));
  ABSL_ASSIGN_OR_RETURN(const SbatchOptions own, OptionsOf(job.suite, job.cell));
  if (!NeedsGpu(job.cell) || suite->absent_gpu == AbsentGpu::kMissing) return std::set{own.cluster};
  ABSL_ASSIGN_OR_RETURN(const SbatchOptions on_cpu, OptionsOf(job.suite, OnCpu(job.cell)));
  return std::set{own.cluster, on_cpu.cluster};
}

const Routing& Router::Place(const Wish& wish) {
  const auto [entry, added] = placed_.try_emplace(wish);
  if (added) entry->second = Search(*this, wish).Find();
  return entry->second;
}

absl::StatusOr<Routing> Router::RouteOf(const Job& job, Appetite appetite) {
  ABSL_ASSIGN_OR_RETURN(const Suite* suite, matrix_.FindSuite(job.suite));
  Wish wish{.demands = DemandsOf(*suite, job.cell), .appetite = appetite};
  ABSL_ASSIGN_OR_RETURN(wish.options, OptionsOf(job.suite, job.cell));
  Routing own = Place(wish);
  // If the tier does not need this GPU, do without it rather than wait for nodes that may never
  // come.
  if (own.is_out_of_reach && !job.must_run && NeedsGpu(job.cell)) {
    own = {.note = own.route ? "every node for " + own.route->Title() + " is down or drained"
                             : own.note};
  }
  if (own.route || own.is_fault || !NeedsGpu(job.cell) || suite->absent_gpu == AbsentGpu::kMissing)
    return own;
  ABSL_ASSIGN_OR_RETURN(wish.options, OptionsOf(job.suite, OnCpu(job.cell)));
  wish.demands.model.clear();
  wish.demands.gpus = 0;
  std::erase_if(wish.demands.needs, [](const auto& need) { return IsProbed(need.first); });
  Routing without_gpu = Place(wish);
  if (without_gpu.route) {
    without_gpu.route->is_without_its_gpu = true;
    without_gpu.note =
        absl::StrCat(own.note, "; so such cells are ",
                     suite->absent_gpu == AbsentGpu::kInterpret ? "interpreted" : "compiled");
  }
  return without_gpu;
}

void Router::Learn(const NodeReport& report) {
  reports_.insert_or_assign({report.cluster, report.machine.host, report.gpu_type, report.gpus > 0},
                            report);
  placed_.clear();
}

void Router::Suspect(const std::string& node) {
  suspects_.insert(node);
  placed_.clear();
}

void Router::Close(const Route& route, const std::string& why, Obstacle obstacle) {
  closed_[{route.cluster, route.arguments}] = {
      .note = why,
      .is_fault = obstacle != Obstacle::kNoSuchNode || route.gpus == 0,
      .is_out_of_reach = obstacle == Obstacle::kNoAccess};
  placed_.clear();
}

}  // namespace gauntlet::matrix
