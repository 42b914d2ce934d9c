#include "engine/api/recipe.h"

#include <algorithm>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "engine/types/status.h"
#include "support/write_file.h"

namespace gauntlet {
namespace {

constexpr std::string_view kHeader = "gauntlet-recipe";
// Version 2 adds the lines `keep-fp32 "NAME"` and `QUANTIZER *`.
constexpr int kVersion = 2;
constexpr std::string_view kKeepFp32 = "keep-fp32";

bool NeedsSecondVersion(const Options& options) {
  return !options.keep_fp32.empty() || options.quant.quantizer != Quantizer();
}

absl::Status ReadHeader(std::string_view line) {
  int version = 0;
  if (!absl::ConsumePrefix(&line, kHeader) || !absl::SimpleAtoi(line, &version) || version < 1) {
    return BadInput("a recipe starts with '", kHeader, " 1' or '", kHeader, " 2'");
  }
  if (version > kVersion)
    return Refusal("the recipe is of version ", version, ", and this release reads up to ",
                   kVersion);
  return absl::OkStatus();
}

absl::Status ReadChoice(std::string_view line, Options& choices) {
  const size_t gap = std::min(line.find_first_of(" \t"), line.size());
  const bool is_kept = absl::EqualsIgnoreCase(line.substr(0, gap), kKeepFp32);
  ABSL_ASSIGN_OR_RETURN(const Quantizer quantizer,
                        is_kept ? Quantizer() : Quantizer::Parse(line.substr(0, gap)));
  std::string_view quoted = absl::StripAsciiWhitespace(line.substr(gap));
  if (quoted == "*" && !is_kept) {
    if (choices.quant.quantizer != Quantizer()) return BadInput("* is listed twice");
    choices.quant.quantizer = quantizer;
    return absl::OkStatus();
  }
  std::string layer;
  if (!absl::ConsumePrefix(&quoted, "\"") || !absl::ConsumeSuffix(&quoted, "\"") ||
      !absl::CUnescape(quoted, &layer)) {
    return BadInput("expected a quantizer or keep-fp32, and then a layer's name in double quotes");
  }
  if (is_kept) {
    choices.keep_fp32.push_back(std::move(layer));
  } else if (!choices.quant.layers.emplace(layer, quantizer).second) {
    return BadInput("layer \"", quoted, "\" is listed twice");
  }
  return absl::OkStatus();
}

absl::StatusOr<Options> ReadChoices(const std::string& path) {
  std::ifstream file(path);
  if (!file) return absl::NotFoundError(absl::StrCat("cannot read ", path));
  Options choices;
  bool has_header = false;
  int number = 0;
  for (std::string text; std::getline(file, text);) {
    if (++number == 1 && absl::StrContains(text, '\0'))
      return BadInput(path, ": it is UTF-16 or not text; save a recipe as UTF-8");
    const std::string_view line =
        absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF"));
    if (line.empty() || line.starts_with('#')) continue;
    ABSL_RETURN_IF_ERROR(At(absl::StrCat(path, ":", number), std::exchange(has_header, true)
                                                                 ? ReadChoice(line, choices)
                                                                 : ReadHeader(line)));
  }
  if (!has_header) return At(path, ReadHeader(""));
  return choices;
}

std::string LineOf(std::string_view choice, const std::string& layer) {
  return absl::StrFormat("%-13s \"%s\"\n", choice, absl::Utf8SafeCEscape(layer));
}

}  // namespace

absl::Status SaveRecipe(const Recipe& recipe, const std::string& path) {
  return SaveRecipeOf({.quant = {.layers = recipe}}, path);
}

absl::Status SaveRecipeOf(const Options& options, const std::string& path) {
  std::string text = absl::StrCat(kHeader, " ", NeedsSecondVersion(options) ? 2 : 1, "\n");
  for (const std::string& layer : options.keep_fp32) text += LineOf(kKeepFp32, layer);
  for (const auto& [layer, quantizer] : options.quant.layers)
    text += LineOf(quantizer.ToString(), layer);
  if (options.quant.quantizer != Quantizer())
    text += absl::StrFormat("%-13s *\n", options.quant.quantizer.ToString());
  const absl::Status written = WriteFile(path, text);
  return written.ok() ? written : MachineFailure(written.message());
}

absl::StatusOr<Recipe> LoadRecipe(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(Options choices, ReadChoices(path));
  if (NeedsSecondVersion(choices))
    return Refusal(path, ": it holds more than layers' quantizers, so read it with ApplyRecipe");
  return std::move(choices.quant.layers);
}

absl::Status ApplyRecipe(const std::string& path, Options& options) {
  ABSL_ASSIGN_OR_RETURN(Options choices, ReadChoices(path));
  options.quant.layers = std::move(choices.quant.layers);
  options.quant.automatic = false;
  if (options.quant.quantizer == Quantizer()) options.quant.quantizer = choices.quant.quantizer;
  for (std::string& layer : choices.keep_fp32) {
    if (std::ranges::count(options.keep_fp32, layer) == 0)
      options.keep_fp32.push_back(std::move(layer));
  }
  return absl::OkStatus();
}

}  // namespace gauntlet
