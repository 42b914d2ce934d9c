#include "matrix/client/connection.h"

#include <algorithm>

#include "absl/log/log.h"
#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/os/process.h"
#include "matrix/os/token.h"

namespace gauntlet::matrix {
namespace {

constexpr double kFirstPause = 0.05;
constexpr double kLongestPause = 4;

std::string EscapedPath(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    const bool plain = absl::ascii_isalnum(c) || c == '/' || c == '.';
    escaped += plain ? std::string(1, c) : absl::StrFormat("%%%02X", static_cast<uint8_t>(c));
  }
  return escaped;
}

}  // namespace

absl::StatusOr<Connection> Connection::To(const std::string& address) {
  const absl::StatusOr<Address> parts = Address::Parse(address);
  if (!parts.ok()) return Invalid("--store: ", parts.status().message());
  if (parts->has_password || parts->has_query)
    return Invalid("--store takes the server's plain address; the token goes in GAUNTLET_TOKEN");
  if (!std::ranges::all_of(OwnToken(), absl::ascii_isgraph))
    return Invalid("GAUNTLET_TOKEN has spaces or odd characters in it, so it is no token");
  Connection connection;
  connection.address_ = address.substr(0, address.find_last_not_of('/') + 1);
  if (const char* given = getenv("GAUNTLET_RETRY_FOR"); given != nullptr && *given != '\0') {
    const absl::StatusOr<double> seconds = ParseDuration(given);
    if (!seconds.ok()) return Invalid("GAUNTLET_RETRY_FOR: ", seconds.status().message());
    connection.patience_ = *seconds;
  }
  return connection;
}

std::optional<Role> Connection::role() const {
  for (const Role role : {Role::kRead, Role::kPr, Role::kMain}) {
    if (OwnToken().starts_with(PrefixOf(role))) return role;
  }
  return std::nullopt;
}

absl::Status Connection::ErrorOf(const absl::StatusOr<Reply>& reply,
                                 std::string_view wanted) const {
  using enum absl::StatusCode;
  const auto error = [&](absl::StatusCode code, const auto&... words) {
    return absl::Status(code, absl::StrCat(address_, ": ", words...));
  };
  if (!reply.ok()) {
    return error(
        absl::IsFailedPrecondition(reply.status()) ? kUnauthenticated : reply.status().code(),
        reply.status().message());
  }
  if (reply->ok() && reply->type.starts_with(wanted)) return absl::OkStatus();
  const int status = reply->status;
  // An error from a proxy is an HTML page, which is not worth quoting.
  const std::string words =
      reply->type.starts_with("text/plain") ? FirstLine(reply->body, 600) : "";
  const std::string why = absl::StrCat(words, words.empty() ? "" : " ", "(HTTP ", status, ")");
  if (status >= 500 || status == 408 || status == 429) return error(kUnavailable, why);
  if (status == 400 || status == 413 || status == 422) return error(kInvalidArgument, why);
  if (status == 403 && words.starts_with(kMainLineRefusal)) return error(kInvalidArgument, why);
  if (status == 404 && wanted == "application/octet-stream") return error(kNotFound, why);
  if (status == 401 || status == 403 || status == 405) return error(kUnauthenticated, why);
  return error(kUnauthenticated,
               status / 100 == 3 ? "it redirects; give the address that it leads to "
                                 : "this is not a Gauntlet server that takes --store ",
               why);
}

absl::StatusOr<Reply> Connection::Call(const std::string& path, Post post, std::string_view wanted,
                                       double patience) const {
  post.url = address_ + path;
  post.token = OwnToken();
  const double deadline = Now() + patience;
  absl::BitGen random;
  for (double pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    absl::StatusOr<Reply> reply = Send(post);
    const absl::Status error = ErrorOf(reply, wanted);
    if (error.ok()) return reply;
    if (!absl::IsUnavailable(error) || Now() >= deadline || Interrupted()) return error;
    VLOG(1) << "trying again after " << error.message();
    // Clients that lost the server together should not all come back together.
    const double wait =
        (reply.ok() ? reply->retry_after : 0) + absl::Uniform(random, pause / 2, pause);
    Process::Wait({}, std::clamp(deadline - Now(), 0.0, wait));
  }
}

absl::StatusOr<Receipt> Connection::Upload(std::string_view result_file, double patience) const {
  ABSL_ASSIGN_OR_RETURN(
      const Reply reply,
      Call(kResultsPath, {.type = "application/jsonl", .body = result_file, .longest_silence = 60},
           kJsonType, patience));
  absl::StatusOr<Receipt> receipt = DecodeMessage<Receipt>(reply.body);
  if (!receipt.ok()) return Unavailable(address_, ": ", receipt.status().message());
  return receipt;
}

absl::Status Connection::FetchExcerpt(const ExcerptRequest& request, const Path& file,
                                      double patience) const {
  const std::string body = EncodeMessage(request);
  // The server copies all of an excerpt before it sends any.
  const double silence =
      request.everything || request.history != ExcerptRequest::History::kNone ? 1800 : 60;
  return Call(kExcerptPath,
              {.type = kJsonType, .body = body, .save_to = file, .longest_silence = silence},
              kExcerptType, patience)
      .status();
}

absl::StatusOr<GateAnswer> Connection::AskGate(const GateQuery& query) const {
  const std::string body = EncodeMessage(query);
  ABSL_ASSIGN_OR_RETURN(const Reply reply,
                        Call(kGatePath, {.type = kJsonType, .body = body}, kJsonType, patience_));
  return DecodeMessage<GateAnswer>(reply.body);
}

absl::Status Connection::FetchArtifact(const std::string& name, const Path& file) const {
  return Call(kArtifactsPath + EscapedPath(name), {.method = "GET", .save_to = file},
              "application/octet-stream", patience_)
      .status();
}

}  // namespace gauntlet::matrix
