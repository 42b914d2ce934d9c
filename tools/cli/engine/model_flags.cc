#include "tools/cli/engine/model_flags.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "bridge/engine_results.h"
#include "engine/api/recipe.h"
#include "engine/target/probe.h"
#include "engine/types/status.h"
#include "matrix/base/text.h"
#include "tools/cli/run_output.h"

namespace gauntlet::cli {
namespace {

constexpr char kAuto[] = "auto";

std::string LocalGpu() {
  return ProbeMachine().gpus.empty() ? std::string(kCpu) : ProbeMachine().gpus.front().target.name;
}

// Quantizers take fields, and a GPU that is present need not be catalogued.
absl::StatusOr<std::string> Spelling(const matrix::Axis& axis, const std::string& value) {
  if (const auto known = matrix::FindName(value, axis.values)) return axis.values[*known];
  if (axis.name == "quant" && value.find('+') != std::string::npos) {
    ABSL_ASSIGN_OR_RETURN(const Quantizer quantizer, Quantizer::Parse(value));
    return quantizer.ToString();
  }
  if (axis.name == "sparse" && absl::EqualsIgnoreCase(value, "2:4+prune")) return "2:4+prune";
  if (axis.name == matrix::kGpuAxis &&
      std::ranges::any_of(ProbeMachine().gpus,
                          [&](const ProbedGpu& gpu) { return gpu.target.name == value; }))
    return value;
  return BadInput("--set: ", matrix::Unknown(axis.name + " value", value, axis.values));
}

std::optional<SizeRange> ParseRange(std::string_view text) {
  const std::pair<std::string_view, std::string_view> ends =
      absl::StrSplit(text, absl::MaxSplits("..", 1));
  SizeRange range;
  const bool parses = absl::SimpleAtoi(ends.first, &range.low) &&
                      absl::SimpleAtoi(text == ends.first ? text : ends.second, &range.high);
  return parses && range.low >= 0 && range.low <= range.high ? std::optional(range) : std::nullopt;
}

void AppendEach(const char* flag, std::span<const std::string> values,
                std::vector<std::string>& words) {
  for (const std::string& value : values) words.insert(words.end(), {flag, value});
}

// A name may itself hold an equals sign.
std::pair<std::string, std::string> SplitAtLastEquals(const std::string& argument) {
  const size_t equals = argument.rfind('=');
  return {argument.substr(0, equals),
          equals == std::string::npos ? "" : argument.substr(equals + 1)};
}

absl::StatusOr<DimensionRule> ParseMark(const std::string& argument, const std::string& mark) {
  if (mark == "static" || mark == "dynamic")
    return DimensionRule{mark == "static" ? ShapeMode::kStatic : ShapeMode::kDynamic};
  if (const std::optional<SizeRange> bounds = ParseRange(mark))
    return DimensionRule{ShapeMode::kDynamic, bounds->low, bounds->high};
  return BadInput("--mark ", argument, ": expected NAME=static, NAME=dynamic or NAME=MIN..MAX");
}

}  // namespace

ModelFlags::ModelFlags()
    : error_budget_(Quantization().error_budget),
      recompile_limit_(Options().recompile_limit),
      interpret_budget_(Options().interpret_budget) {}

std::vector<Flag> ModelFlags::After(std::vector<Flag> own) {
  own.insert(
      own.end(),
      {SetFlag(&settings_),
       JsonFlag(&json_),
       {"--mark", &marks_, "Make a dimension static or dynamic, or dynamic within bounds",
        "NAME=static|dynamic|MIN..MAX"},
       {"--recompile-limit", &recompile_limit_, "Plans to keep at most", "N"},
       {"--include", &include_, "Quantize only the layers that match", "PATTERN"},
       {"--exclude", &exclude_, "Leave the layers that match unquantized", "PATTERN"},
       {"--error-budget", &error_budget_, "The relative error that quant=auto may cause", "ERROR"},
       {"--keep-fp32", &keep_fp32_,
        "Neither narrow nor quantize the layers that match; auto finds a few that meet the limits",
        "PATTERN|auto"},
       {"--require", &requirements_,
        "A limit on error, max_abs, cosine, top1 or kl, which each auto also aims at",
        "'OUTPUT:METRIC>=X'"},
       {"--samples", &samples_,
        "Inputs for each auto to tune on, as folders or .npz files (default: the data sets)",
        "DIR"},
       {"--recipe", &recipe_, "Quantize and keep layers wide as this saved recipe says", "FILE"},
       {"--save-recipe", &recipe_to_save_, "Write what quant=auto and --keep-fp32 chose", "FILE"},
       {"--emulate", &emulate_, "Run other GPUs' plans on the local GPU"},
       {"--threads", &cpu_threads_,
        "Threads for gpu=cpu and --interpret (default: one for each core)", "N"},
       {"--cache-dir", &cache_directory_,
        "Where compiled kernels persist (default: in Gauntlet's cache)", "DIR"},
       {"--no-cache", &no_cache_, "Neither read nor keep compiled kernels"},
       {"--disable-pass", &disabled_passes_, "Skip a pass", "NAME"},
       {"--dump-passes", &dump_directory_, "Write the IR after each pass", "DIR"}});
  return own;
}

std::vector<Flag> ModelFlags::WithInterpretAfter(std::vector<Flag> own) {
  own.insert(own.end(),
             {{"--interpret", &interpret_, "Run GPUs' plans on the CPU, checking every access"},
              {"--interpret-budget", &interpret_budget_,
               "Refuse to interpret a call that would take one core longer", "SECONDS"}});
  return After(std::move(own));
}

absl::StatusOr<std::vector<matrix::Axis>> ModelFlags::Axes() const {
  std::vector<matrix::Axis> axes;
  for (const OptionAxis& axis : OptionAxes()) {
    axes.push_back({std::string(axis.name), axis.values,
                    axis.name == matrix::kGpuAxis ? "" : axis.values.front()});
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<matrix::Axis> settings,
                        matrix::ParseSettings(settings_, axes, true));
  for (matrix::Axis& axis : axes) {
    const matrix::Axis* given = matrix::FindAxis(settings, axis.name);
    if (given == nullptr) {
      axis.values = {axis.name == matrix::kGpuAxis ? LocalGpu() : axis.default_value};
    } else if (given->values != std::vector<std::string>{"all"}) {
      std::vector<std::string> values;
      for (const std::string& value : given->values) {
        ABSL_ASSIGN_OR_RETURN(std::string spelt, Spelling(axis, value));
        if (std::ranges::count(values, spelt) == 0) values.push_back(std::move(spelt));
      }
      axis.values = std::move(values);
    }
  }
  if (!interpret_ && interpret_budget_ != Options().interpret_budget)
    return BadInput("--interpret-budget needs --interpret");
  if (interpret_ && axes.front().values == std::vector{std::string(kCpu)})
    return BadInput("--interpret needs a GPU model to interpret, as in --set gpu=t4");
  return axes;
}

absl::StatusOr<Options> ModelFlags::OptionsOf(const matrix::Cell& cell) const {
  Options options;
  for (const auto& [axis, value] : cell) ABSL_RETURN_IF_ERROR(options.Set(axis, value));
  for (const std::string& argument : marks_) {
    const auto [name, mark] = SplitAtLastEquals(argument);
    ABSL_ASSIGN_OR_RETURN(options.dimensions[name], ParseMark(argument, mark));
  }
  options.keep_fp32 = keep_fp32_;
  std::erase(options.keep_fp32, kAuto);
  if (!recipe_.empty()) {
    ABSL_RETURN_IF_ERROR(ApplyRecipe(recipe_, options));
  }
  options.quant.include = include_;
  options.quant.exclude = exclude_;
  options.quant.error_budget = error_budget_;
  options.recompile_limit = recompile_limit_;
  options.cpu_threads = cpu_threads_;
  options.emulate = emulate_;
  options.interpret = interpret_;
  options.interpret_budget = interpret_budget_;
  if (!no_cache_)
    options.cache_directory = cache_directory_.empty() ? DefaultCacheDirectory() : cache_directory_;
  options.disabled_passes = disabled_passes_;
  options.dump_directory = dump_directory_;
  return options;
}

bool ModelFlags::finds_wide_layers() const { return std::ranges::count(keep_fp32_, kAuto) > 0; }

absl::StatusOr<std::vector<Requirement>> ModelFlags::Requirements() const {
  std::vector<Requirement> requirements;
  for (const std::string& text : requirements_) {
    const absl::StatusOr<Requirement> requirement = Requirement::Parse(text);
    ABSL_RETURN_IF_ERROR(At("--require", requirement.status()));
    if (requirement->AsksForWorse())
      SayNote("--require '" + text +
              "' fails the better outputs; is its sign the wrong way round?");
    requirements.push_back(*requirement);
  }
  return requirements;
}

void ModelFlags::SayWhatIsUnused(std::span<const Options> cells, bool judges) const {
  const auto in_any = [&](auto holds) { return std::ranges::any_of(cells, holds); };
  const bool tunes_quantization = in_any([](const Options& cell) { return cell.quant.automatic; });
  const bool tunes = tunes_quantization || finds_wide_layers();
  const bool quantizes = tunes_quantization || in_any([](const Options& cell) {
                           return cell.quant.quantizer != Quantizer() || !cell.quant.layers.empty();
                         });
  const bool narrows = in_any([](const Options& cell) {
    return cell.dtype == Precision::kFp16 || cell.dtype == Precision::kBf16;
  });
  const auto say_if = [](bool is_unused, std::string_view flag, std::string_view reason) {
    if (is_unused) SayNote(absl::StrCat(flag, " is not used: ", reason));
  };
  say_if(!include_.empty() && !quantizes, "--include",
         "it picks layers for quant, and no cell has a scheme");
  say_if(!exclude_.empty() && !quantizes, "--exclude",
         "it picks layers for quant, and no cell has a scheme; --keep-fp32 leaves layers out of "
         "dtype");
  say_if(!keep_fp32_.empty() && !quantizes && !narrows, "--keep-fp32",
         "no cell has a scheme, dtype=fp16 or dtype=bf16");
  say_if(error_budget_ != Quantization().error_budget && !tunes_quantization, "--error-budget",
         recipe_.empty() ? "no cell has quant=auto" : "--recipe takes the place of quant=auto");
  say_if(!requirements_.empty() && !judges && !tunes, "--require",
         "nothing is tuned, and only check judges");
  say_if(!samples_.empty() && !judges && !tunes, "--samples", "nothing is tuned");
  say_if(emulate_ && !in_any([](const Options& cell) { return cell.gpu != kCpu; }), "--emulate",
         "no cell has a GPU");
  say_if(no_cache_ && !cache_directory_.empty(), "--cache-dir", "--no-cache outranks it");
}

std::vector<std::string> ModelFlags::ChoicesOfLayers(const std::string& recipe) const {
  std::vector<std::string> words;
  AppendEach("--include", include_, words);
  AppendEach("--exclude", exclude_, words);
  if (recipe.empty()) AppendEach("--keep-fp32", keep_fp32_, words);
  if (!recipe.empty() || !recipe_.empty())
    words.insert(words.end(), {"--recipe", recipe.empty() ? recipe_ : recipe});
  return words;
}

absl::StatusOr<Options> ModelFlags::OptionsOfOnlyCell(std::string_view command) const {
  ABSL_ASSIGN_OR_RETURN(const std::vector<matrix::Axis> axes, Axes());
  matrix::Cell cell;
  for (const matrix::Axis& axis : axes) {
    if (axis.values.size() != 1)
      return BadInput("--set: ", command, " takes one value of ", axis.name,
                      "; check takes several");
    cell[axis.name] = axis.values.front();
  }
  return OptionsOf(cell);
}

std::vector<std::string> ModelFlags::Repeated(const std::string& recipe) const {
  std::vector<std::string> words = ChoicesOfLayers(recipe);
  AppendEach("--mark", marks_, words);
  AppendEach("--disable-pass", disabled_passes_, words);
  AppendEach("--require", requirements_, words);
  if (error_budget_ != Quantization().error_budget && recipe.empty())
    words.insert(words.end(), {"--error-budget", absl::StrCat(error_budget_)});
  if (recompile_limit_ != Options().recompile_limit)
    words.insert(words.end(), {"--recompile-limit", absl::StrCat(recompile_limit_)});
  if (cpu_threads_ != 0) words.insert(words.end(), {"--threads", absl::StrCat(cpu_threads_)});
  if (emulate_) words.emplace_back("--emulate");
  if (interpret_) words.emplace_back("--interpret");
  if (interpret_budget_ != Options().interpret_budget)
    words.insert(words.end(), {"--interpret-budget", absl::StrCat(interpret_budget_)});
  return words;
}

absl::StatusOr<std::map<std::string, SizeRange>> ParseDims(
    const std::vector<std::string>& arguments, bool ranges) {
  std::map<std::string, SizeRange> dims;
  for (const std::string& argument : arguments) {
    for (const std::string& setting : std::vector<std::string>(absl::StrSplit(argument, ','))) {
      const auto [name, size] = SplitAtLastEquals(setting);
      const std::optional<SizeRange> range = ParseRange(size);
      if (!range || (!ranges && range->low != range->high))
        return BadInput("--dim ", setting, ": expected NAME=SIZE, as in batch=8");
      dims[name] = *range;
    }
  }
  return dims;
}

void SayNote(const std::string& note) { Say("note: " + note); }

Flag DimFlag(std::vector<std::string>* dims) {
  return {"--dim", dims, "The size of a dimension of the generated inputs", "NAME=SIZE"};
}

Flag RandomWeightsFlag(bool* random_weights) {
  return {"--random-weights", random_weights, "Stand random values in for an absent weights file"};
}

}  // namespace gauntlet::cli
