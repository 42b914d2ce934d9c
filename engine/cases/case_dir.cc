#include "engine/cases/case_dir.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "engine/base/elements.h"
#include "engine/cases/stored_tensors.h"
#include "engine/cases/tensor_file.h"
#include "engine/onnx/load.h"
#include "engine/types/dtype.h"
#include "engine/types/refs.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestStray = 2;  // in folders

std::optional<size_t> NumberAfter(std::string_view prefix, std::string_view text) {
  size_t number = 0;
  if (!absl::ConsumePrefix(&text, prefix) || !absl::SimpleAtoi(text, &number)) return {};
  return number;
}

std::optional<size_t> PositionOf(std::string_view name, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  if (name.empty() || found == names.end()) return {};
  return found - names.begin();
}

using Names = std::vector<std::string_view>;

Names NamesOf(std::span<const DeclaredTensor> declared) {
  Names names;
  for (const DeclaredTensor& tensor : declared) names.push_back(tensor.name);
  return names;
}

struct TensorInFile {
  std::string path;
  Tensor tensor;
  bool is_placed_by_number = false;
};

// Whether the tensor is called as one of `names`, or numbered as one. `role` is "input" or
// "output".
bool HasRole(const StoredTensor& tensor, const std::string& role, const Names& names) {
  return tensor.read != nullptr &&
         (NumberAfter(role + "_", tensor.name) || PositionOf(tensor.name, names));
}

// The tensors that have the role, by their position in `names`.
absl::StatusOr<std::map<size_t, TensorInFile>> FindTensors(std::span<const StoredTensor> stored,
                                                           const std::string& role,
                                                           const Names& names) {
  struct File {
    std::string path;
    const StoredTensor* tensor;
    std::optional<size_t> by_number;
    std::optional<size_t> by_name;
  };
  std::vector<File> files;
  for (const StoredTensor& tensor : stored) {
    if (!HasRole(tensor, role, names)) continue;
    files.push_back({tensor.place, &tensor, NumberAfter(role + "_", tensor.name),
                     PositionOf(tensor.name, names)});
  }
  // If the inputs are called input_1 and input_2, a file input_0 shows that files go by number, not
  // by name.
  const bool is_numbered = std::ranges::any_of(
      files, [&](const File& file) { return !file.by_name && file.by_number < names.size(); });
  std::map<size_t, TensorInFile> found;
  for (const File& file : files) {
    const bool by_name = file.by_name && !(is_numbered && file.by_number);
    size_t position = by_name ? *file.by_name : *file.by_number;
    ABSL_ASSIGN_OR_RETURN(NamedTensor read, file.tensor->read());
    // A model may list one output twice.
    if (position >= names.size() || names[position] != read.name)
      position = PositionOf(read.name, names).value_or(position);
    if (position >= names.size())
      return BadInput(file.path, ": the model has only ", names.size(), " ", role, "s");
    const auto [entry, added] = found.try_emplace(position, file.path, std::move(read.tensor),
                                                  !by_name && names[position] != read.name);
    if (!added) {
      return BadInput(entry->second.path, " and ", file.path, " are both the ", role, " '",
                      names[position], "'");
    }
  }
  return found;
}

// With those that the program takes first, and then those for which it uses their defaults.
Names InputNamesOf(const Program& program) {
  Names names = NamesOf(program.inputs());
  names.insert(names.end(), program.defaulted_inputs().begin(), program.defaulted_inputs().end());
  return names;
}

absl::StatusOr<std::vector<Tensor>> InOrder(std::map<size_t, TensorInFile> found,
                                            const std::string& folder, std::string_view role,
                                            std::span<const DeclaredTensor> declared,
                                            std::span<const std::string> unused) {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < declared.size(); ++i) {
    if (!found.contains(i) && !declared[i].default_value) {
      return BadInput(folder, ": there is no ", role, "_", i, ".pb or ", role, "_", i,
                      ".npy for the ", role, " '", declared[i].name, "', and nothing of that name",
                      unused.empty() ? "" : absl::StrCat("; ", unused.front(), " is not used"));
    }
    tensors.push_back(found.contains(i) ? found[i].tensor : *declared[i].default_value);
  }
  return tensors;
}

absl::StatusOr<std::vector<std::string>> DefaultsOverriddenIn(std::span<const std::string> folders,
                                                              const Program& program) {
  std::set<size_t> given;
  for (const std::string& folder : folders) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<StoredTensor> stored, StoredTensorsIn(folder));
    ABSL_ASSIGN_OR_RETURN(const auto found, FindTensors(stored, "input", InputNamesOf(program)));
    for (const auto& [position, file] : found) {
      if (position < program.inputs().size()) continue;
      const size_t own = position - program.inputs().size();
      // A number stays right only if the inputs before it are taken too.
      for (size_t i = file.is_placed_by_number ? 0 : own; i <= own; ++i) given.insert(i);
    }
  }
  std::vector<std::string> names;
  for (size_t position : given) names.push_back(program.defaulted_inputs()[position]);
  return names;
}

