#include "matrix/history/masking.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "matrix/base/text.h"
#include "re2/re2.h"

namespace gauntlet::matrix {
namespace {

// In a pattern, NUMBER is any number, REAL is one with a point or an exponent, and PART is a part
// of a path, which may hold an id that is masked already, as `popen-<id>` does.
const RE2* Compile(std::string_view pattern) {
  return new RE2(absl::StrReplaceAll(
      pattern, {{"NUMBER", R"([-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|(?i:nan|inf)\b))"},
                {"REAL", R"([-+]?(?:\d+\.\d*(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+|(?i:nan|inf)\b))"},
                {"PART", R"((?:[\w.+@~=%-]|<id>|<address>)+)"}}));
}

struct Rule {
  Rule(std::string_view text, const char* replacement)
      : pattern(Compile(text)), replacement(replacement) {}

  const RE2* pattern;
  const char* replacement;
};

void Apply(const std::vector<Rule>& rules, std::string& text) {
  for (const Rule& rule : rules) RE2::GlobalReplace(&text, *rule.pattern, rule.replacement);
}

// Not every long hexadecimal number: 0xdeadbeef is as likely a checksum.
const std::vector<Rule>& IdRules() {
  static const auto* const rules = new std::vector<Rule>{
      {R"(\b[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\b|\b[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}\b)",
       "<id>"},
      {R"((?i)\b(at|address|addr|pointer|ptr|pc|bp|sp|handle|stream)([ =:]+)0x[[:xdigit:]]{4,}\b)",
       R"(\1\2<address>)"},
      {R"(\b0[xX](0*[[:xdigit:]]{9,12}|7ff[c-f][[:xdigit:]]{3,}|[[:xdigit:]]{3,5}([1-9a-f][[:xdigit:]]|0[1-9a-f])0)\b|@[[:xdigit:]]{6,}\b)",
       "<address>"},
      // A pointer among the bytes that GoogleTest prints, and one that pytest has cut short.
      {R"(([0-9A-F]{2}-[0-9A-F]{2} ){2}[0-9A-F]{2}-[5-7][0-9A-F] 00-00)", "<address>"},
      {R"(\.\.\.[ ='x[:xdigit:]]{5,}'?>)", "...<address>>"},
      // Python's id(), but not the digits of a fraction.
      {R"((^|[^\w.]|\.\.)(1[0-4]\d{13}|9\d{13})\b)", R"(\1<id>)"},
      {R"((?i)\b((?:\w+[_ ])?id)([=:] ?['"]?)[[:xdigit:]-]{8,}\b)", R"(\1\2<id>)"},
      {R"((?i)\b(pid|tid|process|thread|port|localhost|127\.0\.0\.1)([ =:#-]+)\d+)", R"(\1\2<id>)"},
      {R"(==\d+==|\bgw\d+\b)", "<id>"},
  };
  return *rules;
}

