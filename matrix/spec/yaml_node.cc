#include "matrix/spec/yaml_node.h"

#include <algorithm>
#include <set>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "yaml-cpp/depthguard.h"
#include "yaml-cpp/eventhandler.h"
#include "yaml-cpp/yaml.h"

namespace gauntlet::matrix {
namespace {

// Aliases can make a small file stand for a huge tree, or for an endless one.
constexpr int kMaxNodes = 500'000;
constexpr int kMaxDepth = 32;
constexpr size_t kMaxTextBytes = size_t{64} << 20;

std::string TooDeep() {
  return absl::StrCat("too deeply nested: the limit is ", kMaxDepth, " levels");
}

std::string TooLarge() {
  return absl::StrCat("the file is too large: with its aliases written out, the limit is ",
                      kMaxNodes, " items and ", kMaxTextBytes >> 20, " MiB");
}

class Converter {
 public:
  explicit Converter(std::string_view source) : source_(source) {}

  absl::Status Convert(const YAML::Node& from, int depth, YamlNode& to) {
    if (depth > kMaxDepth) return to.Error(TooDeep());
    text_bytes_ += to.key.size() + (from.IsScalar() ? from.Scalar().size() : 0);
    if (++nodes_ > kMaxNodes || text_bytes_ > kMaxTextBytes) return to.Error(TooLarge());
    if (from.IsMap()) return ConvertMap(from, depth, to);
    if (!from.IsSequence()) {
      to.kind = from.IsNull() ? YamlNode::Kind::kNull : YamlNode::Kind::kText;
      to.text = TextOf(from);
      return absl::OkStatus();
    }
    to.kind = YamlNode::Kind::kList;
    for (const YAML::Node& item : from) {
      to.children.push_back({.line = item.Mark().line + 1, .key = to.key});
      ABSL_RETURN_IF_ERROR(Convert(item, depth + 1, to.children.back()));
    }
    return absl::OkStatus();
  }

 private:
  // The parser drops the spelling of a null, but an axis may well have the value `null`.
  std::string TextOf(const YAML::Node& node) const {
    if (!node.IsNull()) return node.Scalar();
    const std::string_view rest = source_.substr(std::min<size_t>(node.Mark().pos, source_.size()));
    const std::string_view word = rest.substr(0, rest.find_first_of(" \t\n,]}"));
    return std::string(word == "~" || absl::EqualsIgnoreCase(word, "null") ? word : "");
  }

  absl::Status ConvertMap(const YAML::Node& from, int depth, YamlNode& to) {
    to.kind = YamlNode::Kind::kMap;
    std::set<std::string> keys;
    std::vector<YamlNode> merged;
    for (const auto& entry : from) {
      YamlNode child{.line = entry.first.Mark().line + 1, .key = entry.first.Scalar()};
      if (!entry.first.IsScalar()) return child.Error("a key must be plain text");
      ABSL_RETURN_IF_ERROR(Convert(entry.second, depth + 1, child));
      if (child.key == "<<") {
        ABSL_RETURN_IF_ERROR(child.ForItems([&](const YamlNode& map) {
          merged.insert(merged.end(), map.children.begin(), map.children.end());
          return absl::OkStatus();
        }));
      } else if (keys.insert(child.key).second) {
        to.children.push_back(std::move(child));
      } else {
        return child.Error(absl::StrCat("'", child.key, "' is given twice"));
      }
    }
    for (YamlNode& child : merged) {
      if (keys.insert(child.key).second) to.children.push_back(std::move(child));
    }
    return absl::OkStatus();
  }

