#include "matrix/result/json.h"

#include <limits>

#include "absl/strings/escaping.h"
#include "matrix/result/json_integer.h"
#include "nlohmann/json.hpp"

namespace gauntlet::matrix {
namespace {

constexpr int kMaxDepth = 200;
// A parsed value takes up to a hundred bytes.
constexpr int kMaxValues = 20'000'000;
constexpr int64_t kMaxBytes = int64_t{1} << 53;
constexpr int kMaxRounds = 1'000'000'000;

template <typename Value>
void Put(Json& json, std::string_view key, const Value& value) {
  if (value != Value{}) json[key] = value;
}

template <typename Value>
void Get(const Json& json, const char* key, Value& value) {
  if (const auto found = json.find(key); found != json.end()) found->get_to(value);
}

void Get(const Json& json, const char* key, int& value, int least, int most) {
  if (json.contains(key)) value = IntegerOf(json[key], key, least, most);
}

const Json& ListAt(const Json& json, const char* key) {
  static const Json* const empty = new Json(Json::array());
  return json.contains(key) ? json.at(key) : *empty;
}

template <typename Enum, size_t kCount>
Enum EnumAt(const Json& json, const char* key, const std::array<std::string_view, kCount>& names) {
  const auto& name = json.at(key).get_ref<const std::string&>();
  const std::optional<Enum> value = EnumNamed<Enum>(names, name);
  if (!value)
    throw Json::other_error::create(0, std::string("unknown ") + key + " " + name, nullptr);
  return *value;
}

// The fields that a case and each of its earlier attempts both have.
template <typename Outcome>
void PutOutcome(const Outcome& outcome, Json& json) {
  json["status"] = NameOf(outcome.status);
  Put(json, "message", outcome.message);
  Put(json, "log", outcome.log);
  Put(json, "fatal", outcome.fatal);
  Put(json, "faulty_runner", outcome.faulty_runner);
  for (const Symptom& symptom : outcome.symptoms) {
    Json& entry = json["symptoms"].emplace_back(Json::object());
    Put(entry, "kind", symptom.kind);
    Put(entry, "phase", symptom.phase);
    Put(entry, "statement", symptom.statement);
    Put(entry, "subtest", symptom.subtest);
    Put(entry, "message", symptom.message);
  }
}

template <typename Outcome>
void GetOutcome(const Json& json, Outcome& outcome) {
  outcome.status = EnumAt<Status>(json, "status", kStatusNames);
  Get(json, "message", outcome.message);
  Get(json, "log", outcome.log);
  Get(json, "fatal", outcome.fatal);
  Get(json, "faulty_runner", outcome.faulty_runner);
  for (const Json& entry : ListAt(json, "symptoms")) {
    Symptom& symptom = outcome.symptoms.emplace_back();
    Get(entry, "kind", symptom.kind);
    Get(entry, "phase", symptom.phase);
    Get(entry, "statement", symptom.statement);
    Get(entry, "subtest", symptom.subtest);
    Get(entry, "message", symptom.message);
  }
}

Json ArtifactJson(const Artifact& artifact) {
  Json json = {{"name", artifact.name}, {"bytes", artifact.bytes}, {"digest", artifact.digest}};
  if (artifact.content) json["base64"] = absl::Base64Escape(*artifact.content);
  return json;
}

Artifact ArtifactFromJson(const Json& json) {
  Artifact artifact{.name = json.at("name"),
                    .bytes = IntegerOf<int64_t>(json.at("bytes"), "bytes", 0, kMaxBytes),
                    .digest = json.at("digest")};
  if (json.contains("base64") && !absl::Base64Unescape(json["base64"].get_ref<const std::string&>(),
                                                       &artifact.content.emplace())) {
    throw Json::other_error::create(0, "the artifact " + artifact.name + " is not Base64", nullptr);
  }
  return artifact;
}

}  // namespace

std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

bool IsWithinLimits(std::string_view text, int most_values) {
  // Copying and printing a value recurse.
  int depth = 0;
  int values = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    // No string goes past its line, so a broken line hides nothing of the next.
    if (c == '\n') in_string = false;
    if (in_string) {
      i += c == '\\';
    } else if ((depth += (c == '[' || c == '{') - (c == ']' || c == '}')) > kMaxDepth ||
               (values += c == ',') > most_values) {
      return false;
    }
  }
  return true;
}

