// The ONNX model zoo's layout: model.onnx beside test_data_set_N/{input,output}_N.{pb,npy}.
// A data set may also be, or hold, .npz archives.

#ifndef ENGINE_CASES_CASE_DIR_H_
#define ENGINE_CASES_CASE_DIR_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/program/program.h"
#include "engine/types/options.h"

namespace gauntlet {

struct DataSet {
  std::string path;
  std::vector<Tensor> inputs;       // in the model's order, and of the types that it declares
  std::vector<Tensor> outputs;      // likewise in order; empty if the folder has none
  std::vector<std::string> unused;  // files, and arrays of archives, that are neither
};

enum class Reading : uint8_t { kInputs, kInputsAndOutputs };

// Matches each tensor to an input or output: by the name in the tensor, else by its file's name, as
// in input_ids.npy, else by its file's number. An input that overrides a default may be absent.
// `folder` may also be a .npz archive, or the file of the only input.
absl::StatusOr<DataSet> ReadDataSet(const std::string& folder, const Program& program,
                                    Reading reading = Reading::kInputsAndOutputs);

// Creates the folder. `program` gives the names.
absl::Status WriteDataSet(const DataSet& data, const Program& program);

struct ModelCase {
  std::shared_ptr<const Program> program;
  std::vector<DataSet> data_sets;  // by number; none for a bare model
};

// The model of a case folder, or `path` itself if that is not a folder.
absl::StatusOr<std::string> ModelPathOf(const std::string& path);
// The case's test_data_set_N folders and archives by number; none if `path` is not a folder.
std::vector<std::string> DataSetFolders(const std::string& path);

// Loads the model of `path`. An input with a default stays an input if a data set in `folders`
// supplies it.
absl::StatusOr<std::shared_ptr<const Program>> LoadForDataSets(const std::string& path,
                                                               std::span<const std::string> folders,
                                                               LoadOptions options = {});

// `path` is a case folder or a model.
absl::StatusOr<ModelCase> ReadCase(const std::string& path, const LoadOptions& options = {});

// For a case with no expected outputs: fails if one of these files or folders seems to hold some.
absl::Status RejectStrayOutputs(std::span<const std::string> unused, const Program& program);

}  // namespace gauntlet

#endif  // ENGINE_CASES_CASE_DIR_H_
