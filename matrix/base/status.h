// Errors of the matrix and the dashboards. Bad input exits with 2, a failed machine with 3.

#ifndef MATRIX_BASE_STATUS_H_
#define MATRIX_BASE_STATUS_H_

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace gauntlet::matrix {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status Unavailable(const Parts&... parts) {
  return absl::UnavailableError(absl::StrCat(parts...));
}

}  // namespace gauntlet::matrix

#endif  // MATRIX_BASE_STATUS_H_
