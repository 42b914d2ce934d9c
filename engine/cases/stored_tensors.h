// The tensors in a folder or an archive, before they are matched to a model's inputs and outputs.

#ifndef ENGINE_CASES_STORED_TENSORS_H_
#define ENGINE_CASES_STORED_TENSORS_H_

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/onnx/read/tensor_proto.h"

namespace gauntlet {

struct StoredTensor {
  std::string place;  // "set/x.npy", or "set/inputs.npz:x"
  std::string name;   // "x", or "input_0"
  // Null for a file that is of no format for tensors. Errors name the place.
  std::function<absl::StatusOr<NamedTensor>()> read;
};

// `path` is a folder, a .npz archive, or one tensor's file, which is then the first input. Arrays
// that were saved without names are numbered: in outputs.npz, arr_1 is output_1.
absl::StatusOr<std::vector<StoredTensor>> StoredTensorsIn(const std::string& path);
// Of one file, named as they would be within a folder.
absl::StatusOr<std::vector<StoredTensor>> StoredTensorsOfFile(const std::filesystem::path& path);

// Sorted, without hidden files; empty if the folder cannot be read.
std::vector<std::filesystem::path> EntriesOf(const std::filesystem::path& folder);
bool IsFolder(const std::filesystem::path& path);
// By its ending: .pb, .npy or .npz.
bool HoldsTensors(const std::filesystem::path& file);

}  // namespace gauntlet

#endif  // ENGINE_CASES_STORED_TENSORS_H_
