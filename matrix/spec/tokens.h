// The tokens of conditions, shared by matrix files and PICT models.

#ifndef MATRIX_SPEC_TOKENS_H_
#define MATRIX_SPEC_TOKENS_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/spec/expression.h"

namespace gauntlet::matrix {

class Tokens {
 public:
  enum class Kind { kWord, kQuoted, kBracketed, kSymbol, kEnd };
  struct Token {
    Kind kind = Kind::kEnd;
    std::string text;
    int line = 1;
  };

  // In a PICT model, "[any text]" is one token and a backslash escapes inside quotes.
  enum class Dialect { kMatrix, kPict };
  Tokens(std::string_view text, Dialect dialect);

  const Token& Peek() const { return tokens_[next_]; }
  const Token& Take();

  // Takes the next token if it is this symbol, or this keyword in any letter case.
  bool Accept(std::string_view text);
  absl::Status Expect(std::string_view text);
  // "expected WHAT, found 'x'"
  absl::Status Expected(std::string_view what) const;

  // Parses `or`, `and`, `not` and parentheses over what `comparison` parses.
  using Comparison = std::function<absl::StatusOr<Expression>()>;
  absl::StatusOr<Expression> ParseLogic(const Comparison& comparison, int depth = 0);

 private:
  absl::StatusOr<Expression> ParseFactor(const Comparison& comparison, int depth);

  std::vector<Token> tokens_;
  size_t next_ = 0;
};

}  // namespace gauntlet::matrix

#endif  // MATRIX_SPEC_TOKENS_H_
