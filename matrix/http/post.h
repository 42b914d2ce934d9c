// The one use of libcurl. HTTPS always verifies the certificate, and no redirect is followed.

#ifndef MATRIX_HTTP_POST_H_
#define MATRIX_HTTP_POST_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "matrix/base/files.h"

namespace gauntlet::matrix {

struct Post {
  std::string url;
  std::string method = "POST";
  std::string type;  // of the body
  std::string_view body;
  std::string token;
  std::string login;             // or "USER:PASSWORD"
  Path save_to;                  // a successful answer's body goes into this file instead
  double longest_silence = 120;  // in seconds
};

struct Reply {
  bool ok() const { return status / 100 == 2; }

  int status = 0;
  std::string type;
  std::string body;
  double retry_after = 0;  // in seconds
};

// Unavailable means that no whole answer came, and a retry may help. Other errors, such as a bad
// certificate, are permanent. Messages omit the address, which may be a secret.
absl::StatusOr<Reply> Send(const Post& post);

// An http or https address, in parts.
struct Address {
  static absl::StatusOr<Address> Parse(const std::string& url);

  std::string host;
  bool has_password = false;  // or a user
  bool has_query = false;
};

bool IsLoopback(std::string_view host);

}  // namespace gauntlet::matrix

#endif  // MATRIX_HTTP_POST_H_
