// Two failures are the same if all of these agree:
//
//   kind        an assertion, ValueError, a timeout
//   phase       set-up, call or teardown
//   statement   `assert forward_ok`, wherever it has moved, without its comment and layout
//   subtest     n=3, or GoogleTest's SCOPED_TRACE
//   message     without addresses, ids, times, line numbers, scratch paths and the order of a set
//
// In a tolerance check, errors and counts of mismatches may differ by a factor of ten, and array
// contents and indices are ignored. A NaN always differs from a number. This covers NumPy,
// torch.testing, pytest.approx, assertAlmostEqual, EXPECT_NEAR, `error < 1e-3`, and messages such
// as "error 0.02 is over 0.01".
//
// In special cases, this is what is compared:
// - For a GoogleTest check in a loop: how often it fails, within the message's first 16 KiB.
// - For a date or duration in quotes, or the cause in Python's `raise ... from`: the text itself.
// - For pytest's comparison of lists, dicts, sets, dataclasses or text: the first 100 differences,
//   even if it prints fewer.
// - With no message, as from CTest or Bazel: the last 20 lines of output.
// - For a failure from a report, or from a store of format 1: the message, with all paths masked.

#include "matrix/history/sameness.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "matrix/base/text.h"
#include "matrix/history/masking.h"
#include "matrix/result/attempts.h"
#include "re2/re2.h"

