#include "matrix/remote/work_order.h"

#include "matrix/base/status.h"
#include "matrix/result/json.h"
#include "matrix/result/json_integer.h"
#include "nlohmann/json.hpp"
#include "support/write_file.h"

namespace gauntlet::matrix {
namespace {

// Version 2 added the base, the task, the trees, and all of a launch but its program and directory.
constexpr int kVersion = 2;

Json JsonOfLaunches(const Launches& launches) {
  Json json = Json::object();
  for (const auto& [suite, launch] : launches) {
    json[suite] = {{"program", launch.program.string()},
                   {"directory", launch.directory.string()},
                   {"label", launch.label},
                   {"is_test_rule", launch.is_test_rule},
                   {"arguments", launch.arguments},
                   {"environment", launch.environment},
                   {"library_folders", launch.library_folders}};
  }
  return json;
}

std::vector<Path> PathsAt(const Json& json, const char* key, const Path& folder) {
  std::vector<Path> paths;
  for (const std::string& path : json.value(key, std::vector<std::string>()))
    paths.push_back(folder / path);
  return paths;
}

Launches LaunchesOfJson(const Json& json, const Path& folder) {
  Launches launches;
  for (const auto& [suite, launch] : json.items()) {
    const std::string program = launch.at("program");
    launches[suite] = {
        .program = program.empty() ? Path() : folder / program,
        .directory = folder / launch.at("directory").get<std::string>(),
        .label = launch.value("label", ""),
        .is_test_rule = launch.value("is_test_rule", false),
        .arguments = launch.value("arguments", std::vector<std::string>()),
        .environment = launch.value("environment", std::map<std::string, std::string>()),
        .library_folders = PathsAt(launch, "library_folders", folder)};
  }
  return launches;
}

Json JsonOfTree(const BundledTree& tree) {
  return {{"files", tree.files}, {"origin", tree.origin}, {"relocated", tree.relocated}};
}

BundledTree TreeOfJson(const Json& json, const Path& folder) {
  return {.files = folder / json.value("files", ""),
          .origin = json.value("origin", ""),
          .relocated = PathsAt(json, "relocated", folder)};
}

Json JsonOfBase(const BundledBase& base) {
  Json json = {{"commit", base.commit},
               {"has_clean_run", base.results.has_clean_run},
               {"results", Json::array()},
               {"matrix_text", base.matrix_text},
               {"launches", JsonOfLaunches(base.launches)},
               {"tree", JsonOfTree(base.tree)},
               {"lacking", base.lacking},
               {"failure", base.failure}};
  for (const auto& [suite, cells] : base.results.evidence) {
    for (const auto& [cell, evidence] : cells)
      json["results"].push_back({{"suite", suite}, {"cell", cell}, {"evidence", NameOf(evidence)}});
  }
  return json;
}

BundledBase BaseOfJson(const Json& json, const Path& folder) {
  BundledBase base{.commit = json.at("commit"),
                   .results = {.has_clean_run = json.at("has_clean_run")},
                   .matrix_text = json.at("matrix_text"),
                   .launches = LaunchesOfJson(json.at("launches"), folder),
                   .tree = TreeOfJson(json.at("tree"), folder),
                   .lacking = json.at("lacking"),
                   .failure = json.value("failure", "")};
  for (const Json& result : json.at("results")) {
    base.results.evidence[result.at("suite")][result.at("cell").get<Cell>()] =
        EnumNamed<Evidence>(kEvidenceNames, result.value("evidence", "")).value_or(Evidence::kNone);
  }
  return base;
}

Json JsonOfTask(const SlurmTask& task) {
  return {{"name", task.name},
          {"cluster", task.cluster},
          {"gpu_type", task.gpu_type},
          {"gpus", task.gpus},
          {"is_without_its_gpu", task.is_without_its_gpu},
          {"labels", task.labels},
          {"earlier", task.earlier}};
}

SlurmTask TaskOfJson(const Json& json) {
  return {.name = json.at("name"),
          .cluster = json.at("cluster"),
          .gpu_type = json.at("gpu_type"),
          .gpus = IntegerOf(json.at("gpus"), "gpus", 0),
          .is_without_its_gpu = json.at("is_without_its_gpu"),
          .labels = json.at("labels"),
          .earlier = json.at("earlier")};
}

WorkOrder OrderOf(const Json& json, const Path& folder) {
  WorkOrder order{.run = RunFromJson(json.at("run")),
                  .launches = LaunchesOfJson(json.at("launches"), folder),
                  .retries = IntegerOf(json.at("retries"), "retries"),
                  .arguments = json.at("arguments"),
                  .tests = json.value("tests", std::vector<std::string>()),
                  .tree = TreeOfJson(json.value("tree", Json::object()), folder)};
  if (json.contains("base")) order.base = BaseOfJson(json["base"], folder);
  if (json.contains("task")) order.task = TaskOfJson(json["task"]);
  for (const Json& job : json.at("jobs")) {
    const int shards = IntegerOf(job.at("shards"), "shards", 1, kMaxShards);
    order.jobs.push_back({{.suite = job.at("suite"), .cell = job.at("cell"), .shards = shards},
                          IntegerOf(job.at("shard"), "shard", 0, shards - 1),
                          job.value("only", std::set<std::string>())});
  }
  if (order.jobs.empty()) order.jobs = JobsOf(order.run.plan);
  return order;
}

}  // namespace

absl::Status WriteWorkOrder(const WorkOrder& order, const Path& path) {
  Json json = {{"gauntlet_work_order", kVersion},
               {"run", ToJson(order.run)},
               {"launches", JsonOfLaunches(order.launches)},
               {"jobs", Json::array()},
               {"retries", order.retries},
               {"arguments", order.arguments},
               {"tests", order.tests},
               {"tree", JsonOfTree(order.tree)}};
  if (order.base) json["base"] = JsonOfBase(*order.base);
  if (order.task) json["task"] = JsonOfTask(*order.task);
  for (const Job& job : order.jobs) {
    json["jobs"].push_back({{"suite", job.suite},
                            {"cell", ToJson(job.cell)},
                            {"shards", job.shards},
                            {"shard", job.shard},
                            {"only", job.only}});
  }
  return WriteFileAndFolder(path, Dump(json) + "\n");
}

absl::StatusOr<WorkOrder> ReadWorkOrder(const Path& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, size_t{1} << 30));
  try {
    const Json json = ParseJson(text);
    if (json.at("gauntlet_work_order") > kVersion)
      return Invalid(path.string(), ": written by a newer Gauntlet");
    return OrderOf(json, std::filesystem::absolute(path).lexically_normal().parent_path());
  } catch (const Json::exception& error) {
    return Invalid(path.string(), ": not a work order: ", error.what());
  }
}

}  // namespace gauntlet::matrix
