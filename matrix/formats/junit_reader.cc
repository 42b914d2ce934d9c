// Tools disagree on JUnit XML. This is how each ambiguity is read.
//
// A case has failed if it has:
// - a `failure` or an `error`, even an empty one or one beside `skipped`. One directly in a suite
//   counts too.
// - status="fail", "failed", "failure" or "error", in any letter case.
//
// It is flaky if it has a `flakyFailure` or `flakyError`, and no failure.
//
// It is skipped if it has status="notrun" or "disabled", or result="skipped" or "suppressed". So is
// a case that GoogleTest calls completed in 1970, which means that an environment skipped it.
//
// The whole report is a failure if:
// - it has no case;
// - CTest was "Unable to find executable", which it writes as a skip;
// - pytest has nothing but collection errors;
// - --exit-status gives a status of pytest or GoogleTest other than 0 and 1.
//
// A name that comes twice is:
// - in one suite, two attempts of one test, flagged as a possible retry. Any failure fails it.
// - in two suites, two tests. If the suites' names are equal too, the second gets " #2".
// - in two files or shards, one test with its worse result. The overlap is shown.
//
// If the totals differ from the cases, the cases count and the mismatch is shown. The times "0,03"
// and "14,029.255" are 0.03 and 14029.255 s; "1,078" is 1.078 s, and is flagged. UTF-8, UTF-16 and
// Latin-1 are read, and so are stray Latin-1 bytes amid UTF-8.

#include <algorithm>
#include <deque>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/formats/junit.h"
#include "matrix/formats/xml_reader.h"
#include "matrix/result/rules.h"
#include "matrix/result/stand_ins.h"
#include "support/hash.h"

namespace gauntlet::matrix {
namespace {

constexpr size_t kTextLimit = size_t{16} << 10;
constexpr size_t kNameLimit = 2048;
constexpr size_t kMaxAttempts = 100;
constexpr size_t kMaxProperties = 256;
// A name that comes again within this many cases of one suite is the same test, tried again.
constexpr size_t kRetryWindow = 1024;

std::optional<int64_t> NumberAttribute(const char** attributes, std::string_view name) {
  int64_t number = 0;
  return absl::SimpleAtoi(Attribute(attributes, name), &number) && number >= 0 && number < 1e12
             ? std::optional(number)
             : std::nullopt;
}

// A name that was cut keeps a digest, so that it stays distinct.
std::string NameFrom(std::string_view text) {
  if (text.size() <= kNameLimit) return std::string(text);
  return absl::StrCat(FirstLine(text, kNameLimit), HexDigest(text));
}

// pytest gives every suite the same name, and CTest has one for a build without a name.
bool SaysNothing(std::string_view suite) {
  return suite.empty() || suite == "pytest" || suite == "(empty)";
}

std::string PathOf(std::string_view suite_path, std::string_view owner, std::string_view name) {
  if (owner.starts_with(suite_path)) return NameFrom(owner);
  if (owner.empty() || owner == name || suite_path.ends_with(absl::StrCat("/", owner)))
    return std::string(suite_path);
  return NameFrom(absl::StrCat(suite_path, "/", owner));
}

void Append(std::string_view text, std::string& target) {
  if (text.empty()) return;
  absl::StrAppend(&target, target.empty() ? "" : "\n", text);
  if (target.size() > kTextLimit) target = Abridge(target, kTextLimit);
}

// Tools put a failure's text in the attribute, in the element, or in both.
std::string JoinMessage(std::string_view attribute, std::string_view body) {
  attribute = absl::StripAsciiWhitespace(attribute);
  body = absl::StripAsciiWhitespace(body);
  if (body.starts_with(attribute)) return std::string(body);
  return absl::StrCat(attribute, body.empty() ? "" : "\n", body);
}

bool IsRetry(std::string_view element) {
  return element == "flakyFailure" || element == "flakyError" || element == "rerunFailure" ||
         element == "rerunError" || element == "rerun";
}

class Reader : public XmlReader {
 public:
  Reader(const Path& path, const CaseSink& sink) : XmlReader(path), sink_(sink) {}

  absl::StatusOr<ReportRemarks> Read() {
    ABSL_RETURN_IF_ERROR(ReadAll());
    Remark();
    return std::move(remarks_);
  }

 private:
  struct Scope {
    std::string path;
    std::map<std::string, std::string> properties;
    std::string log;
  };