const std::vector<Rule>& PlaceRules() {
  static const auto* const rules = new std::vector<Rule>{
      {R"((?:[A-Za-z]:)?(?:<checkout>|PART)?(?:[/\\]+PART)*[/\\]([\w+-]+\.(?:cc|cpp|cxx|cu|cuh|c|h|hpp|py|rs|go|java|js|ts|so))\b)",
       R"(\1)"},
      {R"((\.(?:cc|cpp|cxx|cu|cuh|c|h|hpp|py|rs|go|java|js|ts))(?::\d+(?::\d+)?|\(\d+\)|"?, line \d+))",
       R"(\1)"},
      {R"((^|[^\w>./])(?:/+PART)*?/+(?:tmp\.\w{10}|\.?tmp\w*(?:-\w+)*|_te?mp|shm|scratch|var/folders|pytest-of-PART|gauntlet-\w{6}|PART\.\.\.PART)\b(?:/+PART)*/?)",
       R"(\1<scratch>)"},
      // A job's scratch path whose start pytest has cut off, as in the repr of os.environ.
      {R"(\.\.\.(?:(?:[\w.+@~=%/-]*/)?gauntlet-\w{6}(?:/+PART)+|[\w-]{1,15}/\d+/junit\.xml))",
       "...<scratch>"},
      // The names that Python and mktemp give.
      {R"(\btmp[a-z0-9_]{8}\b)", "<scratch>"},
      {R"(/tmp\.\w{10}\b)", "/<scratch>"},
      {R"((^|[^\w>./])(?:~|/(?:home|root|Users|usr|opt|var|mnt|srv|nfs|work|workspace|builds?|__w|github|proc))(?:/+PART)*?(/PART)?/?($|[^\w.+@~=%/<-]))",
       R"(\1<folder>\2\3)"},
      {R"(\b(\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d:?\d\d)?|\d\d?:\d\d:\d\d([.,]\d+)?))",
       "<time>"},
      // Readings of the clock, by time.time() and datetime.now().
      {R"(\b1[6-9]\d{8}\.\d{2,}|\bdatetime\((\d+, ){6}\d+\b)", "<time>"},
      // A date or a duration in quotes is a value under test, as in '90s' == '1m30s'.
      {R"((^|[^'"\w.]|\.\.)(\d{4}-\d\d-\d\d|(\d+[hm])*\d+(\.\d+)? ?(ns|us|µs|ms|s|secs?|(milli|micro|nano)?seconds?|mins?|minutes?)\b))",
       R"(\1<time>)"},
      // pytest's hints, and the line under a diff that points at characters.
      {R"((?m)^\s*(\?[ ^+-]*|Use -v+ to get .*)$)", ""},
  };
  return *rules;
}

const std::vector<Rule>& AllPathRules() {
  static const auto* const rules = new std::vector<Rule>{
      {R"(<scratch>|<folder>(/PART)?|(?:[A-Za-z]:)?(?:PART)?(?:[/\\]+PART)+\.[A-Za-z]\w*|\b[\w+-]+\.(cc|cpp|cxx|cu|cuh|c|h|hpp|py|rs|go|java|js|ts)\b)",
       "<path>"},
  };
  return *rules;
}

// "(1, 2), 3" has two.
std::vector<std::string_view> OuterItems(std::string_view list) {
  std::vector<std::string_view> items;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; i <= list.size(); ++i) {
    if (i == list.size() || (list[i] == ',' && depth == 0)) {
      items.push_back(absl::StripAsciiWhitespace(list.substr(start, i - start)));
      start = i + 1;
    } else {
      depth += (list[i] == '(' || list[i] == '[') - (list[i] == ')' || list[i] == ']');
    }
  }
  return items;
}

// Python's sets, such as {'b', 'a'}. GoogleTest prints a vector as { 1, 2 }, and that stays in
// order.
std::string SortSets(std::string_view text) {
  static const RE2* const set = Compile(R"((?s)(.*?\{)([^\s{}][^{}]*)\})");
  std::string sorted;
  for (std::string_view before, inside; RE2::Consume(&text, *set, &before, &inside);) {
    std::vector<std::string_view> items = OuterItems(inside);
    if (inside.find_first_of("'\"<") != std::string_view::npos) std::ranges::sort(items);
    absl::StrAppend(&sorted, before, absl::StrJoin(items, ", "), "}");
  }
  return sorted + std::string(text);
}

// pytest and unittest list the items in which two sets or dicts differ, one to a line. If pytest
// has cut the list short, which items it shows is chance.
std::string SortListedItems(const std::string& text) {
  const auto is_heading = [](std::string_view line) {
    return absl::StrContains(line, "Extra items in the ") ||
           absl::StrContains(line, "Items in the ") || absl::StrContains(line, "Differing items:");
  };
  std::vector<std::string_view> lines = absl::StrSplit(text, '\n', absl::SkipWhitespace());
  auto heading = std::ranges::find_if(lines, is_heading);
  if (heading != lines.end() && absl::StrContains(text, "Full output truncated"))
    lines.erase(heading + 1, lines.end());
  while (heading != lines.end()) {
    const auto next = std::find_if(heading + 1, lines.end(), is_heading);
    std::sort(heading + 1, next);
    heading = next;
  }
  return absl::StrJoin(lines, "\n");
}

