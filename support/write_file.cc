#include "support/write_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <optional>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace gauntlet {
namespace {

using Path = std::filesystem::path;

absl::Status WriteError(const Path& path, int error) {
  const std::string message = absl::StrCat("cannot write ", path.string(), ": ", strerror(error));
  const bool wrong_path = error == ENOENT || error == ENOTDIR || error == EISDIR || error == EEXIST;
  return wrong_path ? absl::InvalidArgumentError(message) : absl::UnavailableError(message);
}

// Returns errno.
int WriteAll(const Path& path, int flags, std::string_view content) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
  if (file < 0) return errno;
  int error = 0;
  while (error == 0 && !content.empty()) {
    const ssize_t written = write(file, content.data(), content.size());
    if (written >= 0) {
      content.remove_prefix(written);
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  return close(file) != 0 && error == 0 ? errno : error;
}

// A name of its own for each write, so that threads and processes never share a draft.
Path DraftOf(const Path& path) {
  static std::atomic<unsigned> drafts = 0;
  return absl::StrCat(path.string(), ".", getpid(), ".", drafts++, ".tmp");
}

// The folder `.gauntlet` that `path` is or lies in, if that is yet to be made.
std::optional<Path> NewOwnFolderOf(const Path& path) {
  Path folder;
  for (const Path& part : path) {
    folder /= part;
    std::error_code ignored;
    if (part == ".gauntlet" && !std::filesystem::exists(folder, ignored)) return folder;
  }
  return std::nullopt;
}

}  // namespace

absl::Status MakeFolder(const Path& path) {
  const std::optional<Path> own = NewOwnFolderOf(path);
  std::error_code error;
  if (!path.empty()) std::filesystem::create_directories(path, error);
  if (error) return WriteError(path, error.value());
  // Whichever command first writes there, its files must not show as changes in the user's
  // checkout.
  return own ? WriteFile(*own / ".gitignore", "*\n") : absl::OkStatus();
}

absl::Status WriteFile(const Path& path, std::string_view content) {
  std::error_code ignored;
  // A device or a pipe, such as /dev/stdout, must not be replaced.
  const bool in_place =
      std::filesystem::is_other(path, ignored) || std::filesystem::is_symlink(path, ignored);
  const Path draft = in_place ? path : DraftOf(path);
  int error = WriteAll(draft, O_TRUNC, content);
  if (!in_place) {
    if (error == 0 && rename(draft.c_str(), path.c_str()) != 0) error = errno;
    if (error != 0) unlink(draft.c_str());
  }
  return error == 0 ? absl::OkStatus() : WriteError(path, error);
}

absl::Status WriteFileAndFolder(const Path& path, std::string_view content) {
  ABSL_RETURN_IF_ERROR(MakeFolder(path.parent_path()));
  return WriteFile(path, content);
}

absl::Status AppendToFile(const Path& path, std::string_view content) {
  const int error = WriteAll(path, O_APPEND, content);
  return error == 0 ? absl::OkStatus() : WriteError(path, error);
}

}  // namespace gauntlet
