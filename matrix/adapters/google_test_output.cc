#include "matrix/adapters/google_test_output.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "matrix/base/text.h"
#include "matrix/formats/junit.h"
#include "matrix/result/attempts.h"
#include "re2/re2.h"

namespace gauntlet::matrix {
namespace {

constexpr std::string_view kGap = "[...]";  // the line that Abridge leaves

// What follows `mark`, which output without a newline at its end may have pushed along the line.
std::optional<std::string_view> After(std::string_view line, std::string_view mark) {
  const size_t at = line.rfind(mark);
  return at == std::string_view::npos ? std::nullopt : std::optional(line.substr(at + mark.size()));
}

// In the form of the XML report, which has "a.cc:3" where the output has "a.cc:3: Failure".
std::string MessageIn(std::string output) {
  static const RE2* const first =
      new RE2(R"((?m)^((?:\S+:\d+|unknown file): (?:Failure|Skipped)$(?s:.*)))");
  static const RE2* const place = new RE2(R"((?m)^(\S+:\d+|unknown file): (?:Failure|Skipped)$)");
  std::string message;
  if (!RE2::PartialMatch(output, *first, &message)) message = std::move(output);
  RE2::GlobalReplace(&message, *place, R"(\1)");
  return std::string(absl::StripAsciiWhitespace(message));
}

// That line of the source, without its comment and spacing. If the test has several such lines, it
// also says which one this is.
std::string StatementAt(const Path& file, int line_number) {
  static const RE2* const comment = new RE2(R"(//[^"]*$)");
  static const RE2* const spaces = new RE2(R"(\s+)");
  const std::string source = IsFile(file) ? ReadFile(file, 8 << 20).value_or("") : "";
  std::map<std::string, int> seen;
  for (const std::string_view line : absl::StrSplit(source, '\n')) {
    if (line.starts_with('}') || absl::StrContains(line.substr(0, 12), "TEST")) seen.clear();
    std::string statement(line);
    RE2::Replace(&statement, *comment, "");
    RE2::GlobalReplace(&statement, *spaces, "");
    const int twins = seen[statement]++;
    if (--line_number == 0)
      return Printable(twins == 0 ? statement
                                  : absl::StrCat(statement, " (number ", twins + 1, ")"));
  }
  return "";
}

}  // namespace

GoogleTestOutput::Event GoogleTestOutput::Read(std::string_view line) {
  const std::string plain = absl::StrContains(line, '\x1b') ? Printable(line) : "";
  if (!plain.empty()) line = plain;
  if (running_) {
    if (ReadEnd(line)) return Event::kEnded;
    running_->output.Add(line);
    return Event::kOutputOfTest;
  }
  if (const std::optional<std::string_view> key = After(line, "[ RUN      ] ")) {
    const size_t dot = std::min(key->find('.'), key->size() - 1);
    const JunitIdentity identity = IdentityInJunit("", key->substr(0, dot), key->substr(dot + 1));
    running_ = {.key = std::string(*key), .result = {.path = identity.path, .name = identity.name}};
    starting_suite_.clear();
    return Event::kStarted;
  }
  static const RE2* const start = new RE2(R"(\[==========\] Running (\d+) test)");
  static const RE2* const end = new RE2(R"(\[==========\] \d+ tests? from .* ran\.)");
  static const RE2* const suite =
      new RE2(R"(\[----------\] \d+ tests? from ([^ ,]+)(?:, where .*)?$)");
  if (int count = 0; RE2::PartialMatch(line, *start, &count)) {
    announced_ = count;
    has_ended_ = false;
  }
  has_ended_ |= RE2::PartialMatch(line, *end);
  if (absl::StrContains(line, "[----------]") && !RE2::PartialMatch(line, *suite, &starting_suite_))
    starting_suite_.clear();
  return Event::kNone;
}

bool GoogleTestOutput::ReadEnd(std::string_view line) {
  struct Mark {
    std::string_view text;
    Status status;
  };
  for (const auto& [text, status] :
       {Mark{"[       OK ] ", Status::kPassed}, Mark{"[  FAILED  ] ", Status::kFailed},
        Mark{"[  SKIPPED ] ", Status::kSkipped}}) {
    std::optional<std::string_view> rest = After(line, text);
    if (!rest || !absl::ConsumePrefix(&*rest, running_->key)) continue;
    if (!rest->empty() && !rest->starts_with(" (") && !rest->starts_with(", where ")) continue;
    if (const size_t at = line.rfind(text); at > 0) running_->output.Add(line.substr(0, at));
    CaseResult& result = running_->result;
    result.status = status;
    static const RE2* const duration = new RE2(R"(\((\d+) ms\)$)");
    if (double milliseconds = 0; RE2::PartialMatch(*rest, *duration, &milliseconds))
      result.seconds = milliseconds / 1e3;
    if (status != Status::kPassed) result.message = MessageIn(running_->output.text());
    if (status != Status::kFailed && running_->output.sanitizer_report().empty())
      running_->output = {};
    ended_.push_back(*std::exchange(running_, std::nullopt));
    return true;
  }
  return false;
}

std::string GoogleTestKey(const CaseResult& result) {
  return absl::StrCat(result.path, ".", result.name);
}

void AddGoogleTestSymptoms(const Path& directory, CaseResult& result) {
  if (result.status != Status::kFailed) return;
  static const RE2* const place = new RE2(R"(unknown file|(\S+\.\w+):(\d+))");
  static const RE2* const thrown =
      new RE2(R"( thrown in (SetUp|TearDown|the test fixture's (?:con|de)structor|the test body))");
  std::map<std::string_view, std::string> statements;  // by place
  std::vector<Symptom> symptoms;
  bool is_repeat = false;
  bool is_kept = true;
  for (const std::string_view line : absl::StrSplit(result.message, '\n', absl::SkipWhitespace())) {
    std::string file;
    std::optional<int> line_number;
    if (RE2::FullMatch(line, *place, &file, &line_number)) {
      is_repeat = statements.contains(line);
      if (!is_repeat)
        statements[line] = line_number ? StatementAt(directory / file, *line_number) : "";
      symptoms.push_back({.kind = "assertion", .statement = statements[line]});
      is_kept = true;
    } else if (line == kGap && is_repeat) {
      // An assertion in a loop has filled the message. The failures beside the gap are cut off.
      symptoms.back() = {.kind = kOmittedSymptoms};
      is_kept = false;
    } else if (is_kept) {
      if (symptoms.empty()) symptoms.push_back({.kind = "assertion"});
      Symptom& symptom = symptoms.back();
      absl::StrAppend(&symptom.message, symptom.message.empty() ? "" : "\n", line);
      if (std::string where; RE2::PartialMatch(line, *thrown, &where)) {
        symptom.kind = "exception";
        symptom.phase = where == "the test body"                                      ? "call"
                        : where == "SetUp" || absl::StrContains(where, "constructor") ? "setup"
                                                                                      : "teardown";
      }
    }
  }
  if (symptoms.empty()) symptoms.push_back({.kind = "assertion"});
  result.symptoms = std::move(symptoms);
}

std::optional<std::vector<CaseResult>> ReadGoogleTestReport(const Path& report) {
  std::vector<CaseResult> cases;
  const auto keep = [&](CaseResult result) {
    cases.push_back(std::move(result));
    return absl::OkStatus();
  };
  if (!IsFile(report) || !ReadJunit(report, keep).ok()) return std::nullopt;
  return cases;
}

}  // namespace gauntlet::matrix
