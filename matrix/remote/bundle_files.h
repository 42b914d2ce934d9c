// Which files a bundle carries for the suites that Bazel does not build. bundle_files.cc has the
// rules.

#ifndef MATRIX_REMOTE_BUNDLE_FILES_H_
#define MATRIX_REMOTE_BUNDLE_FILES_H_

#include <set>
#include <span>

#include "absl/status/statusor.h"
#include "matrix/result/result.h"
#include "matrix/runner/build.h"

namespace gauntlet::matrix {

// All paths are absolute.
struct BundleFiles {
  Path top;  // holds the others, the matrix file and each suite's folder
  std::set<Path> files;
  std::set<Path> folders;
  std::set<Path> absent;  // named by `files`, and not there
  // The ignored files and folders, each without what is inside it.
  std::set<Path> left_out;
  std::set<Path> named;
  std::set<Path> built;
  std::set<Path> links_out;  // left out too: they lead out of the repository
  std::set<Path> data;       // each file in `named` that is no code
};

// `build_started` is when the matrix's `build` command did.
absl::StatusOr<BundleFiles> ChooseBundleFiles(const Matrix& matrix, const Launches& launches,
                                              std::span<const PlannedCell> plan,
                                              double build_started);

// Git's and Gauntlet's own folders, caches, and Bazel's links.
bool IsClutter(const Path& path);

}  // namespace gauntlet::matrix

#endif  // MATRIX_REMOTE_BUNDLE_FILES_H_
