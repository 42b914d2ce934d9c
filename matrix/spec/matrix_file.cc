#include "matrix/spec/matrix_file.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "matrix/base/files.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/spec/field_readers.h"
#include "matrix/spec/model_suite.h"
#include "matrix/spec/pict.h"
#include "matrix/spec/suite_reader.h"
#include "matrix/spec/yaml_node.h"

namespace gauntlet::matrix {
namespace {

using Node = YamlNode;

constexpr size_t kMaxSuites = 10'000;
constexpr size_t kMaxCopiedBytes = size_t{128} << 20;

class MatrixReader {
 public:
  explicit MatrixReader(Matrix& matrix) : matrix_(matrix) {}

  absl::Status Read(const Node& root) {
    if (root.kind == Node::Kind::kNull) return root.Error("the file is empty");
    return root.ReadFields({
        {"axes", Entries(&MatrixReader::ReadAxis)},
        {"exclude", Items(&MatrixReader::ReadExclusion)},
        {"build", [&](const Node& node) { return fields::ReadArguments(node, {}, matrix_.build); }},
        {"suites", Entries(&MatrixReader::ReadSuite)},
        {"tiers", Entries(&MatrixReader::ReadTier)},
        {"waivers", Items(&MatrixReader::ReadWaiver)},
        {"refusals", Items(&MatrixReader::ReadRefusal)},
        {"slurm", Items(&MatrixReader::ReadSlurmRule)},
        {"limits", Entries(&MatrixReader::ReadLimit)},
        {"infrastructure", Items(&MatrixReader::ReadInfrastructurePattern)},
        {"main_branch", fields::Into(matrix_.main_branch)},
        {"flakes_across", Items(&MatrixReader::ReadFlakeAxis)},
    });
  }

 private:
  using Member = absl::Status (MatrixReader::*)(const Node&);
  Node::Reader Items(Member read) {
    return [=, this](const Node& node) { return node.ForItems(std::bind_front(read, this)); };
  }
  Node::Reader Entries(Member read) {
    return [=, this](const Node& node) { return node.ForEntries(std::bind_front(read, this)); };
  }

  absl::Status ReadValues(const Node& node, Axis& axis) const {
    if (node.kind == Node::Kind::kText && absl::StrContains(node.text, ',')) {
      return node.Error(
          absl::StrCat("put the values of ", axis.name, " in brackets: [", node.text, "]"));
    }
    std::set<std::string> seen;
    ABSL_RETURN_IF_ERROR(node.ForItems([&](const Node& item) -> absl::Status {
      std::string& value = axis.values.emplace_back();
      ABSL_RETURN_IF_ERROR(item.Read(value));
      if (const absl::Status size = CheckAxisSize(axis, matrix_.axes.size()); !size.ok())
        return item.Error(size.message());
      // GPU names are the catalogue's and Slurm's, both in lower case.
      if (axis.name == kGpuAxis) absl::AsciiStrToLower(&value);
      if (value.empty() || std::ranges::any_of(value, absl::ascii_iscntrl)) {
        return item.Error("a value of " + axis.name + " is empty or holds a tab or a line end");
      }
      // --set could not tell two values apart by the spaces around them.
      if (seen.emplace(absl::StripAsciiWhitespace(value)).second) return absl::OkStatus();
      return item.Error(absl::StrCat(axis.name, " has the value '", value, "' twice"));
    }));
    if (axis.values.empty()) return node.Error("the axis " + axis.name + " has no values");
    axis.default_value = axis.values.front();
    return absl::OkStatus();
  }

  absl::Status ReadAxis(const Node& node) {
    Axis axis{.name =
                  absl::EqualsIgnoreCase(node.key, kGpuAxis) ? std::string(kGpuAxis) : node.key};
    if (axis.name.empty() ||
        axis.name.find_first_of(" \t\n=,()[]{}<>!&|;\"'") != std::string::npos) {
      return node.Error("'" + axis.name +
                        "' cannot name an axis: use letters, digits, '_' and '-'");
    }
    const std::string variable = EnvironmentNameOf(axis.name);
    if (variable == "GAUNTLET_JUNIT" || variable == "GAUNTLET_EVIDENCE") {
      return node.Error("'" + axis.name + "' cannot name an axis: " + variable +
                        " has another use");
    }
    if (!variables_.insert(variable).second) {
      return node.Error("'" + axis.name + "' and an earlier axis would both be " + variable);
    }
    if (node.kind != Node::Kind::kMap) {
      ABSL_RETURN_IF_ERROR(ReadValues(node, axis));
    } else {
      ABSL_RETURN_IF_ERROR(node.ReadFields({
          {"values", [&](const Node& values) { return ReadValues(values, axis); }, Node::kRequired},
          {"default",
           [&](const Node& value) { return fields::ReadValueOf(axis, value, axis.default_value); }},
      }));
    }
    for (const std::string& value : axis.values) axes_bytes_ += sizeof(std::string) + value.size();
    axes_bytes_ += sizeof axis + axis.name.size();
    matrix_.axes.push_back(std::move(axis));
    return absl::OkStatus();
  }