Json ParseJson(std::string_view text) {
  if (!IsWithinLimits(text, kMaxValues)) return Json::value_t::discarded;
  return Json::parse(text, nullptr, false);
}

Json ToJson(const Cell& cell) { return cell; }

Json ToJson(const Counts& counts) {
  Json json = Json::object();
  for (size_t i = 0; i < kStatusNames.size(); ++i) Put(json, kStatusNames[i], counts.by_status[i]);
  return json;
}

Json ToJson(const std::map<Evidence, int64_t>& counts) {
  Json json = Json::object();
  for (const auto& [evidence, count] : counts) json[NameOf(evidence)] = count;
  return json;
}

Json ToJson(const CaseResult& result) {
  Json json;
  json["name"] = result.name;
  json["evidence"] = NameOf(result.evidence);
  PutOutcome(result, json);
  Put(json, "path", result.path);
  Put(json, "seconds", result.seconds);
  Put(json, "properties", result.properties);
  Put(json, "metrics", result.metrics);
  for (const Attempt& attempt : result.attempts)
    PutOutcome(attempt, json["attempts"].emplace_back(Json{{"message", ""}}));
  return json;
}

CaseResult CaseFromJson(const Json& json) {
  CaseResult result;
  GetOutcome(json, result);
  if (json.contains("evidence"))
    result.evidence = EnumAt<Evidence>(json, "evidence", kEvidenceNames);
  Get(json, "name", result.name);
  Get(json, "path", result.path);
  Get(json, "seconds", result.seconds);
  Get(json, "properties", result.properties);
  Get(json, "metrics", result.metrics);
  for (const Json& attempt : ListAt(json, "attempts"))
    GetOutcome(attempt, result.attempts.emplace_back());
  return result;
}

Json ToJson(const JobResult& job) {
  Json json;
  json["suite"] = job.suite;
  json["cell"] = job.cell;
  json["reach"] = NameOf(job.best_evidence);
  Put(json, "shard", job.shard);
  Put(json, "exit_codes", job.exit_codes);
  Put(json, "cached", job.cached);
  Put(json, "started", job.started);
  Put(json, "seconds", job.seconds);
  Put(json, "host", job.host);
  Put(json, "device", job.device);
  Put(json, "driver", job.driver);
  Put(json, "source", job.source);
  Put(json, "log", job.log);
  Put(json, "notes", job.notes);
  Put(json, "partial", job.partial);
  Put(json, "partition", job.partition);
  Put(json, "id", job.id);
  Put(json, "round", job.round);
  Put(json, "unreadable", job.unreadable);
  Put(json, "given_as", job.given_as);
  if (job.shards > 1) json["shards"] = job.shards;
  for (const Artifact& artifact : job.artifacts)
    json["artifacts"].push_back(ArtifactJson(artifact));
  for (const CaseResult& result : job.cases) json["cases"].push_back(ToJson(result));
  return json;
}

JobResult JobFromJson(const Json& json) {
  JobResult job{.best_evidence = EnumAt<Evidence>(json, "reach", kEvidenceNames)};
  Get(json, "suite", job.suite);
  Get(json, "cell", job.cell);
  Get(json, "shard", job.shard, 0, kMaxShards - 1);
  for (const Json& code : ListAt(json, "exit_codes"))
    job.exit_codes.push_back(IntegerOf(code, "an exit code"));
  Get(json, "cached", job.cached);
  Get(json, "started", job.started);
  Get(json, "seconds", job.seconds);
  Get(json, "host", job.host);
  Get(json, "device", job.device);
  Get(json, "driver", job.driver);
  Get(json, "source", job.source);
  Get(json, "log", job.log);
  Get(json, "notes", job.notes);
  Get(json, "partial", job.partial);
  Get(json, "partition", job.partition);
  Get(json, "id", job.id);
  Get(json, "round", job.round, 0, kMaxRounds);
  Get(json, "unreadable", job.unreadable);
  Get(json, "given_as", job.given_as);
  Get(json, "shards", job.shards, 1, kMaxShards);
  for (const Json& artifact : ListAt(json, "artifacts"))
    job.artifacts.push_back(ArtifactFromJson(artifact));
  job.cases.reserve(ListAt(json, "cases").size());
  for (const Json& result : ListAt(json, "cases")) job.cases.push_back(CaseFromJson(result));
  return job;
}

