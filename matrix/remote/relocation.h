// CMake writes the checkout's absolute path into what CTest reads and into the programs that it
// links. In a bundle, those would lead nowhere, or to another commit's code.

#ifndef MATRIX_REMOTE_RELOCATION_H_
#define MATRIX_REMOTE_RELOCATION_H_

#include <set>

#include "absl/status/statusor.h"
#include "matrix/remote/work_order.h"

namespace gauntlet::matrix {

// If `file` is one of CTest's and contains the path `top`, writes a template for `to` and returns
// true.
absl::StatusOr<bool> WriteIfItNamesTree(const Path& file, const Path& top, const Path& to);

// Writes those files from their templates, with the place where the tree is now.
absl::Status Relocate(const BundledTree& tree);

// The folders of those of `files` that are shared libraries in a CMake build.
std::set<Path> LibraryFoldersOfCmake(const std::set<Path>& files);

}  // namespace gauntlet::matrix

#endif  // MATRIX_REMOTE_RELOCATION_H_
