#include <bit>
#include <charconv>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "engine/ptx/syntax/module.h"
#include "engine/ptx/syntax/tokens.h"

namespace gauntlet::ptx {
namespace {

// Far more than a GPU takes, and little enough that no size overflows.
constexpr int64_t kMostElements = 1 << 22;
constexpr int64_t kMostAlignment = 1 << 16;
constexpr int64_t kMostThreads = 1 << 16;

std::optional<Space> SpaceOf(std::string_view directive) {
  if (directive == ".reg") return Space::kRegister;
  if (directive == ".param") return Space::kParameter;
  if (directive == ".local") return Space::kLocal;
  if (directive == ".shared") return Space::kShared;
  if (directive == ".global" || directive == ".const") return Space::kGlobal;
  return std::nullopt;
}

// 0 if this is no type.
int BitsOf(std::string_view type) {
  if (type == ".pred") return 1;
  if (type == ".f16x2") return 32;
  int bits = 0;
  const bool is_type = type.size() > 2 && std::string_view("bsuf").find(type[1]) != type.npos &&
                       absl::SimpleAtoi(type.substr(2), &bits);
  return is_type && (bits == 8 || bits == 16 || bits == 32 || bits == 64) ? bits : 0;
}

class Parser {
 public:
  explicit Parser(std::string_view ptx) : tokens_(ptx) { module_.files = {"its PTX"}; }

  Module ParseModule() && {
    while (!tokens_.Peek().empty()) {
      const std::string_view word = tokens_.Peek();
      if (word == ".version" || word == ".address_size" || word == ".pragma") {
        tokens_.SkipLine();
      } else if (word == ".visible" || word == ".extern" || word == ".weak") {
        tokens_.Next();
      } else if (word == ".entry" || word == ".func") {
        ParseFunction();
      } else if (tokens_.Take(".target")) {
        ParseTarget();
      } else if (tokens_.Take(".file")) {
        ParseFile();
      } else if (tokens_.Take(".section")) {  // only for debuggers
        while (!tokens_.Peek().empty() && tokens_.Next() != "}") continue;
      } else {
        Scope outside;
        ParseDeclaration(outside);
      }
    }
    return std::move(module_);
  }

 private:
  using Position = std::tuple<int, int, int>;  // file, line and column

  void ParseTarget() {
    std::string_view target = tokens_.Peek();
    module_.is_for_one_architecture = absl::ConsumeSuffix(&target, "a");
    if (!absl::ConsumePrefix(&target, "sm_") ||
        !absl::SimpleAtoi(target, &module_.compute_capability))
      tokens_.Unexpected();
    tokens_.SkipLine();
  }

  void ParseFile() {
    const int number = FileNumber();
    const std::string_view quoted = tokens_.Peek();
    if (quoted.size() < 2) tokens_.Unexpected();
    module_.files[number] = quoted.substr(1, quoted.size() - 2);
    tokens_.SkipLine();
  }

  int FileNumber() {
    const uint64_t number = Integer();
    if (number >= 1 << 16) tokens_.Unexpected();
    if (module_.files.size() <= number) module_.files.resize(number + 1);
    return static_cast<int>(number);
  }

  void ParseFunction() {
    Function function{.is_kernel = tokens_.Next() == ".entry"};
    if (tokens_.Peek() == "(") function.results = Parameters();
    function.name = tokens_.Next();
    if (tokens_.Peek() == "(") function.parameters = Parameters();
    while (tokens_.Peek().starts_with('.')) {
      if (tokens_.Take(".noreturn")) continue;
      if (tokens_.Take(".maxntid")) {
        function.most_threads = Times(1, kMostThreads);
        while (tokens_.Take(","))
          function.most_threads = Times(function.most_threads, kMostThreads);
      } else if (tokens_.Take(".minnctapersm") || tokens_.Take(".maxnreg")) {
        Integer();  // advice for the assembler
      } else {
        tokens_.Unexpected();
      }
    }
    if (tokens_.Take(";")) return;
    place_ = -1;
    function.body = ParseScope();
    module_.functions.push_back(std::move(function));
  }

  std::vector<Variable> Parameters() {
    std::vector<Variable> parameters;
    tokens_.Expect("(");
    while (!tokens_.Take(")")) {
      parameters.push_back(Named(VariableKind()));
      tokens_.Take(",");
    }
    return parameters;
  }