  void Start(std::string_view name, const char** attributes) override {
    const bool suite = name == "testsuite" || name == "testsuites";
    if (depth() == 1 && !suite && name != "testrun") {
      return Stop(
          Here(absl::StrCat("not a JUnit report: it starts with <", FirstLine(name, 40), ">")));
    }
    if (text_depth_ > 0) return;
    if (name == "testcase") {
      if (case_) return Stop(Here("a <testcase> inside another"));
      StartCase(attributes);
    } else if (depth() == 1 || (suite && !case_)) {
      StartSuite(name, attributes);
    } else if (name == "failure" || name == "error" || name == "skipped" || name == "property" ||
               name == "system-out" || name == "system-err" || IsRetry(name)) {
      const bool is_property = name == "property";
      text_depth_ = depth();
      text_.clear();
      label_ = Attribute(attributes, is_property ? "name" : "type");
      message_ = Abridge(Attribute(attributes, is_property ? "value" : "message"), kTextLimit);
    }
  }

  void StartSuite(std::string_view element, const char** attributes) {
    Flush(0);
    Scope scope;
    if (!scopes_.empty())
      scope = {.path = scopes_.back().path, .properties = scopes_.back().properties};

    const std::string_view name = Attribute(attributes, "name");
    if (name == "pytest" || (depth() == 1 && name == "AllTests")) remarks_.failure_status = 1;
    is_pytest_ |= name == "pytest";
    if (element == "testsuite" && !SaysNothing(name)) {
      scope.path = NameFrom(absl::StrCat(scope.path, scope.path.empty() ? "" : "/", name));
    }
    // Takes the totals from the outermost element that has them.
    if (const auto tests = NumberAttribute(attributes, "tests"); tests && header_depth_ == 0) {
      header_depth_ = depth();
      has_header_ = true;
      header_tests_ += *tests;
      header_failures_ += NumberAttribute(attributes, "failures").value_or(0) +
                          NumberAttribute(attributes, "errors").value_or(0);
    }
    scopes_.push_back(std::move(scope));
  }

  void StartCase(const char** attributes) {
    const Scope& scope = scopes_.back();
    CaseResult& result = case_.emplace();
    result.name = NameFrom(Attribute(attributes, "name"));
    if (result.name.empty()) result.name = "(unnamed)";
    const std::string_view owner = Attribute(attributes, "classname");
    result.path = scope.properties.contains(kCellProperty) ? NameFrom(owner)
                                                           : PathOf(scope.path, owner, result.name);
    result.properties = scope.properties;
    const JunitTime time = ParseJunitTime(Attribute(attributes, "time"));
    result.seconds = time.seconds;
    if (time.doubtful && doubtful_time_.empty())
      doubtful_time_ = FirstLine(Attribute(attributes, "time"), 40);
    if (const auto parameter = Attribute(attributes, "value_param"); !parameter.empty()) {
      result.properties["parameter"] = FirstLine(parameter, 400);
    }
    ReadStatusAttributes(attributes, result);
  }

  static void ReadStatusAttributes(const char** attributes, CaseResult& result) {
    const std::string status = absl::AsciiStrToLower(Attribute(attributes, "status"));
    const std::string outcome = absl::AsciiStrToLower(Attribute(attributes, "result"));
    const std::string_view began = Attribute(attributes, "timestamp");
    if (status.starts_with("fail") || status == "error") {
      result.status = Status::kFailed;
    } else if (status == "notrun" || status == "disabled" || status == "skipped" ||
               outcome == "skipped" || outcome == "suppressed") {
      result.status = Status::kSkipped;
    } else if (outcome == "completed" &&
               (began.starts_with("1970-01-01") || began.starts_with("1969-12-31"))) {
      // GoogleTest writes this for every test when a global environment skips or fails.
      result.status = Status::kSkipped;
      result.message = kNeverStarted;
    }
  }

  void Text(std::string_view text) override {
    if (text_depth_ == 0) return;
    text_ += text;
    if (text_.size() > 4 * kTextLimit) text_ = Abridge(text_, 2 * kTextLimit);
  }

