#include "engine/onnx/load.h"

#include <filesystem>
#include <utility>

#include "absl/status/status_macros.h"
#include "engine/onnx/import/onnx_program.h"
#include "engine/onnx/import/overridden_inputs.h"
#include "engine/onnx/import/sparse_inputs.h"
#include "engine/onnx/import/weight_inputs.h"
#include "engine/onnx/lower/lowerings.h"
#include "engine/onnx/read/external_data.h"
#include "engine/onnx/read/mapped_file.h"
#include "engine/onnx/read/model_reader.h"
#include "engine/types/status.h"

namespace gauntlet {
namespace {

absl::StatusOr<std::shared_ptr<const Program>> FromBytes(std::string_view bytes,
                                                         const std::string& name,
                                                         ExternalData* external,
                                                         const LoadOptions& options) {
  absl::StatusOr<OnnxModel> model = ReadModel(bytes, {.has_lowering = HasLowering,
                                                      .external = external,
                                                      .random_weights = options.random_weights});
  if (!model.ok()) return At(name, model.status());
  ABSL_RETURN_IF_ERROR(At(name, OverrideDefaults(*model, options.overridden_inputs)));
  ABSL_RETURN_IF_ERROR(At(name, MakeInputsSparse(*model, options.sparse_inputs)));
  ABSL_RETURN_IF_ERROR(At(name, ShareWeights(*model, options.weight_inputs)));
  return MakeOnnxProgram(*std::move(model), name, FindLowering);
}

absl::StatusOr<std::string> FileOf(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return path;
  const std::filesystem::path file = std::filesystem::path(path) / "model.onnx";
  if (std::filesystem::exists(file, ignored)) return file.string();
  return BadInput(path, ": the folder has no model.onnx; give the path of an .onnx file");
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Program>> LoadOnnx(const std::string& path,
                                                        const LoadOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const std::string name, FileOf(path));
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, MapFile(name));
  ExternalData external(name);
  return FromBytes(file.bytes, name, &external, options);
}

absl::StatusOr<std::shared_ptr<const Program>> ParseOnnx(std::string_view bytes,
                                                         const std::string& name,
                                                         const LoadOptions& options) {
  return FromBytes(bytes, name, /*external=*/nullptr, options);
}

}  // namespace gauntlet
