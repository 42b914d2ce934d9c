#include "matrix/spec/tokens.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"

namespace gauntlet::matrix {
namespace {

constexpr std::string_view kWordEnds = " \t\n()[]{},;=!<>&|\"'";

// Reads what stands between text[0] and `close`. Returns the bytes used, or 0 if it never closes.
size_t ReadEnclosed(std::string_view text, char close, bool escapes, std::string& content) {
  for (size_t i = 1; i < text.size() && text[i] != '\n'; ++i) {
    if (text[i] == close) return i + 1;
    if (escapes && text[i] == '\\' && i + 1 < text.size()) ++i;
    content += text[i];
  }
  return 0;
}

}  // namespace

Tokens::Tokens(std::string_view text, Dialect dialect) {
  const bool pict = dialect == Dialect::kPict;
  int line = 1;
  while (!text.empty()) {
    const char first = text[0];
    if (absl::ascii_isspace(first)) {
      line += first == '\n';
      text.remove_prefix(1);
      continue;
    }
    Token token{.line = line};
    size_t length = 0;
    if (first == '"' || first == '\'') {
      token.kind = Kind::kQuoted;
      length = ReadEnclosed(text, first, pict, token.text);
    } else if (first == '[' && pict) {
      token.kind = Kind::kBracketed;
      length = ReadEnclosed(text, ']', true, token.text);
    }
    if (length == 0) {
      length = std::min(text.find_first_of(kWordEnds), text.size());
      token.kind = length > 0 ? Kind::kWord : Kind::kSymbol;
      for (std::string_view pair : {"==", "!=", "<>", "<=", ">=", "&&", "||"}) {
        if (text.starts_with(pair)) length = 2;
      }
      length = std::max<size_t>(length, 1);
      token.text = text.substr(0, length);
    }
    tokens_.push_back(std::move(token));
    text.remove_prefix(length);
  }
  tokens_.push_back({.line = tokens_.empty() ? 1 : tokens_.back().line});
}

const Tokens::Token& Tokens::Take() {
  const Token& token = Peek();
  if (token.kind != Kind::kEnd) ++next_;
  return token;
}

bool Tokens::Accept(std::string_view text) {
  const bool found = (Peek().kind == Kind::kWord || Peek().kind == Kind::kSymbol) &&
                     absl::EqualsIgnoreCase(Peek().text, text);
  if (found) ++next_;
  return found;
}

absl::Status Tokens::Expect(std::string_view text) {
  return Accept(text) ? absl::OkStatus() : Expected(absl::StrCat("'", text, "'"));
}

absl::Status Tokens::Expected(std::string_view what) const {
  return Invalid("expected ", what, ", found ",
                 Peek().kind == Kind::kEnd ? "the end" : "'" + FirstLine(Peek().text, 60) + "'");
}

absl::StatusOr<Expression> Tokens::ParseLogic(const Comparison& comparison, int depth) {
  std::vector<Expression> alternatives;
  do {
    std::vector<Expression> factors;
    do {
      ABSL_ASSIGN_OR_RETURN(factors.emplace_back(), ParseFactor(comparison, depth));
    } while (Accept("and") || Accept("&&"));
    alternatives.push_back(Expression::And(std::move(factors)));
  } while (Accept("or") || Accept("||"));
  return Expression::Or(std::move(alternatives));
}

absl::StatusOr<Expression> Tokens::ParseFactor(const Comparison& comparison, int depth) {
  if (depth > kMaxExpressionDepth) {
    return Invalid("the condition is nested more than ", kMaxExpressionDepth, " deep");
  }
  if (Accept("not") || Accept("!")) {
    ABSL_ASSIGN_OR_RETURN(Expression operand, ParseFactor(comparison, depth + 1));
    return Expression::Not(std::move(operand));
  }
  if (!Accept("(")) return comparison();
  ABSL_ASSIGN_OR_RETURN(Expression inner, ParseLogic(comparison, depth + 1));
  ABSL_RETURN_IF_ERROR(Expect(")"));
  return inner;
}

}  // namespace gauntlet::matrix