namespace gauntlet::matrix {
namespace {

constexpr int kMostWander = 10;
// A message always has room for this many failures of an assertion in a loop, however long its
// paths are.
constexpr int kRepeatsAlwaysKept = 10;
constexpr int kComparedLinesOfOutput = 20;
constexpr size_t kMostLinesShown = 4;  // of each side

std::string LinesMarked(std::string_view message, std::string_view mark) {
  std::vector<std::string_view> marked;
  for (std::string_view line : absl::StrSplit(message, '\n')) {
    if (absl::ConsumePrefix(&line, mark)) marked.push_back(absl::StripAsciiWhitespace(line));
  }
  // pytest's report can have a line in both its message and its text.
  marked.erase(std::ranges::unique(marked).begin(), marked.end());
  return absl::StrJoin(marked, "\n");
}

// CTest and Bazel have only these words for any failure.
bool SaysNothing(const Attempt& failure) {
  static const RE2* const stock =
      new RE2(R"((?i)\s*(|failed|failure|error|exited with error code \d+)\s*)");
  return RE2::FullMatch(failure.message, *stock);
}

struct Sides {
  std::vector<Symptom> base;
  std::vector<Symptom> head;
  Paths paths = Paths::kKeepNames;
};

// A failure that came in a report, or is stored in format 1, has no symptoms. Both sides are then
// read from their messages, so that they are read alike.
Sides SidesOf(const Attempt& base, const Attempt& head) {
  if (!base.symptoms.empty() && !head.symptoms.empty()) return {base.symptoms, head.symptoms};
  const bool both_reported = base.symptoms.empty() && head.symptoms.empty();
  const bool by_output = SaysNothing(base) || SaysNothing(head);
  const auto read = [&](const Attempt& failure) {
    Symptom symptom{.message = by_output ? LastLines(failure.log, kComparedLinesOfOutput)
                                         : Essence(failure.message)};
    if (both_reported) {
      symptom.statement = LinesMarked(failure.message, ">   ");
      if (by_output) symptom.kind = FirstLine(failure.message);
    }
    return std::vector{symptom};
  };
  return {read(base), read(head), Paths::kMaskAll};
}

std::string Squeezed(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

bool IsNear(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  return std::abs(a) <= kMostWander * std::abs(b) && std::abs(b) <= kMostWander * std::abs(a);
}

// A symptom with its message masked, which is slow enough to be done only once.
struct MaskedSymptom {
  const Symptom* symptom;
  std::string subtest;
  std::string message;
  std::optional<ToleranceCheck> check;
  int uses = 0;  // how many of the head's it has stood for
};

std::vector<MaskedSymptom> MaskSymptoms(std::span<const Symptom> symptoms, Paths paths) {
  std::vector<MaskedSymptom> masked;
  for (const Symptom& symptom : symptoms) {
    if (symptom.kind == kOmittedSymptoms) continue;
    const std::string message = Mask(symptom.message, paths);
    masked.push_back(
        {&symptom, MaskIds(symptom.subtest), Squeezed(message), ReadToleranceCheck(message)});
  }
  return masked;
}

bool AreAlike(const ToleranceCheck& a, const ToleranceCheck& b) {
  return a.words == b.words && a.has_nan == b.has_nan && a.has_infinity == b.has_infinity &&
         std::ranges::equal(a.errors, b.errors, IsNear);
}

// A source file may be at hand on one machine and not on another.
bool AgreeWhereKnown(const std::string& a, const std::string& b) {
  return a.empty() || b.empty() || a == b;
}

bool AreInSamePlace(const MaskedSymptom& base, const MaskedSymptom& head) {
  return base.symptom->kind == head.symptom->kind && base.symptom->phase == head.symptom->phase &&
         AgreeWhereKnown(base.symptom->statement, head.symptom->statement) &&
         base.subtest == head.subtest;
}

enum class Match { kNo, kWandered, kExact };

// Matches a symptom of the head with one of the base. Each is normally used once. A tolerance check
// may be used `most_uses` times, since its number of mismatches varies from run to run.
Match TakeCounterpart(std::span<MaskedSymptom> base, const MaskedSymptom& head, int most_uses) {
  for (const Match match : {Match::kExact, Match::kWandered}) {
    for (MaskedSymptom& before : base) {
      const bool fits = match == Match::kExact
                            ? before.uses == 0 && before.message == head.message
                            : before.uses < most_uses && before.check && head.check &&
                                  AreAlike(*before.check, *head.check);
      if (!fits || !AreInSamePlace(before, head)) continue;
      ++before.uses;
      return match;
    }
  }
  return Match::kNo;
}

// Whether this is a late failure in a loop, which the base's truncated message may have omitted.
bool MayBeAmongOmitted(std::span<const MaskedSymptom> before_it, const MaskedSymptom& head) {
  const auto is_repeat = [&](const MaskedSymptom& other) { return AreInSamePlace(other, head); };
  return std::ranges::count_if(before_it, is_repeat) >= kRepeatsAlwaysKept &&
         !(head.check && (head.check->has_nan || head.check->has_infinity));
}

bool OmitsSome(std::span<const Symptom> symptoms) {
  return std::ranges::count(symptoms, kOmittedSymptoms, &Symptom::kind) > 0;
}

std::vector<std::string> LinesOf(std::span<const Symptom> symptoms) {
  std::vector<std::string> lines;
  for (const Symptom& symptom : symptoms) {
    if (symptom.kind == kOmittedSymptoms) continue;
    for (const auto& [label, text] : {std::pair("subtest ", &symptom.subtest),
                                      {"kind ", &symptom.kind},
                                      {"phase ", &symptom.phase},
                                      {"at ", &symptom.statement},
                                      {"", &symptom.message}}) {
      for (const std::string_view line : absl::StrSplit(*text, '\n', absl::SkipWhitespace()))
        lines.push_back(absl::StrCat(label, absl::StripAsciiWhitespace(line)));
    }
  }
  return lines;
}

void AddLinesOnlyIn(std::string_view side, std::span<const Symptom> own,
                    std::span<const Symptom> other, Paths paths,
                    std::vector<std::string>& differences) {
  std::multiset<std::string> others;
  for (const std::string& line : LinesOf(other)) others.insert(Mask(line, paths));
  size_t shown = 0;
  for (const std::string& line : LinesOf(own)) {
    const std::string masked = Mask(line, paths);
    if (!masked.empty() && others.extract(masked).empty() && shown++ < kMostLinesShown)
      differences.push_back(absl::StrCat(side, ": ", FirstLine(line, 240)));
  }
}

}  // namespace

std::string Essence(std::string_view message) {
  const std::string marked = LinesMarked(message, "E   ");
  return marked.empty() ? std::string(message) : marked;
}

Likeness CompareFailures(const Attempt& base, const Attempt& head) {
  const Sides sides = SidesOf(base, head);
  Likeness likeness{.same = true};
  std::vector<MaskedSymptom> before = MaskSymptoms(sides.base, sides.paths);
  const std::vector<MaskedSymptom> after = MaskSymptoms(sides.head, sides.paths);
  const bool base_omits = OmitsSome(sides.base);
  // A head that omits some has failed more often than it shows.
  const int most_uses = OmitsSome(sides.head) && !base_omits ? 2 : kMostWander;
  for (size_t i = 0; i < after.size(); ++i) {
    const Match match = TakeCounterpart(before, after[i], most_uses);
    if (match == Match::kNo && base_omits && MayBeAmongOmitted(std::span(after).first(i), after[i]))
      continue;
    likeness.same &= match != Match::kNo;
    likeness.wandered |= match == Match::kWandered;
  }
  if (!likeness.same || likeness.wandered) {
    AddLinesOnlyIn("base", sides.base, sides.head, sides.paths, likeness.differences);
    AddLinesOnlyIn("head", sides.head, sides.base, sides.paths, likeness.differences);
  }
  return likeness;
}

}  // namespace gauntlet::matrix
