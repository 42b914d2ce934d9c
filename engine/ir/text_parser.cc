#include <algorithm>
#include <charconv>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "engine/base/elements.h"
#include "engine/ir/builder.h"
#include "engine/ir/text.h"
#include "engine/ir/text_fields.h"
#include "engine/ir/verifier.h"
#include "engine/types/dtype.h"

namespace gauntlet {
namespace {

constexpr int kMaxDimNesting = 32;
constexpr size_t kMaxDimTerms = 256;

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

class Parser {
 public:
  explicit Parser(ShapeEnv& env) : builder_(env) {}

  // Gives the graph at its `return`.
  std::optional<Graph> ParseLine(std::string_view line) {
    rest_ = line;
    if (AtEnd()) return {};
    std::optional<Graph> graph;
    if (Take("symbol ")) {
      ParseSymbol();
    } else if (Take("return")) {
      std::vector<Value> outputs;
      for (bool more = !AtEnd(); more; more = Take(",")) outputs.push_back(ParseReference());
      graph = std::move(builder_).Finish(std::move(outputs));
    } else {
      Expect("%");
      const std::string name(Word());
      Expect("=");
      builder_.set_origin("%" + name);
      Require(values_.emplace(name, ParseNode()).second, "%", name, " is defined twice");
    }
    Require(AtEnd(), "unexpected '", rest_, "'");
    return graph;
  }

