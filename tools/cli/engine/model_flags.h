// The flags that the commands on models share.

#ifndef TOOLS_CLI_ENGINE_MODEL_FLAGS_H_
#define TOOLS_CLI_ENGINE_MODEL_FLAGS_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/compare/goal.h"
#include "engine/types/options.h"
#include "matrix/spec/cell.h"
#include "tools/cli/command.h"

namespace gauntlet::cli {

class ModelFlags {
 public:
  ModelFlags();

  // `own` followed by the shared ones.
  std::vector<Flag> After(std::vector<Flag> own);
  // The same, for a command that can also interpret.
  std::vector<Flag> WithInterpretAfter(std::vector<Flag> own);

  bool json() const { return json_; }
  bool has_settings() const { return !settings_.empty(); }
  // `--keep-fp32 auto`.
  bool finds_wide_layers() const;
  const std::string& samples() const { return samples_; }
  const std::string& recipe_to_save() const { return recipe_to_save_; }
  absl::StatusOr<std::vector<Requirement>> Requirements() const;

  // Every axis of the engine, with the values of --set or else its default.
  absl::StatusOr<std::vector<matrix::Axis>> Axes() const;
  absl::StatusOr<Options> OptionsOf(const matrix::Cell& cell) const;
  // For a command that takes one value of each axis.
  absl::StatusOr<Options> OptionsOfOnlyCell(std::string_view command) const;
  // The flags, other than --set, that a command needs to repeat this one. If `recipe` is given, it
  // holds what each `auto` chose, so nothing is tuned again.
  std::vector<std::string> Repeated(const std::string& recipe = "") const;
  // Those of them that say which layers are quantized or kept wide.
  std::vector<std::string> ChoicesOfLayers(const std::string& recipe) const;
  // Names each flag that has no effect in any of the cells. `judges` is for `check`, which has a
  // use for requirements and samples even if nothing is tuned.
  void SayWhatIsUnused(std::span<const Options> cells, bool judges) const;

 private:
  std::vector<std::string> settings_;
  std::vector<std::string> marks_;
  std::vector<std::string> include_;
  std::vector<std::string> exclude_;
  std::vector<std::string> disabled_passes_;
  std::vector<std::string> keep_fp32_;
  std::vector<std::string> requirements_;
  std::string samples_;
  std::string recipe_;
  std::string recipe_to_save_;
  double error_budget_;
  int recompile_limit_;
  int cpu_threads_ = 0;
  std::string cache_directory_;
  std::string dump_directory_;
  bool no_cache_ = false;
  bool emulate_ = false;
  bool interpret_ = false;
  double interpret_budget_;
  bool json_ = false;
};

// From "batch=8", or "batch=1..16" if `ranges`; a single size has equal ends.
struct SizeRange {
  int64_t low = 0;
  int64_t high = 0;
};
absl::StatusOr<std::map<std::string, SizeRange>> ParseDims(
    const std::vector<std::string>& arguments, bool ranges);

// On stderr.
void SayNote(const std::string& note);

Flag DimFlag(std::vector<std::string>* dims);
Flag RandomWeightsFlag(bool* random_weights);

}  // namespace gauntlet::cli

#endif  // TOOLS_CLI_ENGINE_MODEL_FLAGS_H_
