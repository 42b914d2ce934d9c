// Watches the main line from a thread of its own, and posts its news.

#ifndef MATRIX_SERVICE_WEBHOOK_H_
#define MATRIX_SERVICE_WEBHOOK_H_

#include <string>
#include <thread>

#include "absl/synchronization/notification.h"
#include "matrix/service/notices.h"
#include "matrix/service/server_metrics.h"
#include "matrix/service/writer.h"

namespace gauntlet::matrix {

class Webhook {
 public:
  struct Options {
    std::string url;
    std::string store;
    std::string pages;
  };

  // Notes the existing failures before it returns, so that they are not announced.
  static absl::StatusOr<std::unique_ptr<Webhook>> Start(Options options, Writer& writer,
                                                        ServerMetrics& metrics);
  ~Webhook();

 private:
  Webhook(Options options, Writer& writer, ServerMetrics& metrics)
      : options_(std::move(options)), writer_(writer), metrics_(metrics) {}

  void Watch();
  // Nothing if the main line has not changed since all its news was sent.
  absl::StatusOr<std::vector<Notice>> Look();
  absl::Status Tell(const std::string& message, std::span<const Notice> notices);
  absl::Status TellNews();

  const Options options_;
  Writer& writer_;
  ServerMetrics& metrics_;
  std::string seen_;  // the state of the main line at the last look
  std::string told_;
  absl::Notification stopping_;
  std::thread watcher_;
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_SERVICE_WEBHOOK_H_
