#include "matrix/runner/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/target/probe.h"
#include "matrix/result/rules.h"

namespace gauntlet::matrix {

Machine Machine::Probed() {
  const Probe& probe = ProbeMachine();
  Machine machine{.driver = probe.driver_version, .problem = probe.problem};
  for (const ProbedGpu& gpu : probe.gpus)
    machine.gpus.push_back({gpu.target.name, gpu.device_name, gpu.uuid});
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const char* node = getenv("SLURMD_NODENAME");
  machine.host = node != nullptr ? node : host.data();
  if (cpu_set_t cores; sched_getaffinity(0, sizeof cores, &cores) == 0)
    machine.cores = CPU_COUNT(&cores);
  if (const char* labels = getenv(kLabelsVariable))
    machine.labels = ParseLabels(labels).value_or(Facts());
  return machine;
}

bool Machine::Has(std::string_view model) const {
  return std::ranges::count(gpus, model, &Gpu::model) > 0;
}

std::string Machine::Fact(const std::string& name) const {
  if (IsProbed(name)) {
    if (const auto probed = FactsOfDriver(driver).extract(name)) return probed.mapped();
  }
  return labels.contains(name) ? labels.at(name) : "";
}

std::string Machine::Shortfall(const Demands& demands) const {
  if (!demands.model.empty() && !Has(demands.model))
    return absl::StrCat("no ", demands.model, " on ", host, ": ", Inventory());
  int64_t most = 0;
  for (const Gpu& gpu : gpus) {
    if (demands.model.empty() || gpu.model == demands.model)
      most = std::max(most, std::ranges::count(gpus, gpu.model, &Gpu::model));
  }
  if (most < demands.gpus) {
    return absl::StrCat("needs ", demands.gpus, " ",
                        demands.model.empty() ? "of one GPU model" : demands.model, ", and ", host,
                        " has ", most);
  }
  for (const auto& [name, need] : demands.needs) {
    const std::string fact = Fact(name);
    if (Meets(fact, need)) continue;
    const std::string_view absence = !IsProbed(name)  ? "no such label"
                                     : driver.empty() ? "no NVIDIA driver"
                                                      : "a driver that does not say";
    return absl::StrCat("needs ", name, " ", need, ", and ", host, " has ",
                        fact.empty() ? absence : fact);
  }
  return "";
}

Evidence Machine::BestEvidence(const Suite& suite, const Cell& cell) const {
  const Demands demands = DemandsOf(suite, cell);
  if (Shortfall(demands).empty()) return Evidence::kRan;
  // With too few GPUs or the wrong driver, the cell can still be compiled or interpreted. With a
  // missing label it cannot.
  if (!NeedsGpu(cell) || std::ranges::any_of(demands.needs, [&](const auto& need) {
        return !IsProbed(need.first) && !Meets(Fact(need.first), need.second);
      }))
    return Evidence::kNone;
  if (suite.absent_gpu == AbsentGpu::kInterpret) return Evidence::kInterpreted;
  return suite.absent_gpu == AbsentGpu::kCompile ? Evidence::kCompiled : Evidence::kNone;
}

std::string Machine::Inventory() const {
  std::set<std::string> models;
  for (const Gpu& gpu : gpus) models.insert(gpu.model);
  return models.empty() ? problem : "it has " + absl::StrJoin(models, ", ");
}

}  // namespace gauntlet::matrix
