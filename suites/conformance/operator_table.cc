#include "suites/conformance/operator_table.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "engine/onnx/operators.h"
#include "re2/re2.h"

namespace gauntlet::conformance {
namespace {

constexpr char kPage[] = R"(# Operators

Of ONNX's $0 node tests, the reference evaluator gets **$1 right**, refuses $2 by name and gets $3 wrong.
The other $7 are disputed: their expected values are at fault, for the reason that the table gives.
[Models](models.md) has the rules and limits of the import.

This page is generated: `tools/bazel run //suites/conformance:write_table > docs/operators.md`.

## Supported

An operator is lowered directly, or through the function body that ONNX defines for it. "$4" stands for the tests
that spell a function body out.

| Operator | Lowered | Tests right | The others |
|---|---|---|---|
$5
## Not supported

$6.
)";

int64_t Count(const std::vector<Outcome>& outcomes, Outcome::Kind kind) {
  return std::ranges::count(outcomes, kind, &Outcome::kind);
}

std::string Row(const std::string& op, std::string_view lowered,
                const std::vector<Outcome>& outcomes) {
  std::set<std::string> reasons;
  for (const Outcome& outcome : outcomes) {
    if (outcome.kind == Outcome::Kind::kDisputed) reasons.insert("disputed: " + outcome.message);
    if (outcome.kind != Outcome::Kind::kRefused) continue;
    std::string reason = outcome.message;
    RE2::GlobalReplace(&reason, R"(^\w+ '[^']*'( \(\w+\))?: | in nodes? '[^']*'(, '[^']*')*)", "");
    reasons.insert("refused: " + reason);
  }
  const std::string right = outcomes.empty() ? "no test"
                                             : absl::StrCat(Count(outcomes, Outcome::Kind::kRight),
                                                            " of ", outcomes.size());
  return absl::StrCat("| ", op, " | ", lowered, " | ", right, " | ", absl::StrJoin(reasons, "; "),
                      " |\n");
}

}  // namespace

std::string OperatorTable(const std::map<std::string, std::vector<Outcome>>& outcomes) {
  std::map<std::string, OperatorSupport> operators = AllOperators();
  std::vector<Outcome> all;
  for (const auto& [op, own] : outcomes) {
    operators.emplace(
        op, op == kExpandedGroup ? OperatorSupport::kFunctionBody : OperatorSupport::kNone);
    all.insert(all.end(), own.begin(), own.end());
  }
  std::string rows;
  std::vector<std::string> unsupported;
  for (const auto& [op, support] : operators) {
    if (support == OperatorSupport::kNone) {
      unsupported.push_back(op);
      continue;
    }
    rows += Row(op, support == OperatorSupport::kDirect ? "directly" : "function body",
                outcomes.contains(op) ? outcomes.at(op) : std::vector<Outcome>());
  }
  return absl::Substitute(kPage, all.size(), Count(all, Outcome::Kind::kRight),
                          Count(all, Outcome::Kind::kRefused), Count(all, Outcome::Kind::kWrong),
                          kExpandedGroup, rows, absl::StrJoin(unsupported, ", "),
                          Count(all, Outcome::Kind::kDisputed));
}

}  // namespace gauntlet::conformance
