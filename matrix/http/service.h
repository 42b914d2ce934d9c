// What `serve` offers besides its pages. The pages' server owns the sockets and sees only this
// interface, so it cannot write the store itself.

#ifndef MATRIX_HTTP_SERVICE_H_
#define MATRIX_HTTP_SERVICE_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "matrix/base/files.h"

namespace gauntlet::matrix {

// A request, before its body is read.
struct Request {
  std::string method;
  std::string path;
  std::string authorization;
  std::optional<uint64_t> length;  // of the body
};

struct Answer {
  static Answer Plain(int status, std::string_view text) {
    return {status, "text/plain", std::string(text) + "\n"};
  }

  int status = 200;
  std::string type;
  std::string body;
  std::map<std::string, std::string> headers;
  // In place of `body`, a file in a folder that lasts until it is sent.
  Path file;
  std::shared_ptr<const void> file_owner;
};

// Nothing if the body was cut off.
using BodyReader = std::function<std::optional<std::string>()>;

// Thread-safe.
class Service {
 public:
  virtual ~Service() = default;

  // Called for every request, perhaps twice, before its body is read.
  virtual std::optional<Answer> Refusal(const Request& request) = 0;
  virtual bool Handles(const Request& request) const = 0;
  virtual Answer Handle(const Request& request, const BodyReader& read_body) = 0;

  // Called for every answer, including those of the pages.
  virtual void Count(const Request& request, int status, double seconds) = 0;
  // For Prometheus.
  virtual std::string MetricsText() = 0;
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_HTTP_SERVICE_H_
