#include "matrix/client/protocol.h"

#include "matrix/base/status.h"
#include "matrix/result/json.h"
#include "matrix/result/json_integer.h"
#include "nlohmann/json.hpp"

namespace gauntlet::matrix {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CommitName, name, hash)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BaseCommit, commit, ancestors, note)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Origin, ref, pull_request, confined, default_branch,
                                                main_branch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ExcerptRequest, everything, commits, outlines,
                                                history, ref, planned_tier, base, sharded_suites,
                                                origin, to_write, to_run)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(GateQuery, head, head_tree, base, in_git, tier, ref,
                                                pull_request, base_files, rules_path, rules_text,
                                                allow_rule_changes, allow_removed, allow_removed_in,
                                                failed_jobs, notes, pages, json, colour)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(GateAnswer, wanted_file, green, report, markdown,
                                                warning)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Receipt, jobs, results, duplicates, notes)

namespace {

// `blank` is a message with no field set, and shows which are integers.
void CheckIntegers(const Json& given, const Json& blank) {
  for (const auto& [key, field] : blank.items()) {
    if (!given.contains(key)) continue;
    if (field.is_number_integer()) IntegerOf(given[key], key, 0);
    if (field.is_object()) CheckIntegers(given[key], field);
  }
}

}  // namespace

template <typename Message>
std::string EncodeMessage(const Message& message) {
  return Dump(Json(message));
}

template <typename Message>
absl::StatusOr<Message> DecodeMessage(std::string_view text) {
  const Json json = ParseJson(text);
  if (!json.is_object()) return Invalid("the message is not a JSON object");
  try {
    CheckIntegers(json, Message());
    return json.get<Message>();
  } catch (const Json::exception& error) {
    return Invalid("the message is malformed: ", error.what());
  }
}

template std::string EncodeMessage(const ExcerptRequest&);
template std::string EncodeMessage(const GateQuery&);
template std::string EncodeMessage(const GateAnswer&);
template std::string EncodeMessage(const Receipt&);
template absl::StatusOr<ExcerptRequest> DecodeMessage(std::string_view);
template absl::StatusOr<GateQuery> DecodeMessage(std::string_view);
template absl::StatusOr<GateAnswer> DecodeMessage(std::string_view);
template absl::StatusOr<Receipt> DecodeMessage(std::string_view);

}  // namespace gauntlet::matrix
