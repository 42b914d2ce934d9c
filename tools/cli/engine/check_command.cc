#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "engine/api/recipe.h"
#include "engine/check/check_models.h"
#include "engine/types/status.h"
#include "matrix/base/files.h"
#include "matrix/base/progress.h"
#include "matrix/base/text.h"
#include "matrix/properties.h"
#include "matrix/result/summary.h"
#include "matrix/run/stored_run.h"
#include "support/write_file.h"
#include "tools/cli/ad_hoc.h"
#include "tools/cli/engine/check_junit.h"
#include "tools/cli/engine/check_output.h"
#include "tools/cli/engine/model_flags.h"
#include "tools/cli/run_output.h"

namespace gauntlet::cli {
namespace {

constexpr char kDefaultReducedFolder[] = ".gauntlet/reduced";

void WidenToDefaultGrid(std::vector<matrix::Axis>& axes) {
  const auto grid = DefaultGrid(/*has_gpu=*/axes.front().values.front() != "cpu");
  for (matrix::Axis& axis : axes) {
    if (const auto found = grid.find(axis.name); found != grid.end()) axis.values = found->second;
  }
}

bool VariableIs(const char* name, std::string_view value) {
  const char* actual = std::getenv(name);
  return actual != nullptr && actual == value;
}

// The path for a recipe when --save-recipe is not given. The name holds a digest of the content, so
// a later check never changes a recipe that someone relies on.
std::string OwnRecipePath(const CheckedCell& checked) {
  std::string name = std::filesystem::path(checked.path + "/").parent_path().stem();
  std::erase_if(name, [](char c) { return !absl::ascii_isalnum(c) && c != '_' && c != '-'; });
  std::string choices = checked.result.options.quant.quantizer.ToString();
  for (const std::string& layer : checked.result.options.keep_fp32)
    absl::StrAppend(&choices, "\n", layer);
  for (const auto& [layer, quantizer] : checked.result.options.quant.layers)
    absl::StrAppend(&choices, "\n", layer, " ", quantizer.ToString());
  return absl::StrCat(".gauntlet/recipes/", name.empty() ? "model" : name, "-",
                      matrix::HexDigest(choices).substr(0, 8), ".recipe");
}

// Nobody asked for the file, so a folder that cannot be written fails nothing. The result is then
// empty.
std::string SaveOwnRecipe(const CheckedCell& checked) {
  const std::filesystem::path path = OwnRecipePath(checked);
  absl::Status status = MakeFolder(path.parent_path());
  if (status.ok()) status = SaveRecipeOf(checked.result.options, path);
  if (status.ok()) return path;
  SayNote(absl::StrCat("the recipe was not saved, which --save-recipe can do elsewhere: ",
                       status.message()));
  return "";
}

// What --save-recipe gets: an `auto`'s choice if there is one, and the best cell's if that is one.
const CheckedCell* CellToSave(std::span<const CheckedCell> of_one_model, const CheckedCell* best) {
  if (best != nullptr && best->result.is_tuned) return best;
  const CheckedCell* last = best;
  for (const CheckedCell& cell : of_one_model) {
    if (cell.result.is_tuned || (last == nullptr && cell.result.has_model)) last = &cell;
  }
  return last;
}

class ProgressObserver : public CheckObserver {
 public:
  ProgressObserver(std::span<const matrix::Cell> cells, int64_t models)
      : cells_(cells), progress_(std::ssize(cells) * models, "cells") {}

  void OnLoad(const std::string& path) override { progress_.Show("loading " + path); }
  void OnCheck(const std::string& path, size_t cell) override {
    title_ =
        absl::StrCat(path, " gpu=", cells_[cell].at("gpu"), " quant=", cells_[cell].at("quant"));
    progress_.Show(title_);
  }
  void OnActivity(std::string_view activity) override {
    progress_.Show(absl::StrCat(title_, ": ", activity));
  }
  void OnNote(const std::string& note) override { progress_.Note("note: " + note); }
  void OnResult(const CheckedCell& /*checked*/) override { progress_.Advance(); }

