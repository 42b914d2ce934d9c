#include "matrix/slurm/node_report.h"

#include "matrix/result/json.h"
#include "matrix/result/json_integer.h"
#include "nlohmann/json.hpp"

namespace gauntlet::matrix {

std::optional<NodeReport> NodeReport::Parse(std::string_view text) {
  try {
    const Json json = ParseJson(text);
    if (json.at("gauntlet_node_report") != 1) return std::nullopt;
    NodeReport report{.cluster = json.at("cluster"),
                      .gpu_type = json.at("gpu_type"),
                      .gpus = IntegerOf(json.at("gpus"), "gpus", 0),
                      .machine = {.host = json.at("host"),
                                  .driver = json.at("driver"),
                                  .problem = json.at("problem"),
                                  .labels = json.at("labels")}};
    for (const Json& place : json.at("declined"))
      report.declined.insert(IntegerOf(place, "a job's place", 0));
    for (const Json& model : json.at("models")) report.machine.gpus.push_back({.model = model});
    return report;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string NodeReport::Text() const {
  Json json = {{"gauntlet_node_report", 1},  {"cluster", cluster},
               {"gpu_type", gpu_type},       {"gpus", gpus},
               {"host", machine.host},       {"driver", machine.driver},
               {"problem", machine.problem}, {"labels", machine.labels},
               {"declined", declined},       {"models", Json::array()}};
  for (const Gpu& gpu : machine.gpus) json["models"].push_back(gpu.model);
  return Dump(json) + "\n";
}

}  // namespace gauntlet::matrix