  // Such as ".shared .align 16 .b8".
  Variable VariableKind() {
    const std::optional<Space> space = SpaceOf(tokens_.Peek());
    if (!space) tokens_.Unexpected();
    tokens_.Next();
    Variable variable{.space = *space};
    // After .ptr, a space and an alignment are those of what the parameter points to.
    for (bool is_pointer = false; tokens_.Peek().starts_with('.');) {
      if (tokens_.Take(".ptr")) {
        is_pointer = true;
      } else if (tokens_.Take(".align")) {
        const int alignment = static_cast<int>(Times(1, kMostAlignment));
        if (!is_pointer) variable.alignment = alignment;
      } else if (is_pointer && SpaceOf(tokens_.Peek())) {
        tokens_.Next();
      } else {
        variable.element_bits = BitsOf(tokens_.Peek());
        if (variable.element_bits == 0) tokens_.Unexpected();
        tokens_.Next();
      }
    }
    variable.alignment = std::max({variable.alignment, variable.element_bits / 8, 1});
    return variable;
  }

  Variable Named(Variable variable) {
    variable.name = tokens_.Next();
    if (tokens_.Take("<")) {
      variable.is_range = true;
      variable.count = Times(1, kMostElements);
      tokens_.Expect(">");
    }
    while (tokens_.Take("[")) {
      variable.count = tokens_.Peek() == "]" ? 0 : Times(variable.count, kMostElements);
      tokens_.Expect("]");
    }
    if (tokens_.Take("=")) {
      const bool is_list = tokens_.Take("{");
      do variable.initial.push_back(Number().bits);
      while (is_list && tokens_.Take(","));
      if (is_list) tokens_.Expect("}");
      variable.count = std::max(variable.count, std::ssize(variable.initial));
    }
    return variable;
  }

  void ParseDeclaration(Scope& scope) {
    const Variable kind = VariableKind();
    do {
      if (kind.space == Space::kGlobal || kind.space == Space::kShared) {
        module_.variables.push_back(Named(kind));
      } else {
        scope.statements.emplace_back(Named(kind));
      }
    } while (tokens_.Take(","));
    tokens_.Expect(";");
  }

  Scope ParseScope() {
    Scope scope;
    tokens_.Expect("{");
    while (!tokens_.Take("}")) {
      if (tokens_.Peek() == "{") {
        scope.statements.emplace_back(std::make_unique<Scope>(ParseScope()));
      } else if (tokens_.Take(".loc")) {
        ParseLocation();
      } else if (tokens_.Take(".pragma")) {
        tokens_.Next();
        tokens_.Expect(";");
      } else if (tokens_.Peek().starts_with('.')) {
        ParseDeclaration(scope);
      } else {
        scope.statements.push_back(LabelOrOperation());
      }
    }
    return scope;
  }

  Position ParsePosition() {
    const int file = FileNumber();
    const int line = static_cast<int>(Integer());
    return {file, line, static_cast<int>(Integer())};
  }

  // ".loc 2 25 5, function_name F, inlined_at 1 10 3" follows the ".loc 1 10 3" of its caller.
  void ParseLocation() {
    const Position position = ParsePosition();
    int caller = -1;
    if (tokens_.Take(",")) {
      while (!tokens_.Take("inlined_at"))
        if (tokens_.Next().empty()) tokens_.Unexpected();
      const Position call = ParsePosition();
      const auto known = latest_at_.find(call);
      caller = known != latest_at_.end() ? known->second
                                         : PlaceOf(std::get<0>(call), std::get<1>(call), -1);
    }
    // Line 0 is code that the compiler merged from several lines; the last line is a fair guess.
    if (std::get<1>(position) != 0 || place_ < 0)
      place_ = PlaceOf(std::get<0>(position), std::get<1>(position), caller);
    latest_at_[position] = place_;
  }

  int PlaceOf(int file, int line, int caller) {
    const auto [entry, is_new] =
        places_.try_emplace({file, line, caller}, static_cast<int>(module_.places.size()));
    if (is_new) module_.places.push_back({file, line, caller});
    return entry->second;
  }