// Each captures one measure of how wrong a result is.
const std::vector<const RE2*>& ErrorPatterns() {
  static const auto* const patterns = new std::vector<const RE2*>{
      Compile(R"(Mismatched elements: (\d+) /)"),
      Compile(R"((?i)(?:absolute|relative) difference(?: among violations)?: +(NUMBER))"),
      Compile(R"(\((NUMBER) difference\))"),
      Compile(R"( is (NUMBER), which exceeds)"),
      Compile(R"((?:assert|\) <=? \(.*\), actual:) (REAL) (?:<=?|vs) NUMBER)"),
      Compile(R"((REAL) not less than)"),
      Compile(
          R"((?i)\b(?:err|error|diff|difference|deviation|off by|differs by)\b[ :=]*(?:of |is |was )?(REAL).*(?:toler|tol\b|exceed|over\b|above|limit|allowed|threshold|[<>]))"),
      Compile(
          R"((?i)\b(\d+) ?(?:of|out of|/) ?\d+ (?:elements|values|entries) (?:differ|mismatch|are (?:not close|off|wrong|outside)))"),
  };
  return *patterns;
}

}  // namespace

std::string MaskIds(std::string text) {
  Apply(IdRules(), text);
  return text;
}

std::string Mask(std::string_view message, Paths paths) {
  std::string text = MaskIds(Printable(message));
  Apply(PlaceRules(), text);
  if (paths == Paths::kMaskAll) Apply(AllPathRules(), text);
  return SortListedItems(SortSets(text));
}

std::optional<ToleranceCheck> ReadToleranceCheck(std::string masked) {
  static const auto* const unwrapping =
      new std::vector<Rule>{{R"((?:np\.float\d+|tensor)\((NUMBER)(?:, [^()]*)?\))", R"(\1)"}};
  static const RE2* const named =
      Compile(R"(Not equal to tolerance|not almost equal|are not close|±|\b(?:all|is)close\b)");
  // These checks give their two operands, and no error.
  static const auto* const operands = new std::vector<const RE2*>{
      Compile(R"(Obtained: (NUMBER)\s+Expected: (NUMBER) ±)"),
      Compile(R"(ACTUAL: (NUMBER)\s+DESIRED: (NUMBER))"),
      Compile(R"(isclose(?: at <address>)?>?\((NUMBER), (NUMBER)[,)])")};
  // GoogleTest's subtests: their parameters are exact.
  static const RE2* const trace = Compile(R"(Google Test trace:((?:\n\S+: .*)+))");
  static const RE2* const nan = Compile(R"((?i)\bnan\b)");
  static const RE2* const infinity = Compile(R"((?i)\binf\b)");
  // Lines that only restate the operands, in reprs that are cut at any point; and lists of indices.
  static const auto* const masking = new std::vector<Rule>{
      {R"((?m)^\s*(assert |\+ +(where|and) |First \d+ mismatches|Mismatch at ind|\.\.\.Full output|\[[\d, ]+\]: ).*$)",
       ""},
      // The digits in a word, as in "fp16", are no value.
      {R"([-+]?\b(?:NUMBER|True|False)(?:NUMBER|True|False|[\s,.()\[\]|:±%/j+-])*)", "<values>"},
  };
  Apply(*unwrapping, masked);
  ToleranceCheck check{.has_nan = RE2::PartialMatch(masked, *nan),
                       .has_infinity = RE2::PartialMatch(masked, *infinity)};
  for (const RE2* pattern : ErrorPatterns()) {
    std::string_view rest = masked;
    for (double error = 0; RE2::FindAndConsume(&rest, *pattern, &error);)
      check.errors.push_back(error);
  }
  for (const RE2* pattern : *operands) {
    if (double obtained = 0, expected = 0;
        RE2::PartialMatch(masked, *pattern, &obtained, &expected))
      check.errors.push_back(obtained - expected);
  }
  if (check.errors.empty() && !RE2::PartialMatch(masked, *named)) return std::nullopt;
  std::string subtest;
  RE2::PartialMatch(masked, *trace, &subtest);
  Apply(*masking, masked);
  absl::RemoveExtraAsciiWhitespace(&masked);
  check.words = absl::StrReplaceAll(masked, {{"\n", " "}}) + subtest;
  return check;
}

}  // namespace gauntlet::matrix
