#include "matrix/spec/expression.h"

#include <algorithm>

#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/spec/tokens.h"

namespace gauntlet::matrix {
namespace {

bool AtName(const Tokens& tokens) {
  return tokens.Peek().kind == Tokens::Kind::kWord || tokens.Peek().kind == Tokens::Kind::kQuoted;
}

absl::Status ParseValue(Tokens& tokens, const Axis& axis, std::vector<std::string>& values) {
  if (!AtName(tokens)) return tokens.Expected("a value of " + axis.name);
  const std::string& value = tokens.Take().text;
  const std::optional<int> index = FindName(value, axis.values);
  // "gpu != cpu" is how a rule says that it needs a GPU, whether or not the CPU is tested.
  if (!index && axis.name == kGpuAxis && value == "cpu") return absl::OkStatus();
  if (!index) return Invalid(Unknown(axis.name + " value", value, axis.values));
  values.push_back(axis.values[*index]);
  return absl::OkStatus();
}

absl::Status ParseList(Tokens& tokens, const Axis& axis, std::vector<std::string>& values) {
  const bool round = tokens.Accept("(");
  if (!round) {
    ABSL_RETURN_IF_ERROR(tokens.Expect("["));
  }
  const std::string_view close = round ? ")" : "]";
  while (!tokens.Accept(close)) {
    ABSL_RETURN_IF_ERROR(ParseValue(tokens, axis, values));
    if (!tokens.Accept(",")) return tokens.Expect(close);
  }
  return absl::OkStatus();
}

absl::StatusOr<Expression> ParseComparison(Tokens& tokens, std::span<const Axis> axes) {
  const std::vector<std::string> names = NamesOf(axes);
  if (!AtName(tokens)) return tokens.Expected("an axis");
  const std::optional<int> index = FindName(tokens.Peek().text, names);
  if (!index) {
    if (tokens.Accept("true") || tokens.Accept("all")) return Expression::And({});
    if (tokens.Accept("false") || tokens.Accept("none")) return Expression::Or({});
    return Invalid(Unknown("axis", tokens.Peek().text, names));
  }
  tokens.Take();
  const Axis& axis = axes[*index];
  std::vector<std::string> values;
  bool negated = tokens.Accept("!=");
  if (negated || tokens.Accept("==") || tokens.Accept("=")) {
    ABSL_RETURN_IF_ERROR(ParseValue(tokens, axis, values));
  } else {
    negated = tokens.Accept("not");
    if (!tokens.Accept("in")) return tokens.Expected("==, !=, 'in' or 'not in' after " + axis.name);
    ABSL_RETURN_IF_ERROR(ParseList(tokens, axis, values));
  }
  Expression test = Expression::In(axis.name, std::move(values));
  return negated ? Expression::Not(std::move(test)) : test;
}

}  // namespace

Expression Expression::In(std::string axis, std::vector<std::string> values) {
  return {.kind = Kind::kIn, .axis = std::move(axis), .values = std::move(values)};
}

Expression Expression::Not(Expression operand) {
  Expression negation{.kind = Kind::kNot};
  negation.operands.push_back(std::move(operand));
  return negation;
}

Expression Expression::And(std::vector<Expression> operands) {
  if (operands.size() == 1) return std::move(operands[0]);
  return {.kind = Kind::kAnd, .operands = std::move(operands)};
}

Expression Expression::Or(std::vector<Expression> operands) {
  if (operands.size() == 1) return std::move(operands[0]);
  return {.kind = Kind::kOr, .operands = std::move(operands)};
}

Truth Expression::Evaluate(const Cell& cell) const {
  if (kind == Kind::kIn) {
    const auto setting = cell.find(axis);
    if (setting == cell.end()) return Truth::kUnknown;
    return std::ranges::find(values, setting->second) != values.end() ? Truth::kTrue
                                                                      : Truth::kFalse;
  }
  if (kind == Kind::kNot) {
    const Truth inner = operands[0].Evaluate(cell);
    if (inner == Truth::kUnknown) return inner;
    return inner == Truth::kTrue ? Truth::kFalse : Truth::kTrue;
  }
  Truth truth = kind == Kind::kAnd ? Truth::kTrue : Truth::kFalse;
  for (const Expression& operand : operands) {
    const Truth next = operand.Evaluate(cell);
    truth = kind == Kind::kAnd ? std::min(truth, next) : std::max(truth, next);
  }
  return truth;
}

absl::StatusOr<Expression> ParseExpression(std::string_view text, std::span<const Axis> axes) {
  Tokens tokens(text, Tokens::Dialect::kMatrix);
  ABSL_ASSIGN_OR_RETURN(Expression expression,
                        tokens.ParseLogic([&] { return ParseComparison(tokens, axes); }));
  if (tokens.Peek().kind != Tokens::Kind::kEnd) return tokens.Expected("'and', 'or' or the end");
  return expression;
}

}  // namespace gauntlet::matrix
