// The names and titles of the gate's reasons.

#include <array>

#include "matrix/gate/gate.h"

namespace gauntlet::matrix {
namespace {

struct ReasonWords {
  std::string_view name;
  std::string_view title;
};

// In the order of Reason.
constexpr std::array<ReasonWords, 25> kReasons = {{
    {"weaker-rules", "Weakens the rules"},
    {"new-failure", "New failure"},
    {"different-failure", "Fails differently from the base"},
    {"no-baseline", "Failure with no baseline"},
    {"broken-cell", "Crashed, timed out or empty"},
    {"missing", "Missing"},
    {"all-skipped", "Every test skipped"},
    {"weak-evidence", "Weaker evidence than the tier demands"},
    {"vanished", "Test vanished"},
    {"newly-skipped", "Test became skipped"},
    {"new-flake", "Passed only on retry, and is no known flake"},
    {"unexpected-pass", "Unexpected pass"},
    {"expired-waiver", "Expired waiver"},
    {"regression", "Regression"},
    {"failed-job", "An earlier job did not succeed"},
    {"infrastructure", "Infrastructure fault, and no rerun has passed"},
    {"no-comparison", "Cannot be compared"},
    {"allowed-rules", "Weakens the rules, as allowed"},
    {"same-failure", "Fails the same way on the base"},
    {"known-flake", "Known flake, passed on retry"},
    {"waived", "Waived"},
    {"removed", "Removed or skipped, as acknowledged"},
    {"newly-refused", "Newly refused, as the matrix expects"},
    {"not-required", "Not run, and not required"},
    {"fixed", "Fixed"},
}};
static_assert(kReasons.size() == static_cast<size_t>(Reason::kFixed) + 1);

}  // namespace

std::string_view NameOf(Reason reason) { return kReasons[static_cast<int>(reason)].name; }

std::string_view TitleOf(Reason reason) { return kReasons[static_cast<int>(reason)].title; }

}  // namespace gauntlet::matrix
