#include "dashboards/server/snapshot.h"

#include <sys/stat.h>

#include <chrono>

#include "dashboards/metrics/metrics.h"
#include "matrix/base/clock.h"
#include "matrix/base/status.h"
#include "matrix/store/store.h"

namespace gauntlet::dashboards {
namespace {

constexpr std::chrono::duration<double> kLongestWait(0.12);

absl::StatusOr<std::shared_ptr<const Snapshot>> Take(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const auto store, matrix::OpenStoreForReading(path));
  const auto snapshot = std::make_shared<Snapshot>();
  ABSL_RETURN_IF_ERROR(store->Read([&] {
    Digest digest;
    MakeDigest(*store, matrix::Now(), digest);
    *snapshot = {Summarize(*store, digest), MetricsText(digest)};
    return absl::OkStatus();
  }));
  return snapshot;
}

}  // namespace

SnapshotKeeper::SnapshotKeeper(std::string store_path) : store_path_(std::move(store_path)) {
  Refresh();
  watcher_ = std::jthread([this](const std::stop_token& stop) { Watch(stop); });
}

// Changes with every write, with a new file in the store's place, and with the hour, since what is
// stale or quiet depends on the time.
std::string SnapshotKeeper::Stamp() const {
  std::string stamp = matrix::FormatTime(matrix::Now(), "%F %H");
  for (const char* suffix : {"", "-wal"}) {
    struct stat file = {};
    if (stat((store_path_ + suffix).c_str(), &file) != 0 || file.st_size == 0) continue;
    absl::StrAppend(&stamp, " ", file.st_ino, " ", file.st_size, " ", file.st_mtim.tv_sec, ".",
                    file.st_mtim.tv_nsec);
  }
  return stamp;
}

void SnapshotKeeper::Refresh() {
  const double start = matrix::Now();
  std::string stamp = Stamp();
  absl::StatusOr<std::shared_ptr<const Snapshot>> snapshot = Take(store_path_);
  const std::lock_guard lock(mutex_);
  snapshot_ = std::move(snapshot);
  stamp_ = std::move(stamp);
  took_seconds_ = matrix::Now() - start;
  changed_.notify_all();
}

void SnapshotKeeper::Watch(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    {
      // Unasked, it spends a tenth of its time on refreshing at most.
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, stop, std::chrono::duration<double>(1 + 10 * took_seconds_),
                        [&] { return wanted_; });
      wanted_ = false;
      if (stop.stop_requested() || Stamp() == stamp_) continue;
    }
    Refresh();
  }
}

absl::StatusOr<std::shared_ptr<const Snapshot>> SnapshotKeeper::Get() {
  std::unique_lock lock(mutex_);
  if (Stamp() != stamp_) {
    wanted_ = true;
    changed_.notify_all();
    if (took_seconds_ < kLongestWait.count())
      changed_.wait_for(lock, kLongestWait, [&] { return Stamp() == stamp_; });
  }
  return snapshot_;
}

}  // namespace gauntlet::dashboards