  std::string_view source_;
  int nodes_ = 0;
  size_t text_bytes_ = 0;
};

// Goes through the text before any tree is built from it.
class Survey : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma the library starts empty documents without end.
    if (std::exchange(start_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "unexpected character");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t) override { Count(mark); }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t) override { Count(mark); }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                const std::string&) override {
    Count(mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {
    Count(mark);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {
    Count(mark);
  }
  void OnSequenceEnd() override {}
  void OnMapEnd() override {}

 private:
  void Count(const YAML::Mark& mark) {
    if (++nodes_ > kMaxNodes) throw YAML::ParserException(mark, TooLarge());
  }

  int start_ = -1;
  int nodes_ = 0;
};

// What most often lies behind a syntax error in a matrix file.
std::string_view HintFor(std::string_view source, int line) {
  for (; line > 0; --line) source.remove_prefix(std::min(source.find('\n'), source.size() - 1) + 1);
  const std::string_view text = source.substr(0, source.find('\n'));
  if (text.substr(0, text.find_first_not_of(" \t")).find('\t') != std::string_view::npos) {
    return "; indent with spaces, not tabs";
  }
  if (text.starts_with("```")) return "; remove this Markdown fence";
  if (text.find_first_of("[{*") == std::string_view::npos) return "";
  return "; a value with [ ] { } or a leading * needs quotes";
}

}  // namespace

absl::Status YamlNode::Error(std::string_view message) const {
  return Invalid(line, ": ", message);
}

absl::Status YamlNode::Read(std::string& target) const {
  if (kind == Kind::kMap && children.size() == 1 && children[0].kind == Kind::kNull) {
    // An unquoted {junit} is a map to YAML.
    target = absl::StrCat("{", children[0].key, "}");
    return absl::OkStatus();
  }
  if (kind == Kind::kList || kind == Kind::kMap) {
    return Error(absl::StrCat("'", key, "' takes text here, not a ",
                              kind == Kind::kList ? "list" : "map; quote text that holds ': '"));
  }
  if (kind == Kind::kNull && text.empty()) return Error(absl::StrCat("'", key, "' lacks a value"));
  target = text;
  return absl::OkStatus();
}

absl::Status YamlNode::Read(bool& target) const {
  const std::string word = absl::AsciiStrToLower(text);
  target = word == "on";
  if (word == "on" || word == "off" || absl::SimpleAtob(word, &target)) return absl::OkStatus();
  return Error(absl::StrCat("'", key, "' is true or false"));
}

absl::Status YamlNode::Read(int& target, int least, int most) const {
  if (absl::SimpleAtoi(text, &target) && target >= least && target <= most) return absl::OkStatus();
  return Error(absl::StrCat("'", key, "' is a whole number from ", least, " to ", most));
}

absl::Status YamlNode::Read(std::vector<std::string>& target) const {
  return ForItems([&](const YamlNode& item) { return item.Read(target.emplace_back()); });
}

absl::Status YamlNode::ForItems(const Reader& read) const {
  if (kind == Kind::kNull) return absl::OkStatus();
  if (kind != Kind::kList) return read(*this);
  for (const YamlNode& item : children) ABSL_RETURN_IF_ERROR(read(item));
  return absl::OkStatus();
}

absl::Status YamlNode::ForEntries(const Reader& read) const {
  if (kind != Kind::kMap && kind != Kind::kNull) {
    return Error(key.empty() ? "expected keys such as 'axes:' and 'suites:'"
                             : absl::StrCat("'", key, "' takes 'key: value' entries"));
  }
  for (const YamlNode& entry : children) ABSL_RETURN_IF_ERROR(read(entry));
  return absl::OkStatus();
}

absl::Status YamlNode::ReadFields(std::initializer_list<Field> fields) const {
  std::vector<std::string> keys;
  for (const Field& field : fields) keys.emplace_back(field.key);
  std::vector<const YamlNode*> given(keys.size());
  ABSL_RETURN_IF_ERROR(ForEntries([&](const YamlNode& entry) {
    // A place for anchors, as in Compose files.
    if (entry.key.starts_with("x-")) return absl::OkStatus();
    const std::optional<int> index = FindName(absl::StrReplaceAll(entry.key, {{"-", "_"}}), keys);
    if (!index) return entry.Error(Unknown("key", entry.key, keys));
    if (given[*index] != nullptr)
      return entry.Error(absl::StrCat("'", entry.key, "' is given twice"));
    given[*index] = &entry;
    return absl::OkStatus();
  }));
  auto entry = given.begin();
  for (const Field& field : fields) {
    if (*entry != nullptr) {
      ABSL_RETURN_IF_ERROR(field.read(**entry));
    } else if (field.required) {
      return Error(absl::StrCat("'", field.key, "' is missing", key.empty() ? "" : " from " + key));
    }
    ++entry;
  }
  return absl::OkStatus();
}

absl::StatusOr<YamlNode> ParseYaml(const std::string& text) {
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    for (Survey survey; parser.HandleNextDocument(survey);) {
    }
    YamlNode root;
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (document.IsNull()) continue;
      if (root.kind != YamlNode::Kind::kNull) {
        return Invalid(document.Mark().line + 1, ": a matrix file holds one YAML document");
      }
      ABSL_RETURN_IF_ERROR(Converter(text).Convert(document, 0, root));
    }
    return root;
  } catch (const YAML::DeepRecursion& error) {
    return Invalid(error.mark.line + 1, ": ", TooDeep());
  } catch (const YAML::Exception& error) {
    if (error.msg == TooLarge()) return Invalid(error.mark.line + 1, ": ", error.msg);
    return Invalid(error.mark.line + 1, ": not valid YAML: ", error.msg,
                   HintFor(text, error.mark.line));
  }
}

}  // namespace gauntlet::matrix
