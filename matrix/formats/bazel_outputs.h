// Finds on this machine the files that Bazel's build events name.

#ifndef MATRIX_FORMATS_BAZEL_OUTPUTS_H_
#define MATRIX_FORMATS_BAZEL_OUTPUTS_H_

#include <span>
#include <string_view>

#include "matrix/base/files.h"

namespace gauntlet::matrix {

// Empty if the file is not here.
//
// With a remote cache or executor, Bazel names each file by its digest, as in
// bytestream://HOST/blobs/DIGEST/SIZE. This looks among `candidates` and in `disk_cache` for a file
// with that digest. The path alone is not enough, since a later build may have overwritten it.
Path FindBazelOutput(std::string_view uri, std::span<const Path> candidates,
                     const Path& disk_cache);

}  // namespace gauntlet::matrix

#endif  // MATRIX_FORMATS_BAZEL_OUTPUTS_H_
