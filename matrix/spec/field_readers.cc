#include "matrix/spec/field_readers.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/time/civil_time.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/spec/matrix.h"
#include "matrix/spec/placeholders.h"

namespace gauntlet::matrix::fields {

using Node = YamlNode;

Node::Reader Between(int least, int most, int& target) {
  return [=, &target](const Node& node) { return node.Read(target, least, most); };
}

Node::Reader Duration(double& seconds) {
  return [&seconds](const Node& node) -> absl::Status {
    ABSL_RETURN_IF_ERROR(node.Store(ParseDuration(node.text), seconds));
    return seconds > 0 ? absl::OkStatus() : node.Error("'" + node.key + "' must be above zero");
  };
}

Node::Reader Strength(int& strength) {
  return [&strength](const Node& node) { return node.Store(ParseStrength(node.text), strength); };
}

Node::Reader Date(std::string& date) {
  return [&date](const Node& node) {
    absl::CivilDay day;
    if (!absl::ParseCivilTime(absl::StrReplaceAll(node.text, {{"/", "-"}}), &day) ||
        day.year() < 1000 || day.year() > 9999) {
      return node.Error("'" + node.text + "' is not a date such as 2027-03-01");
    }
    date = absl::FormatCivilTime(day);
    return absl::OkStatus();
  };
}

absl::Status ReadTemplate(const Node& node, const Cell& placeholders, std::string& text) {
  ABSL_RETURN_IF_ERROR(node.Read(text));
  std::string unused;
  return node.Store(FillPlaceholders(text, placeholders), unused);
}

absl::Status ReadArguments(const Node& node, const Cell& placeholders,
                           std::vector<std::string>& arguments) {
  if (node.kind == Node::Kind::kText && absl::StrContains(node.text, ' ')) {
    return node.Error(
        "'" + node.key +
        "' is a list of arguments, never a shell line: [pytest, tests, \"--x={axis}\"]");
  }
  return node.ForItems(
      [&](const Node& item) { return ReadTemplate(item, placeholders, arguments.emplace_back()); });
}

Node::Reader Condition(const std::vector<Axis>& axes, Expression& target, std::string* typed) {
  return [&axes, &target, typed](const Node& node) -> absl::Status {
    std::string text;
    ABSL_RETURN_IF_ERROR(node.Read(text));
    if (typed != nullptr) *typed = text;
    return node.Store(ParseExpression(text, axes), target);
  };
}

absl::StatusOr<const Axis*> AxisNamed(std::span<const Axis> axes, const Node& place,
                                      const std::string& name) {
  const std::vector<std::string> names = NamesOf(axes);
  const std::optional<int> index = FindName(name, names);
  if (!index) return place.Error(Unknown("axis", name, names));
  return &axes[*index];
}

absl::Status ReadValueOf(const Axis& axis, const Node& node, std::string& value) {
  ABSL_RETURN_IF_ERROR(node.Read(value));
  const std::optional<int> index = FindName(value, axis.values);
  if (!index) return node.Error(Unknown(axis.name + " value", value, axis.values));
  value = axis.values[*index];
  return absl::OkStatus();
}

Cell PlaceholdersOf(std::span<const Axis> axes) {
  Cell placeholders;
  for (const Axis& axis : axes) placeholders[axis.name];
  return placeholders;
}

}  // namespace gauntlet::matrix::fields
