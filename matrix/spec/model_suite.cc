#include "matrix/spec/model_suite.h"

#include <glob.h>

#include <algorithm>
#include <climits>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/spec/placeholders.h"
#include "re2/re2.h"

namespace gauntlet::matrix {
namespace {

bool IsEngineAxis(const std::string& name) {
  return std::ranges::count(kEngineAxes, absl::AsciiStrToLower(name)) > 0;
}

bool UsesPlaceholder(const Suite& suite, const std::string& name) {
  const auto uses_it = [&](const std::string& text) {
    return absl::StrContainsIgnoreCase(text, "{" + name + "}");
  };
  const auto value_uses_it = [&](const auto& entry) { return uses_it(entry.second); };
  return std::ranges::any_of(std::array{suite.gpus, suite.cpus, suite.memory}, uses_it) ||
         std::ranges::any_of(suite.needs, value_uses_it) ||
         std::ranges::any_of(suite.models.globs, uses_it) ||
         std::ranges::any_of(suite.models.check_flags, uses_it) ||
         std::ranges::any_of(suite.environment, value_uses_it);
}

absl::Status NoEngineAxis(const std::string& name) {
  return Invalid(
      "a suite with 'models' varies over the engine's axes, and those that it uses as {AXIS}: ",
      Unknown("axis", name, std::vector<std::string>(kEngineAxes.begin(), kEngineAxes.end())));
}

bool IsModelFile(const Path& path) {
  return absl::EndsWithIgnoreCase(path.native(), ".onnx") && !IsFolder(path);
}

bool IsCaseFolder(const Path& path) {
  std::error_code error;
  for (std::filesystem::directory_iterator at(path, error), end; !error && at != end;
       at.increment(error)) {
    if (IsModelFile(at->path())) return true;
  }
  return false;
}

std::string GlobOfOnly(const std::string& path) {
  return absl::StrReplaceAll(path, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
}

std::vector<std::string> PathsMatching(const std::string& pattern, int flags) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), flags, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

void AddPathsMatching(const std::string& pattern, std::set<std::string>& paths) {
  const size_t stars = pattern.find("**/");
  if (stars == std::string::npos) {
    for (std::string& path : PathsMatching(pattern, 0)) paths.insert(std::move(path));
    return;
  }
  AddPathsMatching(pattern.substr(0, stars) + pattern.substr(stars + 3), paths);
  for (const std::string& folder : PathsMatching(pattern.substr(0, stars) + "*", GLOB_ONLYDIR)) {
    std::error_code ignored;
    // A link may lead back up.
    if (IsFolder(folder) && !std::filesystem::is_symlink(folder, ignored))
      AddPathsMatching(GlobOfOnly(folder) + "/" + pattern.substr(stars), paths);
  }
}

// The files that a model's tensors name as their external data. The matrix links no protobuf, so
// this looks for the bytes of an entry whose key is "location": a length and the path follow them.
std::set<std::string> ExternalFilesOf(const Path& model) {
  constexpr std::string_view kKey = "\x0A\x08location\x12";
  constexpr size_t kLongestEntry = kKey.size() + 2 + PATH_MAX;
  std::set<std::string> names;
  std::string window;
  ReadChunks(model, [&](std::string_view chunk) {
    window.append(chunk);
    for (size_t at = 0; (at = window.find(kKey, at)) != std::string::npos;) {
      at += kKey.size();
      if (at + 2 > window.size()) break;
      size_t length = static_cast<uint8_t>(window[at++]);
      if (length >= 128) length += (static_cast<uint8_t>(window[at++]) - size_t{1}) * 128;
      if (length <= window.size() - at) names.insert(window.substr(at, length));
    }
    window.erase(0, window.size() - std::min(window.size(), kLongestEntry));
    return absl::OkStatus();
  }).IgnoreError();  // the suite's own run reports an unreadable model
  return names;
}

void AddFilesOfModel(const Path& model, std::set<Path>& files) {
  if (IsFolder(model)) {
    for (const std::string& path : PathsMatching(GlobOfOnly(model / "") + "*", 0)) {
      if (IsModelFile(path)) AddFilesOfModel(path, files);
      if (Path(path).filename().native().starts_with("test_data_set_")) files.insert(path);
    }
    return;
  }
  for (const std::string& path :
       PathsMatching(GlobOfOnly(model.parent_path() / model.stem()) + "[._]*", 0)) {
    if (path == model || (IsFile(path) && !IsModelFile(path))) files.insert(path);
  }
  for (const std::string& name : ExternalFilesOf(model)) {
    const Path relative = Path(name).lexically_normal();
    if (!name.empty() && relative.is_relative() && *relative.begin() != ".." &&
        IsFile(model.parent_path() / relative))
      files.insert(model.parent_path() / relative);
  }
}

}  // namespace

absl::StatusOr<ModelRequirement> ModelRequirement::Parse(const std::string& text) {
  static const RE2* const form = new RE2(
      R"((?i)\s*(?:(.*?)\s*:)?\s*(error|max_abs|cosine|top1|kl)\s*([<>])=\s*([-+.\de]+)\s*)");
  ModelRequirement requirement;
  std::string sign;
  if (!RE2::FullMatch(text, *form, &requirement.output, &requirement.metric, &sign,
                      &requirement.limit)) {
    return Invalid("'", FirstLine(text),
                   "' is not OUTPUT:METRIC>=X or OUTPUT:METRIC<=X, with the metric ",
                   "error, max_abs, cosine, top1 or kl");
  }
  if (requirement.output.empty()) requirement.output = "*";
  absl::AsciiStrToLower(&requirement.metric);
  requirement.is_at_least = sign == ">";
  return requirement;
}

bool ModelRequirement::Implies(const ModelRequirement& other) const {
  return (output == other.output || output == "*") && metric == other.metric &&
         is_at_least == other.is_at_least &&
         (is_at_least ? limit >= other.limit : limit <= other.limit);
}

absl::Status CompleteModelSuite(Suite& suite, bool names_its_axes) {
  const ModelSuite& models = suite.models;
  if (models.globs.empty()) {
    if (models.requirements.empty() && models.check_flags.empty()) return absl::OkStatus();
    return Invalid("'require' and 'check_flags' are for a suite with 'models'");
  }
  if (!suite.run.empty() || !suite.bazel.empty() || suite.framework)
    return Invalid(
        "'models' takes the place of 'run', 'bazel' and 'framework'; flags of `check` go in "
        "'check_flags'");
  const auto is_unused = [&](const Axis& axis) {
    return !IsEngineAxis(axis.name) && !UsesPlaceholder(suite, axis.name);
  };
  if (const auto unused = std::ranges::find_if(suite.axes, is_unused);
      names_its_axes && unused != suite.axes.end())
    return NoEngineAxis(unused->name);
  std::erase_if(suite.axes, is_unused);

  suite.framework = Framework::kModels;
  suite.run = {"check", "--junit={junit}"};
  for (const Axis& axis : suite.axes) {
    if (IsEngineAxis(axis.name))
      suite.run.push_back(absl::StrCat("--set=", axis.name, "={", axis.name, "}"));
  }
  for (std::string requirement : models.requirements) {
    ABSL_RETURN_IF_ERROR(ModelRequirement::Parse(requirement).status());
    RE2::GlobalReplace(&requirement, R"(\{[A-Za-z_][\w.-]*\})", R"({\0})");
    suite.run.push_back("--require=" + requirement);
  }
  suite.run.insert(suite.run.end(), models.check_flags.begin(), models.check_flags.end());
  return absl::OkStatus();
}

absl::Status CheckModelSuitesUseAxes(const Matrix& matrix) {
  const auto has_models = [](const Suite& suite) { return !suite.models.globs.empty(); };
  if (std::ranges::none_of(matrix.suites, has_models)) return absl::OkStatus();
  for (const Axis& axis : matrix.axes) {
    const auto varies_it = [&](const Suite& suite) {
      return FindAxis(suite.axes, axis.name) != nullptr;
    };
    if (!IsEngineAxis(axis.name) && std::ranges::none_of(matrix.suites, varies_it))
      return NoEngineAxis(axis.name);
  }
  return absl::OkStatus();
}

std::vector<std::string> ModelsMatching(const Path& directory, const std::string& glob) {
  const std::string start = Path(glob).is_absolute() ? "" : (directory / "").native();
  std::set<std::string> paths;
  AddPathsMatching(GlobOfOnly(start) + glob, paths);
  std::set<std::string> models;
  for (const std::string& path : paths) {
    if (!IsModelFile(path) && !IsCaseFolder(path)) continue;
    Path model = Path(path.substr(start.size())).lexically_normal();
    models.insert(model.has_filename() ? model : model.parent_path());
  }
  return {models.begin(), models.end()};
}

std::set<Path> FilesOfModels(const Suite& suite, const Path& directory) {
  Cell any_cell;
  for (const Axis& axis : suite.axes) any_cell[axis.name] = "*";
  std::set<Path> files;
  for (const std::string& glob : suite.models.globs) {
    if (Path(glob).is_absolute()) continue;
    for (const std::string& model :
         ModelsMatching(directory, FillPlaceholders(glob, any_cell).value_or(glob))) {
      AddFilesOfModel((directory / model).lexically_normal(), files);
    }
  }
  return files;
}

}  // namespace gauntlet::matrix