  absl::Status ReadExclusion(const Node& node) {
    Exclusion& exclusion = matrix_.exclusions.emplace_back();
    if (node.kind == Node::Kind::kText)
      return fields::Condition(matrix_.axes, exclusion.when)(node);
    return node.ReadFields(
        {{"when", fields::Condition(matrix_.axes, exclusion.when), Node::kRequired},
         {"reason", fields::Into(exclusion.reason)}});
  }

  absl::Status ReadSuite(const Node& node) {
    if (matrix_.suites.size() == kMaxSuites)
      return node.Error(absl::StrCat("more suites than the limit of ", kMaxSuites));
    // Each suite has its own copy of the axes.
    if ((matrix_.suites.size() + 1) * axes_bytes_ > kMaxCopiedBytes) {
      return node.Error(absl::StrCat("the axes, once for each suite, are larger than the limit of ",
                                     kMaxCopiedBytes >> 20, " MiB"));
    }
    ABSL_ASSIGN_OR_RETURN(Suite suite, ReadSuiteOf(node, matrix_.axes));
    matrix_.suites.push_back(std::move(suite));
    return absl::OkStatus();
  }

  absl::Status ReadGroup(const Node& node, Group& group) const {
    const auto read_axis = [&](const Node& item) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const Axis* axis, fields::AxisNamed(matrix_.axes, item, item.text));
      group.axes.push_back(axis->name);
      return absl::OkStatus();
    };
    return node.ReadFields({
        {"axes", [&](const Node& axes) { return axes.ForItems(read_axis); }, Node::kRequired},
        {"strength", fields::Strength(group.strength), Node::kRequired},
    });
  }

