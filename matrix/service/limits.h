// What keeps one client from taking the whole server. Both are thread-safe.

#ifndef MATRIX_SERVICE_LIMITS_H_
#define MATRIX_SERVICE_LIMITS_H_

#include <map>
#include <memory>
#include <set>

#include "absl/synchronization/mutex.h"

namespace gauntlet::matrix {

// A bucket for each token, which holds a minute's requests and fills at an even rate.
class RateLimit {
 public:
  explicit RateLimit(double per_minute) : per_minute_(per_minute) {}

  // The seconds until that token may make a request; 0 if it may now.
  double WaitOf(int64_t token, double now);
  void Take(int64_t token, double now);

 private:
  const double per_minute_;
  absl::Mutex mutex_;
  std::map<int64_t, double> full_at_ ABSL_GUARDED_BY(mutex_);
};

// A resource, such as bytes of memory, that requests borrow on a first-come basis.
class Allowance {
 public:
  explicit Allowance(int64_t total) : total_(total), free_(total) {}

  // Null if it is not free in time. A request for more than there is gets all of it. The loan ends
  // with the last copy of the pointer.
  std::shared_ptr<const void> Borrow(int64_t amount, absl::Duration patience);

 private:
  const int64_t total_;
  absl::Mutex mutex_;
  absl::CondVar changed_;
  int64_t free_ ABSL_GUARDED_BY(mutex_);
  int64_t tickets_ ABSL_GUARDED_BY(mutex_) = 0;
  std::set<int64_t> queue_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_SERVICE_LIMITS_H_