 private:
  const std::span<const matrix::Cell> cells_;
  matrix::Progress progress_;
  std::string title_;
};

class CheckCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return flags_.WithInterpretAfter(
        {{"MODEL", &paths_, "Each an .onnx file, or a case folder with data sets", "", true},
         {"--tolerance", &tolerance_,
          "The relative error to allow, in place of the limits of all three parts of the verdict",
          "ERROR"},
         DimFlag(&dims_),
         RandomWeightsFlag(&random_weights_),
         {"--junit", &junit_, "Write a JUnit report (default: $GAUNTLET_JUNIT, inside a cell)",
          "FILE"},
         {"--reduce", &reduces_,
          "Shrink the model of the first failing cell to a small case that still fails"},
         {"--reduce-to", &reduced_folder_, "Where that case goes", "DIR"},
         {"--in-suite", &suite_list_, "Given by a suite with `models`: the list of all its models",
          "FILE"},
         {"--commit", &commit_, "The label to store the results under (default: git's HEAD)",
          "SHA"},
         StoreFlag(&store_)});
  }

  absl::StatusOr<Verdict> Run() override {
    const bool is_in_suite = !suite_list_.empty();
    ABSL_ASSIGN_OR_RETURN(std::vector<matrix::Axis> axes, flags_.Axes());
    if (!flags_.has_settings() && !is_in_suite) WidenToDefaultGrid(axes);
    ABSL_ASSIGN_OR_RETURN(const std::vector<matrix::Cell> cells, matrix::Product(axes));
    ABSL_ASSIGN_OR_RETURN(const CheckRequest request, RequestFor(cells));
    flags_.SayWhatIsUnused(request.cells, /*judges=*/true);
    if (!reduces_ && reduced_folder_ != kDefaultReducedFolder)
      SayNote("--reduce-to is not used: it needs --reduce");
    ABSL_ASSIGN_OR_RETURN(
        const std::vector<CheckedCell> checked,
        is_in_suite ? CheckInSuite(request, cells) : CheckShowingProgress(request, cells));

    std::vector<matrix::AdHocCell> made;
    for (const CheckedCell& each : checked)
      made.push_back({each.path, RepeatOf(each.path), cells[each.cell], {CaseResultOf(each)}});
    const matrix::AdHocRun run = MakeAdHocRun(axes, std::move(made), commit_);
    const std::vector<matrix::CellResult> results = Summarize(PlanOf(run.jobs), run.jobs);
    // What fails from here on must not lose the outcome, so it is reported after that is printed.
    absl::Status status;
    std::vector<Recommendation> recommendations;
    for (size_t first = 0; first < checked.size() && !is_in_suite; first += cells.size()) {
      recommendations.push_back(
          Recommend(std::span(checked).subspan(first, cells.size()), cells, run.header,
                    /*is_last=*/first + cells.size() == checked.size(), status));
    }
    const CheckOutcome outcome{run.header, cells, checked, results, recommendations};
    std::cout << (flags_.json() ? CheckJson(outcome) : CheckText(outcome));
    status.Update(WriteCheckJunit(outcome, junit_));
    if (!is_in_suite) {
      status.Update(StoreAdHocRun(run, store_));
      status.Update(RefusalIfAllRefused(checked));
    }
    ABSL_RETURN_IF_ERROR(status);
    return VerdictOf(results);
  }

 private:
  std::vector<std::string> RepeatOf(const std::string& path, const std::string& recipe = "") const {
    std::vector<std::string> words = flags_.Repeated(recipe);
    words.insert(words.begin(), {"check", path});
    for (const std::string& dim : dims_) words.insert(words.end(), {"--dim", dim});
    if (!flags_.samples().empty() && (recipe.empty() || DataSetFolders(path).empty()))
      words.insert(words.end(), {"--samples", flags_.samples()});
    if (!tolerance_.empty()) words.insert(words.end(), {"--tolerance", tolerance_});
    if (random_weights_) words.emplace_back("--random-weights");
    return words;
  }

  // Also writes the recipes. --save-recipe is one file, so it gets the last model's.
  Recommendation Recommend(std::span<const CheckedCell> of_model,
                           std::span<const matrix::Cell> cells, const matrix::Run& run,
                           bool is_last, absl::Status& status) const {
    Recommendation recommendation{.path = of_model.front().path, .best = BestCellOf(of_model)};
    const CheckedCell* best = recommendation.best;
    const CheckedCell* saved =
        is_last && !flags_.recipe_to_save().empty() ? CellToSave(of_model, best) : nullptr;
    if (saved != nullptr)
      status.Update(SaveRecipeOf(saved->result.options, flags_.recipe_to_save()));
    if (best == nullptr) return recommendation;
    if (saved == best) {
      recommendation.recipe = flags_.recipe_to_save();
    } else if (best->result.is_tuned) {
      recommendation.recipe = SaveOwnRecipe(*best);
    }
    matrix::Cell settings = matrix::WithoutDefaults(cells[best->cell], run.axes);
    if (matrix::ValueOf(settings, "quant") == "auto" && !recommendation.recipe.empty())
      settings.erase("quant");
    const std::vector<std::string> set = matrix::SetArguments(settings);
    recommendation.flags = set;
    std::ranges::copy(flags_.ChoicesOfLayers(recommendation.recipe),
                      std::back_inserter(recommendation.flags));
    std::vector<std::string> command = RepeatOf(best->path, recommendation.recipe);
    command.insert(command.begin(), run.repeat.at(best->path).front());
    command.insert(command.end(), set.begin(), set.end());
    recommendation.command = matrix::ShellLine(command);
    return recommendation;
  }

