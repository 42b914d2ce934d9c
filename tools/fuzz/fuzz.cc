#include "tools/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace gauntlet::fuzz {

void Demand(bool condition, std::string_view message) {
  if (condition) return;
  std::fprintf(stderr, "finding: %.*s\n", static_cast<int>(message.size()), message.data());
  std::abort();
}

void DemandOk(const absl::Status& status) { Demand(status.ok(), status.ToString()); }

void DemandFairError(const absl::Status& status) {
  if (status.ok()) return;
  Demand(!absl::IsInternal(status) && !absl::IsUnavailable(status) && !status.message().empty(),
         status.ToString());
}

std::string AsFile(std::string_view content) {
  static const int file = memfd_create("input", MFD_CLOEXEC);
  Demand(ftruncate(file, 0) == 0 &&
             pwrite(file, content.data(), content.size(), 0) == std::ssize(content),
         "cannot write the input");
  return "/proc/self/fd/" + std::to_string(file);
}

const std::filesystem::path& ScratchFolder() {
  static const struct Folder {
    Folder() {
      std::string name = std::filesystem::temp_directory_path() / "gauntlet-fuzz-XXXXXX";
      Demand(mkdtemp(name.data()) != nullptr, "cannot make a scratch folder");
      path = name;
    }
    ~Folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }

    std::filesystem::path path;
  } folder;
  return folder.path;
}

}  // namespace gauntlet::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  gauntlet::fuzz::DemandFairError(gauntlet::fuzz::Try({data, data + size}));
  return 0;
}