 private:
  bool AtEnd() {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return rest_.empty() || rest_[0] == '#';
  }
  bool Take(std::string_view token) {
    if (AtEnd() || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void Expect(std::string_view token) {
    Require(Take(token), "expected '", token, "' at '", rest_, "'");
  }
  std::string_view PeekWord() {
    AtEnd();
    return rest_.substr(0, std::ranges::find_if_not(rest_, IsWordCharacter) - rest_.begin());
  }
  std::string_view Word() {
    const std::string_view word = PeekWord();
    Require(!word.empty(), "expected a name at '", rest_, "'");
    rest_.remove_prefix(word.size());
    return word;
  }

  template <typename Number>
  void Read(Number& number) {
    AtEnd();
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    Require(error == std::errc(), "expected a number at '", rest_, "'");
    rest_.remove_prefix(end - rest_.data());
  }
  void Read(ScalarFn& fn) {
    const std::string_view name = Word();
    Require(ScalarFnFromName(name).has_value(), "'", name, "' is not a scalar function");
    fn = *ScalarFnFromName(name);
  }
  void Read(Scaling& scaling) {
    const std::string_view name = Word();
    const auto* found = std::ranges::find(kScalingNames, name);
    Require(found != kScalingNames.end(), "'", name, "' is not a scaling");
    scaling = static_cast<Scaling>(found - kScalingNames.begin());
  }
  void Read(Dim& dim) { dim = ParseSum(0); }
  template <typename Element>
  void Read(std::vector<Element>& list) {
    Expect("[");
    if (Take("]")) return;
    do Read(list.emplace_back());
    while (Take(","));
    Expect("]");
  }

  // A name may hold any character, so the longest that was declared is taken.
  Dim ParseFactor(int depth) {
    Require(depth < kMaxDimNesting, "a size is nested too deeply");
    for (auto [name, fn] : {std::pair("floordiv(", &FloorDiv), {"min(", &Min}, {"max(", &Max}}) {
      if (!Take(name)) continue;
      const Dim left = ParseSum(depth + 1);
      Expect(",");
      const Dim right = ParseSum(depth + 1);
      Expect(")");
      return fn(left, right);
    }
    std::string longest;
    for (const auto& [name, hint] : builder_.env().hints()) {
      if (name.size() > longest.size() && rest_.starts_with(name)) longest = name;
    }
    if (!longest.empty() && Take(longest)) return Dim::Symbol(longest);
    int64_t constant = 0;
    Read(constant);
    return constant;
  }

  Dim ParseSum(int depth) {
    Dim sum = 0;
    for (int sign = Take("-") ? -1 : 1; sign != 0; sign = Take("+") ? 1 : Take("-") ? -1 : 0) {
      Dim product = sign;
      do {
        product = product * ParseFactor(depth);
        Require(product.terms().size() + sum.terms().size() < kMaxDimTerms, "a size is too long");
      } while (Take("*"));
      sum = sum + product;
    }
    return sum;
  }

  void ParseSymbol() {
    const size_t equals = rest_.rfind(" = ");
    Require(equals != std::string_view::npos && equals > 0, "a symbol needs a name and a hint");
    const std::string name(rest_.substr(0, equals));
    rest_.remove_prefix(equals + 3);
    int64_t hint = 0;
    Read(hint);
    Require(hint >= 0, "a hint cannot be negative");
    builder_.env().AddSymbol(name, hint);
  }

  Value ParseReference() {
    Expect("%");
    const std::string_view name = Word();
    const auto found = values_.find(name);
    Require(found != values_.end(), "%", name, " is not defined");
    return found->second;
  }

  // Numbers take the type of the last reference, or are f32 beside a lone condition.
  std::vector<Value> ParseOperands(bool starts_with_condition) {
    std::vector<Value> operands;
    std::map<size_t, double> numbers;
    DType dtype = DType::kF32;
    if (!Take("(")) return operands;
    do {
      if (!AtEnd() && rest_[0] != '%') {
        Read(numbers[operands.size()]);
        operands.emplace_back();
        continue;
      }
      operands.push_back(ParseReference());
      if (operands.size() > 1 || !starts_with_condition) dtype = builder_.dtype(operands.back());
    } while (Take(","));
    Expect(")");
    for (const auto& [position, number] : numbers)
      operands[position] = builder_.Scalar(dtype, number);
    return operands;
  }

  // Counts the values first, so that a mistyped size is not blamed on the memory.
  void ParseValues(Node& node, const std::vector<int64_t>& shape) {
    ValueOrThrow(CheckedBytes(node.type.dtype, shape));
    VisitComputeType(node.type.dtype, [&]<typename T>(T) {
      std::vector<T> values;
      Read(values);
      Require(std::ssize(values) == ElementCount(shape), "it has ", values.size(), " values for ",
              node.type.ToString());
      node.tensor = ValueOrThrow(Tensor::Zeros(node.type.dtype, shape));
      WriteElements(node.type.dtype, values.data(), node.tensor.size(), node.tensor.mutable_data(),
                    1, false);
    });
  }

  Value ParseConstant(Node node) {
    const auto shape = StaticSizes(node.type.shape);
    Require(shape.has_value(), "a constant has no symbolic size");
    if (Take("id=")) {
      node.tensor = ValueOrThrow(Tensor::Zeros(node.type.dtype, *shape));
      Read(node.attributes.tensor_id);
      return builder_.Add(std::move(node));
    }
    Expect("values=");
    ParseValues(node, *shape);
    return builder_.Constant(node.tensor);
  }

  void ParseAttribute(Attributes& attributes) {
    const std::string_view word = Word();
    bool is_known = false;
    ForEachTextField([&]<typename Field>(std::string_view name, Field Attributes::* field) {
      if (name != word) return;
      is_known = true;
      if constexpr (std::is_same_v<Field, bool>) {
        attributes.*field = true;
      } else {
        Expect("=");
        Read(attributes.*field);
      }
    });
    Require(is_known, "'", word, "' is not an attribute");
  }

  Value ParseNode() {
    const std::string_view name = Word();
    const std::optional<ScalarFn> fn = ScalarFnFromName(name);
    Require(fn || OpFromName(name), "'", name, "' is not an op or a scalar function");
    Node node{.op = OpFromName(name).value_or(Op::kMap),
              .operands = ParseOperands(fn == ScalarFn::kSelect)};
    const std::optional<DType> dtype = DTypeFromName(PeekWord());
    if (dtype) {
      node.type.dtype = *dtype;
      Word();
      Read(node.type.shape);
    } else {
      Require(!node.operands.empty(), "it needs a type");
      node.type = builder_.type(node.operands[0]);
    }
    if (node.op == Op::kConstant) return ParseConstant(std::move(node));
    if (node.op == Op::kInput) return builder_.Input(node.type);
    while (!fn && !AtEnd()) ParseAttribute(node.attributes);
    const Value value = fn ? builder_.Map(*fn, node.operands) : builder_.Add(node);
    if (dtype && !IsSameType(node.type, builder_.type(value), builder_.env())) {
      Require(false, "it says ", node.type.ToString(), ", and is ",
              builder_.type(value).ToString());
    }
    return value;
  }

  Builder builder_;
  std::map<std::string, Value, std::less<>> values_;
  std::string_view rest_;
};

}  // namespace

absl::StatusOr<Graph> ParseGraph(std::string_view text, ShapeEnv& env) {
  Parser parser(env);
  std::optional<Graph> graph;
  int number = 0;
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    const absl::Status status = CatchGraphErrors([&] {
      if (!graph) {
        graph = parser.ParseLine(line);
      } else {
        Require(absl::StripAsciiWhitespace(line).empty(), "nothing may follow the return");
      }
      return absl::OkStatus();
    });
    ABSL_RETURN_IF_ERROR(At(absl::StrCat("line ", ++number), status));
  }
  if (!graph) return BadInput("the graph has no return");
  return *std::move(graph);
}

}  // namespace gauntlet