  void End(std::string_view name) override {
    if (depth() == text_depth_) {
      text_depth_ = 0;
      case_ ? EndCaseDetail(name, *case_) : EndSuiteDetail(name);
    } else if (text_depth_ == 0 && case_) {
      if (name == "testcase") Admit(*std::exchange(case_, std::nullopt));
    } else if (text_depth_ == 0 && (depth() == 1 || name == "testsuite" || name == "testsuites")) {
      // Bazel's stand-in report has the failing test's log only here.
      for (CaseResult& result : recent_) {
        if (result.status == Status::kFailed && result.log.empty()) result.log = scopes_.back().log;
      }
      Flush(0);
      scopes_.pop_back();
      if (header_depth_ == depth()) header_depth_ = 0;
    }
  }

  void SetProperty(std::map<std::string, std::string>& properties) const {
    if (properties.size() < kMaxProperties * (label_.starts_with("gauntlet.") ? 4 : 1)) {
      properties[NameFrom(label_)] = Abridge(JoinMessage(message_, text_), kTextLimit);
    }
  }

  void EndCaseDetail(std::string_view name, CaseResult& result) {
    if (name == "property") return SetProperty(result.properties);
    const std::string text = JoinMessage(message_, text_);
    if (name == "failure" || name == "error") {
      if (result.status != Status::kFailed) result.message.clear();
      result.status = Status::kFailed;
      Append(text.empty() ? label_ : text, result.message);
    } else if (name == "skipped") {
      if (result.status == Status::kFailed) return;
      const bool expected = label_ == "pytest.xfail" && !text.starts_with("[NOTRUN]");
      result.status = expected ? Status::kXfail : Status::kSkipped;
      Append(text, result.message);
      // CTest writes these as skipped, and exits with an error.
      if ((message_ == "Unable to find executable" || message_ == "Required Files Missing" ||
           message_ == "Fixture dependency failed") &&
          remarks_.problems.size() < 10) {
        remarks_.problems.push_back(absl::StrCat(result.name, " did not run: ", message_));
      }
    } else if (IsRetry(name)) {
      if (result.attempts.size() < kMaxAttempts) {
        result.attempts.push_back({.message = Abridge(text.empty() ? label_ : text, kTextLimit)});
      }
    } else {
      Append(text, result.log);
    }
  }

  void EndSuiteDetail(std::string_view name) {
    Scope& scope = scopes_.back();
    if (name == "property") {
      // Surefire lists the whole JVM's settings here, so only ours reach the cases.
      if (label_.starts_with("gauntlet.")) SetProperty(scope.properties);
    } else if (name == "failure" || name == "error") {
      Admit({.path = scope.path,
             .name = "(suite)",
             .status = Status::kFailed,
             .message = Abridge(JoinMessage(message_, text_), kTextLimit),
             .properties = scope.properties});
    } else {
      Append(absl::StripAsciiWhitespace(text_), scope.log);
    }
  }

  void Admit(CaseResult result) {
    ++elements_;
    failures_ += result.status == Status::kFailed;
    if (result.status == Status::kPassed && !result.attempts.empty())
      result.status = Status::kFlaky;
    ExtractMetrics(result);
    result.fatal = result.properties.erase(kFatalProperty) > 0;
    NoteSignsOfAnEarlyStop(result);
    const uint64_t key = StableHash(absl::StrCat(result.Property(kSuiteProperty), "\n",
                                                 result.Property(kCellProperty), "\n", result.path,
                                                 "\n", result.name));
    Seen& seen = seen_[key];
    if (seen.times > 0 && seen.position >= flushed_) {
      return Repeat(std::move(result), recent_[seen.position - flushed_]);
    }
    if (++seen.times > 1) absl::StrAppend(&result.name, " #", seen.times);
    seen.position = flushed_ + recent_.size();
    recent_.push_back(std::move(result));
    Flush(kRetryWindow);
  }

  // A report cannot say which tests it lacks, but these cases show that some are lacking.
  void NoteSignsOfAnEarlyStop(CaseResult& result) {
    if (result.status != Status::kFailed) {
      any_ran_ |= result.status != Status::kSkipped;
      any_never_started_ |= result.message == kNeverStarted;
      return;
    }
    any_ran_ |= !IsStandIn(result);
    result.fatal |= result.id() == "pytest::internal" ||
                    (is_pytest_ && absl::StrContains(result.message, "' crashed while running '"));
  }