  Statement LabelOrOperation() {
    Operation operation{.place = place_ >= 0 ? place_ : PlaceOf(0, tokens_.line(), -1)};
    if (tokens_.Take("@")) operation.guard = SimpleTerm();
    operation.text = operation.opcode = Name();
    if (tokens_.Take(":")) return LabelNamed(operation.opcode);
    while (tokens_.Peek().starts_with('.')) {
      operation.modifiers.push_back(tokens_.Next().substr(1));
      operation.text = {operation.text.begin(), operation.modifiers.back().end()};
    }
    operation.operands = TermsUntil(";");
    return operation;
  }

  Label LabelNamed(std::string_view name) {
    Label label{name};
    if (tokens_.Take(".branchtargets"))
      for (const Term& target : TermsUntil(";")) label.branch_targets.push_back(target.name);
    return label;
  }

  std::vector<Term> TermsUntil(std::string_view end) {
    std::vector<Term> terms;
    while (!tokens_.Take(end)) {
      if (!terms.empty()) tokens_.Expect(",");
      terms.push_back(ParseTerm());
    }
    return terms;
  }

  Term ParseTerm() {
    if (tokens_.Take("{")) return {.kind = Term::Kind::kList, .items = TermsUntil("}")};
    if (tokens_.Take("(")) return {.kind = Term::Kind::kList, .items = TermsUntil(")")};
    if (tokens_.Take("[")) return {.kind = Term::Kind::kAddress, .items = TermsUntil("]")};
    Term term = SimpleTerm();
    if (!tokens_.Take("|")) return term;
    return {.kind = Term::Kind::kList, .items = {std::move(term), SimpleTerm()}};
  }

  Term SimpleTerm() {
    const std::string_view first = tokens_.Peek();
    if (first == "-" || (!first.empty() && absl::ascii_isdigit(first[0]))) return Number();
    Term term{.is_negated = tokens_.Take("!")};
    term.name = Name();
    if (tokens_.Peek().starts_with('.')) term.name = {term.name.begin(), tokens_.Next().end()};
    if (tokens_.Take("+")) term.bits = Number().bits;
    return term;
  }

  std::string_view Name() {
    const std::string_view name = tokens_.Peek();
    if (name.empty() || (!absl::ascii_isalpha(name[0]) && name.find_first_of("_$%") != 0))
      tokens_.Unexpected();
    return tokens_.Next();
  }

  Term Number() {
    const bool is_negative = tokens_.Take("-");
    std::string_view digits = absl::StripSuffix(tokens_.Peek(), "U");
    Term term{.kind = Term::Kind::kInteger};
    double decimal = 0;
    if (digits.find('.') != digits.npos && absl::SimpleAtod(digits, &decimal)) {
      term = {.kind = Term::Kind::kDouble, .bits = std::bit_cast<uint64_t>(decimal)};
    } else {
      const char prefix = digits.size() > 2 ? absl::ascii_tolower(digits[1]) : '0';
      if (prefix == 'f') term.kind = Term::Kind::kFloat;
      if (prefix == 'd') term.kind = Term::Kind::kDouble;
      int base = digits.starts_with('0') ? 8 : 10;
      if (absl::ascii_isalpha(prefix)) {
        base = prefix == 'b' ? 2 : 16;
        digits.remove_prefix(2);
      }
      const auto read = std::from_chars(digits.begin(), digits.end(), term.bits, base);
      if (read.ec != std::errc() || read.ptr != digits.end()) tokens_.Unexpected();
    }
    tokens_.Next();
    if (is_negative && term.kind == Term::Kind::kInteger) term.bits = -term.bits;
    if (is_negative && term.kind != Term::Kind::kInteger)
      term.bits ^= uint64_t{1} << (term.kind == Term::Kind::kFloat ? 31 : 63);
    return term;
  }

  uint64_t Integer() { return Number().bits; }

  // `factor` times the next integer.
  int64_t Times(int64_t factor, int64_t most) {
    const int line = tokens_.line();
    const uint64_t number = Integer();
    if (std::cmp_greater(number, most / std::max<int64_t>(factor, 1)))
      throw BadCode(absl::StrCat("at line ", line, " of its PTX: a size is more than ", most));
    return factor * static_cast<int64_t>(number);
  }

  Tokens tokens_;
  Module module_;
  int place_ = -1;                                // of the latest .loc
  absl::flat_hash_map<Position, int> latest_at_;  // the place that a position last stood for
  absl::flat_hash_map<std::tuple<int, int, int>, int> places_;
};

}  // namespace

Module Parse(std::string_view ptx) { return Parser(ptx).ParseModule(); }

}  // namespace gauntlet::ptx
