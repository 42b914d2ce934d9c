#include "dashboards/metrics/metrics.h"
#include "httplib.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "re2/re2.h"

namespace gauntlet::dashboards {

absl::Status PushMetrics(const std::string& text, const std::string& url, const std::string& job) {
  if (url.starts_with("https://")) {
    return matrix::Invalid(
        "--push speaks plain HTTP. For HTTPS: gauntlet metrics | curl -X PUT --data-binary @- "
        "URL/metrics/job/gauntlet");
  }
  std::string user;
  std::string password;
  std::string host;
  std::string prefix;
  if (!RE2::FullMatch(
          url,
          R"((?:http://)?(?:([^:@/]*):([^@]*)@)?((?:[\w.-]+|\[[[:xdigit:]:]+\])(?::\d{1,5})?)((?:/[\w.~-]+)*?)(?:/metrics)?/*)",
          &user, &password, &host, &prefix)) {
    return matrix::Invalid("--push takes the Pushgateway's address, such as http://localhost:9091");
  }
  if (!RE2::FullMatch(job, R"([\w-]+)"))
    return matrix::Invalid("--job takes letters, digits, '_' and '-'");
  httplib::Client client("http://" + host);
  if (!client.is_valid()) return matrix::Invalid("--push: '", host, "' is not a host and port");
  client.set_connection_timeout(10);
  client.set_read_timeout(20);
  if (!user.empty()) client.set_basic_auth(user, password);
  const std::string path =
      prefix.find("/metrics/job/") == std::string::npos ? prefix + "/metrics/job/" + job : prefix;
  const httplib::Result answer = client.Put(path, text, "text/plain; version=0.0.4");
  if (answer && answer->status / 100 == 2) return absl::OkStatus();
  return matrix::Unavailable(
      "cannot push to ", host, ": ",
      answer ? absl::StrCat("HTTP ", answer->status, " ", matrix::FirstLine(answer->body))
             : httplib::to_string(answer.error()),
      "; the results are still in the store, so push again later");
}

}  // namespace gauntlet::dashboards
