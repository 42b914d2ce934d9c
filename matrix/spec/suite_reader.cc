#include "matrix/spec/suite_reader.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/spec/demands.h"
#include "matrix/spec/field_readers.h"
#include "matrix/spec/model_suite.h"
#include "matrix/spec/placeholders.h"

namespace gauntlet::matrix {
namespace {

using Node = YamlNode;

absl::Status ReadFramework(const Node& node, std::optional<Framework>& framework) {
  // In the order of Framework.
  const std::vector<std::string> names = {"none", "pytest", "gtest", "ctest"};
  const std::optional<int> index = FindName(node.text, names);
  if (!index) return node.Error(Unknown("framework", node.text, names));
  framework = static_cast<Framework>(*index);
  return absl::OkStatus();
}

absl::Status ReadAbsentGpu(const Node& node, AbsentGpu& choice) {
  // In the order of AbsentGpu.
  const std::vector<std::string> names = {"missing", "compile", "interpret"};
  const std::optional<int> index = FindName(node.text, names);
  if (!index) return node.Error(Unknown("absent_gpu value", node.text, names));
  choice = static_cast<AbsentGpu>(*index);
  return absl::OkStatus();
}

// Checks what each value of an axis would make of it, so that a bad one stops the run before it
// starts.
absl::Status ReadDemand(const Node& node, std::span<const Axis> axes,
                        const std::function<absl::Status(const std::string&)>& check,
                        std::string& text) {
  ABSL_RETURN_IF_ERROR(fields::ReadTemplate(node, fields::PlaceholdersOf(axes), text));
  Cell cell;
  for (const Axis& axis : axes) cell[axis.name] = axis.values[0];
  absl::Status status = check(*FillPlaceholders(text, cell));
  for (const Axis& axis : axes) {
    if (!absl::StrContainsIgnoreCase(text, "{" + axis.name + "}")) continue;
    for (const std::string& value : axis.values) {
      cell[axis.name] = value;
      status.Update(check(*FillPlaceholders(text, cell)));
    }
  }
  return status.ok() ? status : node.Error(status.message());
}

Node::Reader CountPerCell(const Suite& suite, int least, int most, std::string& text) {
  return [=, &suite, &text](const Node& node) {
    const auto check = [&](const std::string& count) {
      return ParseCount(node.key, count, least, most).status();
    };
    return ReadDemand(node, suite.axes, check, text);
  };
}

absl::Status ReadMemory(const Node& node, Suite& suite) {
  const auto check = [](const std::string& size) { return ParseMemory(size).status(); };
  return ReadDemand(node, suite.axes, check, suite.memory);
}

absl::Status ReadNeeds(const Node& node, Suite& suite) {
  return node.ForEntries([&](const Node& entry) {
    const std::string name = absl::AsciiStrToLower(entry.key);
    if (suite.needs.contains(name)) return entry.Error("'" + name + "' is given twice");
    return ReadDemand(entry, suite.axes, std::bind_front(CheckNeed, name), suite.needs[name]);
  });
}

// A list of names, or a map from each name to `all` or some of its values.
absl::Status ReadSuiteAxes(const Node& node, std::span<const Axis> all_axes, Suite& suite) {
  std::map<const Axis*, Axis> chosen;  // in the order of the file's axes
  const auto choose = [&](const Node& entry) -> absl::Status {
    const bool narrowed = node.kind == Node::Kind::kMap;
    ABSL_ASSIGN_OR_RETURN(const Axis* axis,
                          fields::AxisNamed(all_axes, entry, narrowed ? entry.key : entry.text));
    Axis& own = chosen[axis] = *axis;
    if (!narrowed || entry.kind == Node::Kind::kNull || entry.text == "all")
      return absl::OkStatus();
    own.values.clear();
    ABSL_RETURN_IF_ERROR(entry.ForItems([&](const Node& item) -> absl::Status {
      std::string value;
      ABSL_RETURN_IF_ERROR(fields::ReadValueOf(*axis, item, value));
      if (std::ranges::count(own.values, value) == 0) own.values.push_back(value);
      return absl::OkStatus();
    }));
    return own.values.empty() ? entry.Error(own.name + " has no values") : absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(node.kind == Node::Kind::kMap ? node.ForEntries(choose)
                                                     : node.ForItems(choose));
  suite.axes.clear();
  for (auto& entry : chosen) suite.axes.push_back(std::move(entry.second));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Suite> ReadSuiteOf(const YamlNode& node, const std::vector<Axis>& all_axes) {
  Suite suite{.name = node.key, .axes = all_axes};
  const auto placeholders = [&] {
    Cell names = fields::PlaceholdersOf(suite.axes);
    for (std::string_view name : kJobPlaceholders) names[std::string(name)];
    return names;
  };
  const auto read_variable = [&](const Node& entry) {
    if (entry.key.empty() || absl::StrContains(entry.key, '=')) {
      return entry.Error("'" + entry.key + "' cannot name a variable");
    }
    return fields::ReadTemplate(entry, placeholders(), suite.environment[entry.key]);
  };
  const auto read_artifact = [&](const Node& glob) {
    return fields::ReadTemplate(glob, placeholders(), suite.artifacts.emplace_back());
  };
  const auto read_model = [&](const Node& glob) {
    return fields::ReadTemplate(glob, fields::PlaceholdersOf(suite.axes),
                                suite.models.globs.emplace_back());
  };
  bool names_its_axes = false;
  ABSL_RETURN_IF_ERROR(node.ReadFields({
      {"axes",
       [&](const Node& axes) {
         names_its_axes = true;
         return ReadSuiteAxes(axes, all_axes, suite);
       }},
      {"models", [&](const Node& globs) { return globs.ForItems(read_model); }},
      {"require", fields::Into(suite.models.requirements)},
      {"check_flags",
       [&](const Node& flags) {
         return fields::ReadArguments(flags, placeholders(), suite.models.check_flags);
       }},
      {"run",
       [&](const Node& run) { return fields::ReadArguments(run, placeholders(), suite.run); }},
      {"bazel", fields::Into(suite.bazel)},
      {"directory", fields::Into(suite.directory)},
      {"env", [&](const Node& variables) { return variables.ForEntries(read_variable); }},
      {"when", fields::Condition(all_axes, suite.when)},
      {"timeout", fields::Duration(suite.timeout_seconds)},
      {"retries", fields::Between(0, 20, suite.retries)},
      {"shards", fields::Between(1, 1000, suite.shards)},
      {"absent_gpu", [&](const Node& name) { return ReadAbsentGpu(name, suite.absent_gpu); }},
      {"files", fields::Into(suite.files)},
      {"framework", [&](const Node& name) { return ReadFramework(name, suite.framework); }},
      {"test_timeout", fields::Duration(suite.test_timeout_seconds)},
      {"artifacts", [&](const Node& globs) { return globs.ForItems(read_artifact); }},
      {"owner", fields::Into(suite.owner)},
      {"gpus", CountPerCell(suite, 0, kMostGpusOfCell, suite.gpus)},
      {"needs", [&](const Node& needs) { return ReadNeeds(needs, suite); }},
      {"cpus", CountPerCell(suite, 1, 4096, suite.cpus)},
      {"memory", [&](const Node& memory) { return ReadMemory(memory, suite); }},
  }));
  if (const absl::Status status = CompleteModelSuite(suite, names_its_axes); !status.ok())
    return node.Error(status.message());
  if (suite.run.empty() && suite.bazel.empty()) {
    return node.Error("the suite " + suite.name + " needs 'run' or 'bazel', or else 'models'");
  }
  if (!suite.bazel.empty() && !suite.bazel.starts_with("//")) {
    return node.Error("'" + suite.bazel + "' is not a label such as //suites/ops");
  }
  if (!suite.bazel.empty() && (!suite.files.empty() || !suite.directory.empty())) {
    return node.Error(
        "a Bazel suite starts in its runfiles, so it takes the target's data in place of 'files' "
        "and 'directory'");
  }
  return suite;
}

}  // namespace gauntlet::matrix
