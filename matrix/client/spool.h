// Results on their way to a server. They are result files, and stay on disk until it has
// acknowledged them. Sending one twice does no harm, so processes may share a spool without locks.

#ifndef MATRIX_CLIENT_SPOOL_H_
#define MATRIX_CLIENT_SPOOL_H_

#include <set>
#include <vector>

#include "matrix/client/connection.h"

namespace gauntlet::matrix {

// Results are cut into uploads of this size, but never within a job.
inline constexpr size_t kUploadBytes = 2 << 20;

class Spool {
 public:
  // The spool is in GAUNTLET_SPOOL, or else in the project's .gauntlet/spool. Each server and role
  // has its own folder, so a pull request's results are never sent with the main line's token.
  explicit Spool(Connection connection);

  const Connection& connection() const { return connection_; }
  const Path& folder() const { return folder_; }

  // Writes all of the records or none, and returns their files. Many records make several.
  absl::StatusOr<std::vector<Path>> Add(const Records& records);

  // Oldest first.
  std::vector<Path> Waiting() const;

  // An error that names what waits for another address or role, if anything does.
  absl::Status CheckNothingElseWaits() const;

  // Sends and removes these files, in order, and stops at the first error. Files that begin with
  // the same run travel together. One that the server will never take is renamed to *.refused, and
  // is reported after the others have been sent.
  absl::StatusOr<Receipt> Deliver(const std::vector<Path>& files, double patience);

  // Delivers all that waits. An error says where the results are, and how to send them later.
  absl::StatusOr<Receipt> DeliverAll(double patience);

 private:
  Connection connection_;
  Path folder_;
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_CLIENT_SPOOL_H_