  absl::Status ReadPin(const Node& node, Cell& pin) const {
    ABSL_RETURN_IF_ERROR(node.ForEntries([&](const Node& setting) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const Axis* axis,
                            fields::AxisNamed(matrix_.axes, setting, setting.key));
      return fields::ReadValueOf(*axis, setting, pin[axis->name]);
    }));
    for (const Exclusion& exclusion : matrix_.exclusions) {
      if (exclusion.when.Holds(pin)) {
        return node.Error("the pinned cell " + CellText(pin) + " is excluded" +
                          (exclusion.reason.empty() ? "" : ": " + exclusion.reason));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadTier(const Node& node) {
    Tier& tier = matrix_.tiers.emplace_back();
    tier.name = node.key;
    tier.rotate = absl::EqualsIgnoreCase(tier.name, "nightly");
    const auto each = [](Node::Reader read) {
      return [read = std::move(read)](const Node& list) { return list.ForItems(read); };
    };
    const auto read_suite = [&](const Node& item) -> absl::Status {
      const Suite* suite = nullptr;
      ABSL_RETURN_IF_ERROR(item.Store(matrix_.FindSuite(item.text), suite));
      tier.suites.push_back(suite->name);
      return absl::OkStatus();
    };
    return node.ReadFields({
        {"strength", fields::Strength(tier.strength)},
        {"groups",
         each([&](const Node& item) { return ReadGroup(item, tier.groups.emplace_back()); })},
        {"pin", each([&](const Node& item) { return ReadPin(item, tier.pins.emplace_back()); })},
        {"when", fields::Condition(matrix_.axes, tier.when)},
        {"suites", each(read_suite)},
        {"must_run", fields::Condition(matrix_.axes, tier.must_run)},
        {"rotate", fields::Into(tier.rotate)},
        {"budget", fields::Duration(tier.budget_seconds)},
        {"timing_rounds", fields::Between(0, 100, tier.timing_rounds)},
    });
  }

  absl::Status ReadWaiver(const Node& node) {
    Expectation& waiver = matrix_.waivers.emplace_back();
    return node.ReadFields({
        {"test", fields::Into(waiver.test)},
        {"when", fields::Condition(matrix_.axes, waiver.when, &waiver.when_text)},
        {"reason", fields::Into(waiver.reason), Node::kRequired},
        {"owner", fields::Into(waiver.owner), Node::kRequired},
        {"expires", fields::Date(waiver.expires), Node::kRequired},
        {"strict", fields::Into(waiver.strict)},
    });
  }

  absl::Status ReadRefusal(const Node& node) {
    Expectation& refusal = matrix_.refusals.emplace_back();
    return node.ReadFields({
        {"test", fields::Into(refusal.test)},
        {"when", fields::Condition(matrix_.axes, refusal.when, &refusal.when_text)},
        {"reason", fields::Into(refusal.reason), Node::kRequired},
        {"strict", fields::Into(refusal.strict)},
    });
  }

  absl::Status ReadSlurmRule(const Node& node) {
    SlurmRule& rule = matrix_.slurm.emplace_back();
    const auto read_arguments = [&](const Node& arguments) {
      Cell names = fields::PlaceholdersOf(matrix_.axes);
      names["suite"];
      return fields::ReadArguments(arguments, names, rule.arguments);
    };
    return node.ReadFields({{"when", fields::Condition(matrix_.axes, rule.when)},
                            {"args", read_arguments, Node::kRequired}});
  }

  absl::Status ReadInfrastructurePattern(const Node& node) {
    if (node.kind == Node::Kind::kMap)
      return node.Error("put a pattern that has a colon in quotes");
    std::string& pattern = matrix_.infrastructure.emplace_back();
    ABSL_RETURN_IF_ERROR(node.Read(pattern));
    if (pattern.find_first_not_of("*? ") != std::string::npos) return absl::OkStatus();
    return node.Error("the infrastructure pattern '" + pattern + "' would match every failure");
  }

  absl::Status ReadFlakeAxis(const Node& node) {
    if (node.text == "all" && FindAxis(matrix_.axes, "all") == nullptr) {
      matrix_.flakes_across = NamesOf(matrix_.axes);
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(const Axis* axis, fields::AxisNamed(matrix_.axes, node, node.text));
    matrix_.flakes_across.push_back(axis->name);
    return absl::OkStatus();
  }

  absl::Status ReadLimit(const Node& node) {
    std::string_view number = node.text;
    double percent = 0;
    if (!absl::ConsumeSuffix(&number, "%") || !absl::SimpleAtod(number, &percent) ||
        !(percent >= 0)) {
      return node.Error("the limit of " + node.key + " is a percentage such as 5%");
    }
    matrix_.limits[node.key] = percent / 100;
    return absl::OkStatus();
  }

  Matrix& matrix_;
  std::set<std::string> variables_;
  size_t axes_bytes_ = 0;
};

}  // namespace

absl::StatusOr<Matrix> ParseMatrix(const std::string& text, const std::string& path) {
  Matrix matrix{.path = path, .text = text};
  const absl::StatusOr<Node> root = ParseYaml(text);
  const absl::Status status = root.ok() ? MatrixReader(matrix).Read(*root) : root.status();
  if (!status.ok()) return Invalid(path, ":", status.message());
  if (const absl::Status axes = CheckModelSuitesUseAxes(matrix); !axes.ok())
    return Invalid(path, ": ", axes.message());
  if (matrix.tiers.empty()) matrix.tiers.emplace_back();
  return matrix;
}

std::optional<std::string> FindMatrixFile() {
  const Path start = std::filesystem::current_path();
  for (Path folder = start;; folder = folder.parent_path()) {
    for (const char* name : {"gauntlet.yaml", "gauntlet.yml", "matrix/gauntlet.yaml"}) {
      if (IsFile(folder / name)) return (folder / name).lexically_relative(start);
    }
    if (folder == folder.root_path()) return std::nullopt;
  }
}

absl::StatusOr<Matrix> LoadMatrix(const std::string& path) {
  const std::optional<std::string> file = path.empty()     ? FindMatrixFile()
                                          : IsFolder(path) ? (Path(path) / "gauntlet.yaml").string()
                                                           : path;
  if (!file) {
    return Invalid(
        "no gauntlet.yaml or matrix/gauntlet.yaml in this folder or above; name a matrix file");
  }
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadTypedText(*file));
  const bool pict =
      absl::EndsWithIgnoreCase(*file, ".pict") || absl::EndsWithIgnoreCase(*file, ".txt");
  return pict ? ParsePictModel(text, *file) : ParseMatrix(text, *file);
}

}  // namespace gauntlet::matrix
