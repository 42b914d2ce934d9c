#include "dashboards/server/server.h"

#include <malloc.h>

#include <csignal>
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "dashboards/server/routes.h"
#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/http/post.h"
#include "matrix/os/process.h"

// The library's default is 5, which a pool of runners overflows.
#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#include "httplib.h"

namespace gauntlet::dashboards {
namespace {

constexpr int kThreads = 16;
constexpr int kMostThreads = 256;
// The limit for a body that is read only to be discarded. The service sets the limits for others.
constexpr size_t kLargestBody = size_t{256} << 20;

matrix::Request RequestOf(const httplib::Request& request) {
  matrix::Request own{request.method, request.path, request.get_header_value("Authorization")};
  if (uint64_t length = 0; absl::SimpleAtoi(request.get_header_value("Content-Length"), &length))
    own.length = length;
  return own;
}

void SetFileContent(const matrix::Answer& answer, httplib::Response& response) {
  const auto file = std::make_shared<std::ifstream>(answer.file, std::ios::binary | std::ios::ate);
  if (!*file) response.status = 404;
  if (file->tellg() <= 0) return response.set_content("", answer.type);
  response.set_content_provider(
      static_cast<size_t>(file->tellg()), answer.type,
      [file, owner = answer.file_owner](size_t offset, size_t length, httplib::DataSink& sink) {
        std::string piece(std::min<size_t>(length, 256 << 10), '\0');
        return file->seekg(static_cast<std::streamoff>(offset))
                   .read(piece.data(), std::ssize(piece)) &&
               sink.write(piece.data(), piece.size());
      });
}

// Passes each request from the HTTP library to the pages or to the service.
class Front {
 public:
  Front(const ServerOptions& options, matrix::Service& service, Routes& routes)
      : options_(options), service_(service), routes_(routes) {}

  // A client that asks first is refused before it sends its body.
  int OnExpectation(const httplib::Request& request, httplib::Response& response) {
    const double start = matrix::Now();
    std::optional<matrix::Answer> refusal = Refusal(request);
    if (!refusal) return httplib::StatusCode::Continue_100;
    Respond(request, *std::move(refusal), start, response);
    response.set_header("Content-Length", absl::StrCat(response.body.size()));
    return response.status;
  }

  // Returns false if the request is left for OnPost.
  bool OnRequest(const httplib::Request& request, httplib::Response& response) {
    const double start = matrix::Now();
    std::optional<matrix::Answer> answer = Refusal(request);
    if (!answer && request.method == "POST") return false;
    if (!answer) {
      const matrix::Request own = RequestOf(request);
      answer = service_.Handles(own) ? service_.Handle(own, nullptr) : routes_.Get(request.path);
    }
    Respond(request, *std::move(answer), start, response);
    return true;
  }

  void OnPost(const httplib::Request& request, httplib::Response& response,
              const httplib::ContentReader& reader) {
    const double start = matrix::Now();
    const matrix::Request own = RequestOf(request);
    const auto read_body = [&]() -> std::optional<std::string> {
      std::string body;
      body.reserve(own.length.value_or(0));
      if (!reader([&](const char* bytes, size_t size) {
            return body.append(bytes, size).size() <= own.length;
          }))
        return std::nullopt;
      return body;
    };
    Respond(request, service_.Handle(own, read_body), start, response);
  }

 private:
  std::optional<matrix::Answer> Refusal(const httplib::Request& request) {
    const matrix::Request own = RequestOf(request);
    if (request.method != "GET" && request.method != "HEAD" && !service_.Handles(own))
      return matrix::Answer::Plain(405, "This address only reads.");
    // Checks the Host header against DNS rebinding, by which another site's page could reach a
    // local server.
    std::string host = request.get_header_value("Host");
    if (!host.ends_with(']')) host = host.substr(0, host.rfind(':'));
    if (matrix::IsLoopback(options_.host) && !host.empty() && !matrix::IsLoopback(host) &&
        !absl::EqualsIgnoreCase(host, options_.public_host))
      return matrix::Answer::Plain(403,
                                   "This server answers only to localhost; --host opens it to "
                                   "others, and --url names a proxy in front.");
    if (request.is_multipart_form_data() || request.has_header("Content-Encoding"))
      return matrix::Answer::Plain(415, "Send the body as it is: in no form, and not compressed.");
    return service_.Refusal(own);
  }

  void Respond(const httplib::Request& request, matrix::Answer answer, double start,
               httplib::Response& response) {
    response.status = answer.status;
    for (const auto& [name, value] : answer.headers) response.set_header(name, value);
    if (answer.file.empty()) {
      response.set_content(std::move(answer.body), answer.type + "; charset=utf-8");
    } else {
      SetFileContent(answer, response);
    }
    service_.Count(RequestOf(request), response.status, matrix::Now() - start);
  }

  const ServerOptions& options_;
  matrix::Service& service_;
  Routes& routes_;
};

void Configure(httplib::Server& server, Front& front) {
  server.new_task_queue = [] { return new httplib::ThreadPool(kThreads, kMostThreads); };
  server.set_payload_max_length(kLargestBody);
  server.set_keep_alive_timeout(2);
  server.set_tcp_nodelay(true);
  // The library's default would let a second server share the port unnoticed.
  server.set_socket_options([](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server.set_default_headers(
      {{"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-cache"}});
  server.set_expect_100_continue_handler(std::bind_front(&Front::OnExpectation, &front));
  server.set_pre_routing_handler([&](const httplib::Request& request, httplib::Response& response) {
    using enum httplib::Server::HandlerResponse;
    return front.OnRequest(request, response) ? Handled : Unhandled;
  });
  server.Post(
      ".*", [&](const httplib::Request& request, httplib::Response& response,
                const httplib::ContentReader& reader) { front.OnPost(request, response, reader); });
}

}  // namespace

absl::Status Serve(const ServerOptions& options, matrix::Service& service,
                   const std::function<void(const std::string&)>& on_ready) {
  if (options.port < 0 || options.port > 65535) return matrix::Invalid("--port is from 0 to 65535");
  if (options.host.empty()) return matrix::Invalid("--host needs an address");
  // Each thread would otherwise keep the memory of its own largest answer.
  mallopt(M_ARENA_MAX, 2);
  Routes routes(options, service);
  ABSL_RETURN_IF_ERROR(routes.Check());
  Front front(options, service, routes);
  httplib::Server server;
  Configure(server, front);
  int port = options.port;
  if (port == 0 ? (port = server.bind_to_any_port(options.host)) < 0
                : !server.bind_to_port(options.host, port)) {
    return matrix::Unavailable("cannot listen on ", options.host, " port ", options.port,
                               "; is it in use? --port 0 takes a free one");
  }
  matrix::CatchInterrupts();
  std::jthread listener([&] { server.listen_after_bind(); });
  server.wait_until_ready();
  on_ready(absl::StrCat(
      "http://", absl::StrContains(options.host, ':') ? "[" + options.host + "]" : options.host,
      ":", port, "/"));
  while (!matrix::Interrupted() && server.is_running()) matrix::Process::Wait({}, 0.2);
  server.stop();
  return matrix::Interrupted() ? absl::OkStatus()
                               : matrix::Unavailable("the server stopped accepting connections");
}

}  // namespace gauntlet::dashboards
