#ifndef DASHBOARDS_SERVER_SERVER_H_
#define DASHBOARDS_SERVER_SERVER_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "matrix/http/service.h"

namespace gauntlet::dashboards {

struct ServerOptions {
  std::string store;
  std::string host = "127.0.0.1";
  int port = 8080;          // 0 for any that is free
  std::string public_host;  // the name under which a proxy passes requests on
  std::string ref;          // in place of the main line
};

// Serves the pages, /api/, /metrics and `service` until interrupted. Apart from what `service`
// does, it only reads the store and its artifacts. `on_ready` is given the address.
absl::Status Serve(const ServerOptions& options, matrix::Service& service,
                   const std::function<void(const std::string&)>& on_ready);

}  // namespace gauntlet::dashboards

#endif  // DASHBOARDS_SERVER_SERVER_H_