  // Some tools write a failed attempt as a bare case, so a failure anywhere among them decides.
  void Repeat(CaseResult again, CaseResult& kept) {
    if (repeats_++ == 0) repeated_name_ = FirstLine(kept.name);
    if (again.status >= kept.status) {
      std::swap(again, kept);
      kept.attempts.insert(kept.attempts.begin(), again.attempts.begin(), again.attempts.end());
    }
    if (kept.attempts.size() < kMaxAttempts) {
      kept.attempts.push_back({.status = again.status, .message = std::move(again.message)});
    }
    kept.properties["note"] = "possibly retried: the report has this name more than once";
  }

  void Flush(size_t keep) {
    for (; recent_.size() > keep && !stopped(); ++flushed_) {
      Stop(sink_(std::move(recent_.front())));
      recent_.pop_front();
    }
  }

  void Remark() {
    if (elements_ == 0) remarks_.problems.emplace_back(kEmptyReport);
    if (failures_ > 0 && !any_ran_ && (is_pytest_ || any_never_started_))
      remarks_.problems.emplace_back("the run stopped before its first test");
    // pytest counts each subtest in its header, and writes no case for it.
    const bool counts_agree =
        header_tests_ == elements_ || (is_pytest_ && header_tests_ > elements_);
    if (has_header_ && (!counts_agree || (header_failures_ > 0) != (failures_ > 0))) {
      remarks_.notes.push_back(absl::StrCat("the header says ", Count(header_tests_, "test"),
                                            " and ", Count(header_failures_, "failure"),
                                            ", but the cases are ", elements_, " and ", failures_));
    }
    if (repeats_ > 0) {
      remarks_.notes.push_back(absl::StrCat("possible retry: ", Count(repeats_, "repeated name"),
                                            " counted once, such as ", repeated_name_));
    }
    if (!doubtful_time_.empty()) {
      remarks_.notes.push_back(absl::StrCat("the time '", doubtful_time_,
                                            "' is ambiguous, and was read as ",
                                            ParseJunitTime(doubtful_time_).seconds, " s"));
    }
  }

  const CaseSink& sink_;

  std::vector<Scope> scopes_;
  std::optional<CaseResult> case_;
  size_t text_depth_ = 0;  // of the element whose text is being gathered
  std::string text_;
  std::string label_;
  std::string message_;

  struct Seen {
    uint32_t position = 0;
    uint32_t times = 0;
  };
  absl::flat_hash_map<uint64_t, Seen> seen_;
  std::deque<CaseResult> recent_;
  size_t flushed_ = 0;

  ReportRemarks remarks_;
  int64_t elements_ = 0;
  int64_t failures_ = 0;
  bool is_pytest_ = false;
  bool any_ran_ = false;
  bool any_never_started_ = false;
  bool has_header_ = false;
  size_t header_depth_ = 0;
  int64_t header_tests_ = 0;
  int64_t header_failures_ = 0;
  int64_t repeats_ = 0;
  std::string repeated_name_;
  std::string doubtful_time_;
};

}  // namespace

JunitIdentity IdentityInJunit(std::string_view suite, std::string_view classname,
                              std::string_view name) {
  std::string own = name.empty() ? "(unnamed)" : NameFrom(name);
  return {PathOf(SaysNothing(suite) ? "" : NameFrom(suite), classname, own), std::move(own)};
}

JunitTime ParseJunitTime(std::string_view text) {
  if (text.empty()) return {};
  std::string number(text);
  JunitTime time;
  if (const size_t comma = text.rfind(','); comma != std::string_view::npos) {
    const size_t point = text.rfind('.');
    const bool groups_thousands =
        point != std::string_view::npos ? point > comma : text.find(',') != comma;
    number = groups_thousands ? absl::StrReplaceAll(text, {{",", ""}})
                              : absl::StrReplaceAll(text, {{".", ""}, {",", "."}});
    time.doubtful = !groups_thousands && point == std::string_view::npos &&
                    text.size() - comma == 4 && comma >= 1 && comma <= 3 && text[0] != '0';
  }
  if (!absl::SimpleAtod(number, &time.seconds) || !(time.seconds >= 0 && time.seconds < 1e9)) {
    return {.doubtful = true};
  }
  return time;
}

absl::StatusOr<ReportRemarks> ReadJunit(const Path& path, const CaseSink& sink) {
  return Reader(path, sink).Read();
}

}  // namespace gauntlet::matrix
