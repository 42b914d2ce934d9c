// Requests to a results server, tried again while it is down or busy.

#ifndef MATRIX_CLIENT_CONNECTION_H_
#define MATRIX_CLIENT_CONNECTION_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "matrix/client/protocol.h"
#include "matrix/http/post.h"

namespace gauntlet::matrix {

// Errors name the server. Unavailable means an outage. Unauthenticated means a bad token or an
// unsuitable server. InvalidArgument means a request that the server will never accept.
class Connection {
 public:
  // Sends nothing yet.
  static absl::StatusOr<Connection> To(const std::string& address);

  // Without a slash at its end.
  const std::string& address() const { return address_; }
  // The role in the token's prefix. The server has not confirmed it.
  std::optional<Role> role() const;
  // How long a command goes on trying, in seconds: GAUNTLET_RETRY_FOR.
  double patience() const { return patience_; }

  // Each tries once, and then until `patience` seconds have passed.
  absl::StatusOr<Receipt> Upload(std::string_view result_file, double patience) const;
  absl::Status FetchExcerpt(const ExcerptRequest& request, const Path& file, double patience) const;
  absl::StatusOr<GateAnswer> AskGate(const GateQuery& query) const;
  // `name` is as Artifact::StoredName gives it. NotFound if the server lacks it.
  absl::Status FetchArtifact(const std::string& name, const Path& file) const;

 private:
  Connection() = default;
  // `wanted` is the type that a Gauntlet server answers with.
  absl::StatusOr<Reply> Call(const std::string& path, Post post, std::string_view wanted,
                             double patience) const;
  absl::Status ErrorOf(const absl::StatusOr<Reply>& reply, std::string_view wanted) const;

  std::string address_;
  double patience_ = 30;
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_CLIENT_CONNECTION_H_
