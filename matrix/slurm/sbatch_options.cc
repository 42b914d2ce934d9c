#include "matrix/slurm/sbatch_options.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "re2/re2.h"

namespace gauntlet::matrix {
namespace {

struct KnownOption {
  std::string_view name;
  std::string_view other_name;  // its letter, or a shorter spelling
  const char* variable = nullptr;
};

constexpr std::array<KnownOption, 16> kKnownOptions = {{
    {"--clusters", "--cluster", "SLURM_CLUSTERS"},
    {"--clusters", "-M", "SBATCH_CLUSTERS"},
    {"--partition", "-p", "SBATCH_PARTITION"},
    {"--partition", "--part"},
    {"--exclude", "-x"},
    {"--time", "-t", "SBATCH_TIMELIMIT"},
    {"--gres", "", "SBATCH_GRES"},
    {"--gpus", "-G", "SBATCH_GPUS"},
    {"--gpus-per-node", "", "SBATCH_GPUS_PER_NODE"},
    {"--gpus-per-task", "", "SBATCH_GPUS_PER_TASK"},
    {"--tres-per-task", "", "SBATCH_TRES_PER_TASK"},
    {"--cpus-per-task", "-c"},
    {"--cpus-per-gpu", "", "SBATCH_CPUS_PER_GPU"},
    {"--mem", "", "SBATCH_MEM_PER_NODE"},
    {"--mem-per-cpu", "", "SBATCH_MEM_PER_CPU"},
    {"--mem-per-gpu", "", "SBATCH_MEM_PER_GPU"},
}};

// Reads "2", "h100", "h100:2" or "h100=2". Empty text is one GPU of any type.
void ReadGpus(std::string_view flag, std::string_view text, SbatchOptions& options) {
  options.gpu_flag = flag;
  options.gpu_type.clear();
  options.gpus = 1;
  for (const std::string_view part :
       absl::StrSplit(text, absl::ByAnyChar(":="), absl::SkipEmpty())) {
    if (int count = 0; absl::SimpleAtoi(part, &count) && count < 1000) {
      options.gpus = std::max(count, 0);
    } else {
      options.gpu_type = part;
    }
  }
}

// Returns those that are no GPUs.
std::vector<std::string> ReadResources(std::string_view flag, std::string_view list,
                                       SbatchOptions& options) {
  std::vector<std::string> others;
  for (const std::string_view resource : absl::StrSplit(list, ',', absl::SkipEmpty())) {
    if (std::string gpus; RE2::FullMatch(resource, "(?:gres[/:])?gpu((?:[:=].*)?)", &gpus)) {
      ReadGpus(flag, gpus, options);
    } else if (resource != "none") {
      others.emplace_back(resource);
      options.has_cpus |= resource.starts_with("cpu");
    }
  }
  return others;
}

void SetOption(std::string_view name, std::string_view value, SbatchOptions& options) {
  if (name == "--clusters") {
    options.cluster = value;
  } else if (name == "--partition") {
    options.partition = value;
  } else if (name == "--exclude") {
    options.exclude = value;
  } else if (name == "--gres") {
    options.other_gres = ReadResources(name, value, options);
  } else if (name == "--tres-per-task") {
    options.other_tres = ReadResources(name, value, options);
  } else if (name.starts_with("--gpus")) {
    ReadGpus(name, value, options);
  } else {
    // sbatch takes just one way to give memory, and one for CPUs.
    const std::string_view family = name.substr(0, name.find("-per-"));
    std::erase_if(options.passed_on, [&](const std::string& earlier) {
      return RE2::PartialMatch(earlier, absl::StrCat("^", family, "(=|-per-)"));
    });
    options.passed_on.push_back(absl::StrCat(name, "=", value));
    if (name == "--time") options.seconds = ParseSlurmTime(value);
    options.has_cpus |= family == "--cpus";
    options.has_memory |= family == "--mem";
  }
}

}  // namespace

SbatchOptions SbatchOptions::Read(std::span<const std::string> arguments) {
  SbatchOptions options;
  for (const KnownOption& known : kKnownOptions) {
    const char* value = known.variable != nullptr ? getenv(known.variable) : nullptr;
    if (value != nullptr && *value != '\0') SetOption(known.name, value, options);
  }
  ReadGpus("--gres", "0", options);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view word = arguments[i];
    const bool is_long = word.starts_with("--");
    const std::string_view name = word.substr(0, is_long ? word.find_first_of("= ") : 2);
    const auto known = std::ranges::find_if(kKnownOptions, [&](const KnownOption& option) {
      return !name.empty() && (option.name == name || option.other_name == name);
    });
    if (known == kKnownOptions.end()) {
      if (name != "--wait" && name != "-W") options.passed_on.emplace_back(word);
      if (name == "--exclusive") options.has_cpus = options.has_memory = true;
    } else if (name != word) {
      SetOption(known->name, absl::StripAsciiWhitespace(word.substr(name.size() + is_long)),
                options);
    } else if (i + 1 < arguments.size()) {
      SetOption(known->name, arguments[++i], options);
    } else {
      options.passed_on.emplace_back(word);
    }
  }
  return options;
}

std::vector<std::string> SbatchOptions::ResourceArguments(const std::string& type,
                                                          int count) const {
  std::vector<std::string> arguments;
  std::vector<std::string> gres = other_gres;
  std::vector<std::string> tres = other_tres;
  const std::string of_type = type.empty() ? "" : ":" + type;
  if (count > 0 && gpu_flag == "--gres") {
    gres.push_back(absl::StrCat("gpu", of_type, ":", count));
  } else if (count > 0 && gpu_flag == "--tres-per-task") {
    tres.push_back(absl::StrCat("gres/gpu", of_type, "=", count));
  } else if (count > 0) {
    arguments.push_back(absl::StrCat(gpu_flag, "=", type, type.empty() ? "" : ":", count));
  }
  if (!gres.empty()) arguments.push_back("--gres=" + absl::StrJoin(gres, ","));
  if (!tres.empty()) arguments.push_back("--tres-per-task=" + absl::StrJoin(tres, ","));
  return arguments;
}

bool IsReadAsSbatchOption(std::string_view variable) {
  return std::ranges::any_of(kKnownOptions, [&](const KnownOption& known) {
    return known.variable != nullptr && variable == known.variable;
  });
}

double ParseSlurmTime(std::string_view text) {
  const bool has_days = text.find('-') != std::string_view::npos;
  const std::vector<std::string_view> parts = absl::StrSplit(text, absl::ByAnyChar("-:"));
  constexpr std::array<double, 4> kUnits = {86400, 3600, 60, 1};
  size_t unit = has_days ? 0 : parts.size() == 3 ? 1 : 2;
  double seconds = 0;
  for (const std::string_view part : parts) {
    int number = 0;
    if (unit == kUnits.size() || !absl::SimpleAtoi(part, &number)) return 0;
    seconds += number * kUnits[unit++];
  }
  return seconds;
}

}  // namespace gauntlet::matrix
