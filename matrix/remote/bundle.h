#ifndef MATRIX_REMOTE_BUNDLE_H_
#define MATRIX_REMOTE_BUNDLE_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "matrix/remote/work_order.h"

namespace gauntlet::matrix {

inline constexpr char kBundleFolder[] = "gauntlet-bundle";
// The folder of the bundle's own libraries, which its scripts put first on LD_LIBRARY_PATH.
inline constexpr char kBundleLibrariesVariable[] = "GAUNTLET_BUNDLE_LIBRARIES";

// Is given lines for a person.
using Speaker = std::function<void(const std::string&)>;

// Builds the plan's suites and writes a tar archive. It holds this program, the suites' binaries
// and files, and their shared libraries, except the C library's and NVIDIA's. If the order has a
// base with a commit, that is built and packed too; a base that cannot be built is dropped from the
// order. The archive is compressed with xz unless it is named .tar, .gz or .tgz.
absl::Status WriteBundle(const Matrix& matrix, WorkOrder& order, const Path& archive,
                         const Speaker& say);

}  // namespace gauntlet::matrix

#endif  // MATRIX_REMOTE_BUNDLE_H_
