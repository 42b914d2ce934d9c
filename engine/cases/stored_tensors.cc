#include "engine/cases/stored_tensors.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "engine/cases/tensor_file.h"
#include "engine/cases/zip_archive.h"
#include "engine/onnx/read/mapped_file.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

namespace fs = std::filesystem;

// `unnamed` says what the archive's arrays without names are: "input", "outputs", or one's own
// name.
absl::Status AddArchive(const std::string& path, std::string_view unnamed,
                        std::vector<StoredTensor>& tensors) {
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, MapFile(path));
  ABSL_RETURN_IF_ERROR(At(path, RejectLfsPointer(file.bytes)));
  const absl::StatusOr<std::vector<ZipMember>> members = ListZipMembers(file.bytes);
  ABSL_RETURN_IF_ERROR(At(path, members.status()));
  const std::string_view role = absl::StripSuffix(unnamed, "s");
  for (const ZipMember& member : *members) {
    std::string name(absl::StripSuffix(member.name, ".npy"));
    const std::string place = absl::StrCat(path, ":", name);
    if (name.starts_with("arr_") && (role == "input" || role == "output")) {
      name = absl::StrCat(role, "_", name.substr(4));
    } else if (name == "arr_0" && members->size() == 1) {
      name = unnamed;
    }
    tensors.push_back({place, name, [place, member, mapping = file.mapping] {
                         const absl::StatusOr<std::string> bytes = member.Contents();
                         absl::StatusOr<NamedTensor> tensor =
                             bytes.ok() ? ParseTensorFile(*bytes, /*is_npy=*/true) : bytes.status();
                         return tensor.ok() ? tensor : At(place, tensor.status());
                       }});
  }
  return absl::OkStatus();
}

absl::Status AddFile(const fs::path& path, const std::string& name,
                     std::vector<StoredTensor>& tensors) {
  if (path.extension() == ".npz") return AddArchive(path, name, tensors);
  StoredTensor& tensor = tensors.emplace_back(path.native(), name);
  if (HoldsTensors(path)) tensor.read = [path] { return ReadTensorFile(path); };
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<StoredTensor>> StoredTensorsIn(const std::string& path) {
  std::vector<StoredTensor> tensors;
  if (IsFolder(path)) {
    for (const fs::path& file : EntriesOf(path))
      ABSL_RETURN_IF_ERROR(AddFile(file, file.stem(), tensors));
  } else if (HoldsTensors(path)) {
    ABSL_RETURN_IF_ERROR(AddFile(path, path.ends_with(".npz") ? "inputs" : "input_0", tensors));
  } else {
    return absl::NotFoundError(
        absl::StrCat(path, ": no such folder, and no .npz, .npy or .pb file"));
  }
  return tensors;
}

absl::StatusOr<std::vector<StoredTensor>> StoredTensorsOfFile(const fs::path& path) {
  std::vector<StoredTensor> tensors;
  ABSL_RETURN_IF_ERROR(AddFile(path, path.stem(), tensors));
  return tensors;
}

std::vector<fs::path> EntriesOf(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    if (!at->path().filename().native().starts_with('.')) entries.push_back(at->path());
  }
  std::ranges::sort(entries);
  return entries;
}

bool IsFolder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

bool HoldsTensors(const fs::path& file) {
  return file.extension() == ".pb" || file.extension() == ".npy" || file.extension() == ".npz";
}

}  // namespace gauntlet