absl::Status WriteRole(const std::string& folder, std::string_view role,
                       const std::vector<Tensor>& tensors,
                       std::span<const DeclaredTensor> declared) {
  if (tensors.size() > declared.size()) return BadInput(folder, ": too many ", role, "s");
  for (size_t i = 0; i < tensors.size(); ++i) {
    ABSL_RETURN_IF_ERROR(WriteTensorFile(absl::StrCat(folder, "/", role, "_", i, ".pb"), tensors[i],
                                         declared[i].name));
  }
  return absl::OkStatus();
}

// Such as output.npy or Output_0.pb. Passing over it would leave the model unchecked.
bool IsCalledLikeAnOutput(const StoredTensor& tensor, const Names& outputs) {
  const std::string name = absl::AsciiStrToLower(tensor.name);
  const auto is_named_so = [&](std::string_view output) {
    return absl::EqualsIgnoreCase(name, output);
  };
  return name.starts_with("out") || absl::StrContains(name, "output") ||
         absl::StrContains(name, "expect") || std::ranges::any_of(outputs, is_named_so);
}

// Floats of an output's shape, whatever they are called. Integers are as likely to be labels.
bool CouldBeAnOutput(const StoredTensor& stored, std::span<const DeclaredTensor> outputs) {
  if (stored.read == nullptr) return false;
  const absl::StatusOr<NamedTensor> named = stored.read();
  if (!named.ok() || !IsFloat(named->tensor.dtype())) return false;
  const auto fits = [](const DeclaredAxis& axis, int64_t size) {
    return axis.size.value_or(size) == size;
  };
  return std::ranges::any_of(outputs, [&](const DeclaredTensor& output) {
    return !output.shape || std::ranges::equal(*output.shape, named->tensor.shape(), fits);
  });
}

// Fails if the tensor looks like an expected output. In a folder that is named like results, any
// tensor does.
absl::Status RejectIfAnOutput(const StoredTensor& tensor, const Program& program,
                              bool is_among_outputs, int depth) {
  const Names outputs = NamesOf(program.outputs());
  if (IsFolder(tensor.place)) {
    const absl::StatusOr<std::vector<StoredTensor>> inner = StoredTensorsIn(tensor.place);
    if (depth == 0 || !inner.ok()) return absl::OkStatus();
    for (const StoredTensor& each : *inner) {
      ABSL_RETURN_IF_ERROR(RejectIfAnOutput(
          each, program, is_among_outputs || IsCalledLikeAnOutput(tensor, outputs), depth - 1));
    }
    return absl::OkStatus();
  }
  const bool is_tensor =
      tensor.read != nullptr || HoldsTensors(absl::AsciiStrToLower(tensor.place));
  if (!is_tensor || HasRole(tensor, "input", InputNamesOf(program)) ||
      !(is_among_outputs || IsCalledLikeAnOutput(tensor, outputs) ||
        CouldBeAnOutput(tensor, program.outputs())))
    return absl::OkStatus();
  return BadInput(
      tensor.place,
      " is not used, and there is no expected output; if it is one, call it output_0 or ",
      outputs.front(), ", as .npy or .pb or within a .npz, and put it beside the inputs ",
      "in test_data_set_N");
}

// NumPy computes in float64 by default, so expected outputs are converted. A value too large for
// the model's type must not become infinity, or it would match a model that overflows.
Tensor InDeclaredType(Tensor expected, const DeclaredTensor& declared) {
  if (!declared.dtype || !IsFloat(*declared.dtype) || !IsFloat(expected.dtype()) ||
      ElementBits(*declared.dtype) < 16 ||
      ElementBits(expected.dtype()) <= ElementBits(*declared.dtype))
    return expected;
  const auto finite = [](const Tensor& tensor) {
    return std::ranges::count_if(ToVector<double>(tensor),
                                 [](double x) { return std::isfinite(x); });
  };
  Tensor narrow = FromVector(*declared.dtype, expected.shape(), ToVector<double>(expected));
  return finite(narrow) == finite(expected) ? narrow : expected;
}

}  // namespace

absl::Status RejectStrayOutputs(std::span<const std::string> unused, const Program& program) {
  for (const fs::path path : unused) {
    std::vector<StoredTensor> tensors = {{path, path.stem()}};
    if (!IsFolder(path)) {
      ABSL_ASSIGN_OR_RETURN(tensors, StoredTensorsOfFile(path));
    }
    for (const StoredTensor& tensor : tensors)
      ABSL_RETURN_IF_ERROR(RejectIfAnOutput(tensor, program, false, kDeepestStray));
  }
  return absl::OkStatus();
}

