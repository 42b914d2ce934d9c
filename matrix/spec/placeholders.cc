#include "matrix/spec/placeholders.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"

namespace gauntlet::matrix {
namespace {

// The name, if `text` starts with one in braces.
std::string_view BracedName(std::string_view text) {
  if (text.size() < 3 || text[0] != '{' || !(absl::ascii_isalpha(text[1]) || text[1] == '_')) {
    return {};
  }
  size_t end = 1;
  while (end < text.size() && (absl::ascii_isalnum(text[end]) || text[end] == '_' ||
                               text[end] == '-' || text[end] == '.')) {
    ++end;
  }
  return end < text.size() && text[end] == '}' && !absl::StrContains(text.substr(0, end), "..")
             ? text.substr(1, end - 1)
             : std::string_view();
}

}  // namespace

absl::StatusOr<std::string> FillPlaceholders(std::string_view text, const Cell& values) {
  std::string filled;
  for (size_t at = 0; at < text.size();) {
    const std::string_view name = BracedName(text.substr(at));
    if (name.empty() || (at > 0 && text[at - 1] == '$')) {
      filled += text[at++];
      continue;
    }
    const size_t end = at + name.size() + 2;
    if (at > 0 && text[at - 1] == '{' && text.substr(end).starts_with('}')) {
      filled += name;
    } else {
      std::vector<std::string> names;
      for (const auto& setting : values) names.push_back(setting.first);
      const std::optional<int> index = FindName(name, names);
      if (!index) {
        return Invalid(Unknown("placeholder", name, names), " (write {{", name,
                       "}} for plain braces)");
      }
      filled += values.at(names[*index]);
    }
    at = end;
  }
  return filled;
}

}  // namespace gauntlet::matrix
