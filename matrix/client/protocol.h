// What a command and a server say to each other. An upload is a result file, and an excerpt is a
// store; the rest is JSON. A reader gives a field that is absent its default, so fields may be
// added.

#ifndef MATRIX_CLIENT_PROTOCOL_H_
#define MATRIX_CLIENT_PROTOCOL_H_

#include <array>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "matrix/gate/gate_query.h"
#include "matrix/history/excerpt.h"
#include "matrix/store/records.h"

namespace gauntlet::matrix {

inline constexpr char kResultsPath[] = "/api/v1/results";
inline constexpr char kExcerptPath[] = "/api/v1/excerpt";
inline constexpr char kGatePath[] = "/api/v1/gate";
inline constexpr char kArtifactsPath[] = "/gauntlet-artifacts/";
inline constexpr char kJsonType[] = "application/json";
inline constexpr char kExcerptType[] = "application/vnd.sqlite3";

// A 403 that starts with this refuses only that run. The token may still send others.
inline constexpr char kMainLineRefusal[] = "a token of the role pr cannot write the main line";

enum class Role { kRead, kPr, kMain };
inline constexpr std::array<std::string_view, 3> kRoleNames = {"read", "pr", "main"};
inline std::string_view NameOf(Role role) { return kRoleNames[static_cast<int>(role)]; }

// A token starts with this, so that a command knows its role even while the server is down.
inline std::string PrefixOf(Role role) { return absl::StrCat("gauntlet_", NameOf(role), "_"); }

// For ExcerptRequest, GateQuery, GateAnswer and Receipt.
template <typename Message>
std::string EncodeMessage(const Message& message);
template <typename Message>
absl::StatusOr<Message> DecodeMessage(std::string_view text);

}  // namespace gauntlet::matrix

#endif  // MATRIX_CLIENT_PROTOCOL_H_
