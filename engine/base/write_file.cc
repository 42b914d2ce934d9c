#include "engine/base/write_file.h"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "engine/base/status.h"

namespace gauntlet {

absl::Status WriteFile(const std::string& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!file) return BadInput(path, ": cannot create it: ", std::generic_category().message(errno));
  file << bytes;
  file.close();
  if (file) return absl::OkStatus();
  return MachineFailure(path, ": cannot write it: ", std::generic_category().message(errno));
}

}  // namespace gauntlet
