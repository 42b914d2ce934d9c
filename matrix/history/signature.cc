#include "matrix/history/signature.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "matrix/base/text.h"
#include "re2/re2.h"

namespace gauntlet::matrix {
namespace {

struct Rule {
  const RE2* pattern;
  const char* replacement;
};

const std::vector<Rule>& Rules() {
  static const auto* const rules = new std::vector<Rule>{
      {new RE2(R"(\b[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\b)"), "<id>"},
      {new RE2(R"(\b0[xX][[:xdigit:]]{5,}\b|@[[:xdigit:]]{6,}\b)"), "<address>"},
      {new RE2(R"((^|[\s'"(=\[<,:])(~|\.{1,2}|[A-Za-z]:)?[/\\][\w.+@~-]+([/\\]+[\w.+@~=-]+)*/?)"),
       "\\1<path>"},
      {new RE2(
           R"([\w.+-]+([/\\][\w.+@-]+)+\.[A-Za-z]\w*|\b[\w-]+\.(cc|cpp|cu|cuh|c|h|hpp|py|rs|go|java|js|ts)\b)"),
       "<path>"},
      {new RE2(R"(<path>(:\d+(:\d+)?|\(\d+\)|"?, line \d+))"), "<path>"},
      {new RE2(
           R"(\b\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d:?\d\d)?)?|\b\d\d?:\d\d:\d\d([.,]\d+)?)"),
       "<time>"},
      {new RE2(
           R"(\b(\d+[hm])*\d+(\.\d+)? ?(ns|us|µs|ms|s|secs?|(milli|micro|nano)?seconds?|mins?|minutes?)\b)"),
       "<time>"},
      {new RE2(R"((?i)\b(pid|tid|process|thread|port)([ =:#]+)\d+)"), "\\1\\2<id>"},
  };
  return *rules;
}

// pytest quotes the test's source around the lines, marked "E", that say what went wrong.
std::string Essence(std::string_view message) {
  std::vector<std::string_view> marked;
  for (std::string_view line : absl::StrSplit(message, '\n')) {
    if (line.starts_with("E   ")) marked.push_back(line);
  }
  return marked.empty() ? std::string(message) : absl::StrJoin(marked, "\n");
}

}  // namespace

std::string Signature(std::string_view message) {
  std::string text = Printable(Essence(message));
  for (const Rule& rule : Rules()) RE2::GlobalReplace(&text, *rule.pattern, rule.replacement);
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

std::string CauseKey(std::string_view message, std::span<const Axis> axes) {
  static const RE2* const number = new RE2(R"([-+]?\d+(\.\d+)?([eE][-+]?\d+)?)");
  const std::string signature = Signature(message);
  std::vector<std::string_view> words =
      absl::StrSplit(signature, absl::ByAnyChar(" ,;='\"()[]"), absl::SkipEmpty());
  for (std::string_view& word : words) {
    const std::string_view bare = word.substr(0, word.find_last_not_of(".:") + 1);
    const auto has_it = [&](const Axis& axis) { return std::ranges::count(axis.values, bare) > 0; };
    if (std::ranges::any_of(axes, has_it)) word = "<value>";
  }
  std::string key = absl::StrJoin(words, " ");
  RE2::GlobalReplace(&key, *number, "<value>");
  return key;
}

Cell CommonSettings(std::span<const Cell> cells) {
  Cell common = cells.empty() ? Cell() : cells.front();
  for (const Cell& cell : cells) {
    std::erase_if(common, [&](const auto& setting) {
      return ValueOf(cell, setting.first) != setting.second;
    });
  }
  return common;
}

}  // namespace gauntlet::matrix
