// Readers for the kinds of value that a matrix file has. Those that return a Reader keep references
// to their arguments, and store the value there when they are called.

#ifndef MATRIX_SPEC_FIELD_READERS_H_
#define MATRIX_SPEC_FIELD_READERS_H_

#include <span>
#include <string>
#include <vector>

#include "matrix/spec/cell.h"
#include "matrix/spec/expression.h"
#include "matrix/spec/yaml_node.h"

namespace gauntlet::matrix::fields {

template <typename Value>
YamlNode::Reader Into(Value& target) {
  return [&target](const YamlNode& node) { return node.Read(target); };
}

YamlNode::Reader Between(int least, int most, int& target);
YamlNode::Reader Duration(double& seconds);
YamlNode::Reader Strength(int& strength);
YamlNode::Reader Date(std::string& date);
// `typed`, if given, gets the condition's text.
YamlNode::Reader Condition(const std::vector<Axis>& axes, Expression& target,
                           std::string* typed = nullptr);

// These accept any letter case. An error is reported at `place` or `node`.
absl::StatusOr<const Axis*> AxisNamed(std::span<const Axis> axes, const YamlNode& place,
                                      const std::string& name);
absl::Status ReadValueOf(const Axis& axis, const YamlNode& node, std::string& value);

// A placeholder for each axis.
Cell PlaceholdersOf(std::span<const Axis> axes);
// These check the placeholders, so that a misspelt one stops the run before it starts.
absl::Status ReadTemplate(const YamlNode& node, const Cell& placeholders, std::string& text);
absl::Status ReadArguments(const YamlNode& node, const Cell& placeholders,
                           std::vector<std::string>& arguments);

}  // namespace gauntlet::matrix::fields

#endif  // MATRIX_SPEC_FIELD_READERS_H_
