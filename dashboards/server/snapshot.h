// Keeps the documents that sum up many runs ready, so that no request has to compute them.

#ifndef DASHBOARDS_SERVER_SNAPSHOT_H_
#define DASHBOARDS_SERVER_SNAPSHOT_H_

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "dashboards/pages/documents.h"

namespace gauntlet::dashboards {

struct Snapshot {
  Summaries summaries;
  std::string metrics;
};

// Thread-safe.
class SnapshotKeeper {
 public:
  // Takes the first snapshot before it returns.
  explicit SnapshotKeeper(std::string store_path);

  // If the store has changed, starts a new snapshot and waits a moment for it. That is enough for
  // a small store; a large one answers with the last snapshot meanwhile.
  absl::StatusOr<std::shared_ptr<const Snapshot>> Get();

 private:
  std::string Stamp() const;
  void Refresh();
  void Watch(const std::stop_token& stop);

  const std::string store_path_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  absl::StatusOr<std::shared_ptr<const Snapshot>> snapshot_;
  std::string stamp_;  // of the store as `snapshot_` shows it
  bool wanted_ = false;
  double took_seconds_ = 0;
  std::jthread watcher_;
};

}  // namespace gauntlet::dashboards

#endif  // DASHBOARDS_SERVER_SNAPSHOT_H_
