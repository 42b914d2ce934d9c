// NumPy's archives. Their checksums would stop the fuzzer, so tensor_file tries the members.

#include "engine/cases/zip_archive.h"
#include "engine/types/status.h"
#include "tools/fuzz/fuzz.h"

namespace gauntlet::fuzz {

absl::Status Try(const std::string& input) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<ZipMember> members, ListZipMembers(input));
  for (const ZipMember& member : members) {
    ABSL_ASSIGN_OR_RETURN(const std::string contents, member.Contents());
    Demand(contents.size() == member.size, "a member has another size than is listed");
  }
  return absl::OkStatus();
}

}  // namespace gauntlet::fuzz
