#include "matrix/starter/starter_file.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "re2/re2.h"

namespace gauntlet::matrix {
namespace {

constexpr char kTemplate[] =
    R"(# Gauntlet's matrix. `gauntlet plan` lists its cells, and `gauntlet run` runs them.
axes:
  # Add the GPUs of your other runners, such as l4 or h100.
  gpu: %s
  # A test reads its cell from the environment (GAUNTLET_GPU, GAUNTLET_PRECISION), or from a
  # placeholder in its command, such as "--precision={precision}".
  # precision: [fp32, bf16]

# exclude:
#   - {when: gpu == cpu and precision == bf16, reason: too slow}

%ssuites:
%s
tiers:
  # The gate blocks on a GPU that no runner has. To demand only some, add `must_run: gpu == cpu`.
  pr: {strength: 2}  # every pair of values
  nightly: {strength: all}
)";

std::string Scalar(const std::string& text) {
  if (RE2::FullMatch(text, R"([\w./][\w./-]*|--?\w[\w-]*)") &&
      absl::AsciiStrToLower(text) != "null")
    return text;
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += absl::ascii_iscntrl(c) ? absl::StrFormat("\\x%02x", c) : std::string(1, c);
  }
  return quoted + "\"";
}

std::string List(std::span<const std::string> items) {
  const auto scalar = [](std::string* out, const std::string& item) { *out += Scalar(item); };
  return "[" + absl::StrJoin(items, ", ", scalar) + "]";
}

constexpr char kModelsAdvice[] =
    R"(    # Each is checked in every cell. Add the engine's axes above, such as `dtype: [model, fp16]` or
    # `quant: [none, int8-weight]`, and say how much loss is acceptable:
    # require: ["*:cosine>=0.99"]
)";

std::string FieldsOf(const FoundSuite& suite) {
  if (!suite.models.empty()) return "    models: " + List(suite.models) + "\n" + kModelsAdvice;
  std::string text = suite.bazel.empty() ? "    run: " + List(suite.run) + "\n"
                                         : "    bazel: " + Scalar(suite.bazel) + "\n";
  if (!suite.env.empty()) text += "    env:\n";
  for (const auto& [name, value] : suite.env) text += "      " + name + ": " + Scalar(value) + "\n";
  return text;
}

}  // namespace

std::string StarterFile(const FoundTests& tests, std::span<const std::string> gpus) {
  std::vector<std::string> models = {"cpu"};
  for (const std::string& gpu : gpus) {
    if (std::ranges::count(models, gpu) == 0) models.push_back(gpu);
  }
  std::string suites;
  std::set<std::string> names;
  std::set<std::string> written;
  for (const FoundSuite& suite : tests.suites) {
    if (!written.insert(FieldsOf(suite)).second) continue;
    std::string plain = suite.name;
    RE2::GlobalReplace(&plain, R"(\W+)", "_");
    std::string name = plain;
    for (int number = 2; !names.insert(absl::AsciiStrToLower(name)).second; ++number)
      name = absl::StrCat(plain, "_", number);
    absl::StrAppend(&suites, "  ", Scalar(name), ":\n", FieldsOf(suite));
  }
  const std::string build = tests.build.empty() ? "" : "build: " + List(tests.build) + "\n\n";
  return absl::StrFormat(kTemplate, List(models), build, suites);
}

}  // namespace gauntlet::matrix
