// Writes a whole file.

#ifndef ENGINE_BASE_WRITE_FILE_H_
#define ENGINE_BASE_WRITE_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace gauntlet {

// A path that cannot be created is bad input; a write that fails is the machine's failure.
absl::Status WriteFile(const std::string& path, std::string_view bytes);

}  // namespace gauntlet

#endif  // ENGINE_BASE_WRITE_FILE_H_