Json ToJson(const Run& run) {
  Json json;
  json["id"] = run.id;
  json["kind"] = NameOf(run.kind);
  json["commit"] = run.revision.commit;
  Put(json, "changes", run.revision.changes);
  Put(json, "subject", run.revision.subject);
  Put(json, "tier", run.tier);
  Put(json, "default_tier", run.default_tier);
  Put(json, "parent", run.parent);
  Put(json, "created", run.created);
  Put(json, "matrix_path", run.matrix_path);
  Put(json, "matrix_text", run.matrix_text);
  Put(json, "repeat", run.repeat);
  Put(json, "owners", run.owners);
  Put(json, "left_out", run.left_out);
  Put(json, "own_commands", run.own_commands);
  Put(json, "refusal", run.refusal);
  Put(json, "committed", run.revision.committed);
  Put(json, "generation", run.generation);
  Put(json, "ref", run.origin.ref);
  Put(json, "pull_request", run.origin.pull_request);
  Put(json, "confined", run.origin.confined);
  Put(json, "default_branch", run.origin.default_branch);
  Put(json, "main_branch", run.origin.main_branch);
  Put(json, "matrix_file", run.origin.matrix_file);
  for (const auto& [suite, durations] : run.durations)
    json["durations"].push_back(
        {{"suite", suite}, {"seconds", durations.seconds}, {"others", durations.others}});
  for (const Axis& axis : run.axes) {
    json["axes"].push_back(
        {{"name", axis.name}, {"values", axis.values}, {"default", axis.default_value}});
  }
  for (const PlannedCell& planned : run.plan) {
    json["plan"].push_back({{"suite", planned.suite},
                            {"cell", planned.cell},
                            {"shards", planned.shards},
                            {"must_run", planned.must_run},
                            {"estimated_seconds", planned.estimated_seconds}});
  }
  return json;
}

Run RunFromJson(const Json& json) {
  Run run{.kind = EnumAt<RunKind>(json, "kind", kRunKindNames)};
  json.at("id").get_to(run.id);
  json.at("commit").get_to(run.revision.commit);
  Get(json, "changes", run.revision.changes);
  Get(json, "subject", run.revision.subject);
  Get(json, "tier", run.tier);
  Get(json, "default_tier", run.default_tier);
  Get(json, "parent", run.parent);
  Get(json, "created", run.created);
  Get(json, "matrix_path", run.matrix_path);
  Get(json, "matrix_text", run.matrix_text);
  Get(json, "repeat", run.repeat);
  Get(json, "owners", run.owners);
  Get(json, "left_out", run.left_out, 0, std::numeric_limits<int>::max());
  Get(json, "own_commands", run.own_commands);
  Get(json, "refusal", run.refusal);
  Get(json, "committed", run.revision.committed);
  Get(json, "generation", run.generation, 0, kMaxRounds);
  Get(json, "ref", run.origin.ref);
  Get(json, "pull_request", run.origin.pull_request, 0, std::numeric_limits<int>::max());
  Get(json, "confined", run.origin.confined);
  Get(json, "default_branch", run.origin.default_branch);
  Get(json, "main_branch", run.origin.main_branch);
  Get(json, "matrix_file", run.origin.matrix_file);
  for (const Json& entry : ListAt(json, "durations"))
    run.durations[entry.at("suite")] = {.seconds = entry.at("seconds"),
                                        .others = entry.at("others")};
  for (const Json& entry : ListAt(json, "axes")) {
    Axis& axis = run.axes.emplace_back();
    Get(entry, "name", axis.name);
    Get(entry, "values", axis.values);
    Get(entry, "default", axis.default_value);
  }
  for (const Json& entry : ListAt(json, "plan")) {
    PlannedCell& planned = run.plan.emplace_back();
    Get(entry, "suite", planned.suite);
    Get(entry, "cell", planned.cell);
    Get(entry, "shards", planned.shards, 1, kMaxShards);
    Get(entry, "must_run", planned.must_run);
    Get(entry, "estimated_seconds", planned.estimated_seconds);
  }
  return run;
}

}  // namespace gauntlet::matrix