  absl::StatusOr<CheckRequest> RequestFor(std::span<const matrix::Cell> cells) const {
    CheckRequest request{
        .paths = paths_,
        .data = {.load = {.random_weights = random_weights_}, .samples = flags_.samples()},
        .effort = {.finds_wide_layers = flags_.finds_wide_layers()}};
    if (!tolerance_.empty()) {
      double& tolerance = request.criteria.tolerance.emplace();
      if (!(absl::SimpleAtod(tolerance_, &tolerance) && tolerance >= 0 && std::isfinite(tolerance)))
        return BadInput("--tolerance ", tolerance_, ": expected a number that is not negative");
    }
    ABSL_ASSIGN_OR_RETURN(request.criteria.requirements, flags_.Requirements());
    if (reduces_) request.reduced_folder = reduced_folder_;
    ABSL_ASSIGN_OR_RETURN(const auto dims, ParseDims(dims_, /*ranges=*/false));
    for (const auto& [name, range] : dims) request.data.sizes.named[name] = range.low;
    for (const matrix::Cell& cell : cells) {
      ABSL_ASSIGN_OR_RETURN(request.cells.emplace_back(), flags_.OptionsOf(cell));
    }
    return request;
  }

  static absl::StatusOr<std::vector<CheckedCell>> CheckShowingProgress(
      const CheckRequest& request, std::span<const matrix::Cell> cells) {
    ProgressObserver observer(cells, std::ssize(request.paths));
    return CheckModels(request, observer);
  }

  // One model in one cell, with the evidence that the runner asks for. Here a model that does not
  // load is a test's result, like any other.
  absl::StatusOr<std::vector<CheckedCell>> CheckInSuite(CheckRequest request,
                                                        std::span<const matrix::Cell> cells) const {
    if (cells.size() != 1 || paths_.size() != 1)
      return BadInput("--in-suite takes one model and one cell");
    ABSL_ASSIGN_OR_RETURN(const std::string list, matrix::ReadFile(suite_list_));
    request.peers = absl::StrSplit(list, absl::ByChar('\0'), absl::SkipEmpty());
    Options& options = request.cells.front();
    options.interpret |= VariableIs(matrix::kInterpretVariable, "1") && !options.emulate;
    options.compile_only =
        VariableIs(matrix::kEvidenceVariable, "compiled") && !options.emulate && !options.interpret;
    absl::StatusOr<std::vector<CheckedCell>> checked = CheckShowingProgress(request, cells);
    if (checked.ok() && checked->front().result.is_too_large_to_interpret) {
      const std::string why = "only compiled: " + checked->front().result.message;
      options.compile_only = true;
      checked = CheckShowingProgress(request, cells);
      if (checked.ok()) checked->front().result.report.fallbacks.insert(why);
    }
    if (checked.ok() || absl::IsUnavailable(checked.status())) return checked;
    using enum CheckResult::Verdict;
    return std::vector<CheckedCell>{
        {.path = paths_.front(),
         .result = {.verdict = absl::IsUnimplemented(checked.status()) ? kRefused : kFailed,
                    .message = std::string(checked.status().message())}}};
  }

  ModelFlags flags_;
  std::vector<std::string> paths_;
  std::vector<std::string> dims_;
  std::string tolerance_;
  std::string junit_;
  bool random_weights_ = false;
  bool reduces_ = false;
  std::string reduced_folder_ = kDefaultReducedFolder;
  std::string suite_list_;
  std::string commit_;
  std::string store_;
};

const Registration<CheckCommand> kCheck(
    {.name = "check",
     .group = "Models",
     .summary = "Judge a model across the engine's axes, and name the fastest cell that can ship",
     .example = "gauntlet check case --set dtype=model,fp16 --set quant=none,int8-weight,fp8-row "
                "--require 'logits:top1>=0.99'"});

}  // namespace
}  // namespace gauntlet::cli