absl::StatusOr<DataSet> ReadDataSet(const std::string& folder, const Program& program,
                                    Reading reading) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<StoredTensor> stored, StoredTensorsIn(folder));
  DataSet data{folder};
  const Names names = InputNamesOf(program);
  const Names output_names = NamesOf(program.outputs());
  std::vector<const StoredTensor*> unused;
  for (const StoredTensor& tensor : stored) {
    if (HasRole(tensor, "input", names) || HasRole(tensor, "output", output_names)) continue;
    data.unused.push_back(tensor.place);
    unused.push_back(&tensor);
  }
  ABSL_ASSIGN_OR_RETURN(auto inputs, FindTensors(stored, "input", names));
  if (const auto extra = inputs.lower_bound(program.inputs().size()); extra != inputs.end()) {
    return BadInput(extra->second.path, ": the model was loaded with the default of '",
                    names[extra->first], "'");
  }
  ABSL_ASSIGN_OR_RETURN(data.inputs,
                        InOrder(std::move(inputs), folder, "input", program.inputs(), data.unused));
  ABSL_RETURN_IF_ERROR(At(folder, program.CheckInputs(RefsOf(data.inputs))));
  if (reading == Reading::kInputs) return data;

  ABSL_ASSIGN_OR_RETURN(auto outputs, FindTensors(stored, "output", output_names));
  if (!outputs.empty()) {
    ABSL_ASSIGN_OR_RETURN(data.outputs, InOrder(std::move(outputs), folder, "output",
                                                program.outputs(), data.unused));
    for (size_t i = 0; i < data.outputs.size(); ++i)
      data.outputs[i] = InDeclaredType(data.outputs[i], program.outputs()[i]);
    return data;
  }
  for (const StoredTensor* tensor : unused)
    ABSL_RETURN_IF_ERROR(RejectIfAnOutput(*tensor, program, false, kDeepestStray));
  return data;
}

absl::Status WriteDataSet(const DataSet& data, const Program& program) {
  std::error_code error;
  fs::create_directories(data.path, error);
  if (error) return BadInput(data.path, ": cannot create it: ", error.message());
  ABSL_RETURN_IF_ERROR(WriteRole(data.path, "input", data.inputs, program.inputs()));
  return WriteRole(data.path, "output", data.outputs, program.outputs());
}

absl::StatusOr<std::string> ModelPathOf(const std::string& path) {
  if (!IsFolder(path)) return path;
  std::vector<std::string> models;
  for (const fs::path& file : EntriesOf(path)) {
    if (file.filename() == "model.onnx") return file.native();
    if (file.extension() == ".onnx") models.push_back(file);
  }
  if (models.size() == 1) return models[0];
  return absl::NotFoundError(absl::StrCat(path, ": the folder has no model.onnx"));
}

std::vector<std::string> DataSetFolders(const std::string& path) {
  std::multimap<size_t, std::string> numbered;
  for (const fs::path& entry : EntriesOf(path)) {
    const std::optional<size_t> number =
        NumberAfter("test_data_set_", absl::StripSuffix(entry.filename().native(), ".npz"));
    if (number && (IsFolder(entry) || HoldsTensors(entry))) numbered.emplace(*number, entry);
  }
  std::vector<std::string> folders;
  for (auto& [number, folder] : numbered) folders.push_back(std::move(folder));
  return folders;
}

absl::StatusOr<std::shared_ptr<const Program>> LoadForDataSets(const std::string& path,
                                                               std::span<const std::string> folders,
                                                               LoadOptions options) {
  ABSL_ASSIGN_OR_RETURN(const std::string model, ModelPathOf(path));
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program, LoadOnnx(model, options));
  if (program->defaulted_inputs().empty()) return program;
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                        DefaultsOverriddenIn(folders, *program));
  if (names.empty()) return program;
  options.overridden_inputs.insert(options.overridden_inputs.end(), names.begin(), names.end());
  return LoadOnnx(model, options);
}

absl::StatusOr<ModelCase> ReadCase(const std::string& path, const LoadOptions& options) {
  ModelCase read;
  const std::vector<std::string> folders = DataSetFolders(path);
  ABSL_ASSIGN_OR_RETURN(read.program, LoadForDataSets(path, folders, options));
  for (const std::string& folder : folders) {
    ABSL_ASSIGN_OR_RETURN(read.data_sets.emplace_back(), ReadDataSet(folder, *read.program));
  }
  return read;
}

}  // namespace gauntlet
