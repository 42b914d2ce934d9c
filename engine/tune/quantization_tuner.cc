// 1. Run the first sample unquantized, and record 16 rows of each layer's activations and 64 of its
//    weights.
// 2. Time each scheme that the GPU really has once per shape, including the quantizing of
//    activations. For an absent GPU, a cost model in quant/auto/layer_trials.cc estimates the
//    times.
// 3. Measure each scheme's error on each layer's recorded rows. A layer stays unquantized if no
//    scheme gains 3%, or if the sample gave it no rows.
// 4. Try up to eight selections on the whole model, with three quarters of the samples. Take the
//    fastest that meets the limits with a margin of (worst error / median error)^2, kept between
//    1.25 and 4.
// 5. Try that choice on the remaining quarter, and report the result. If the margin there is under
//    1.25, search again with half the allowed error.
//
// A data set is one sample, whatever its batch. With fewer than 8, none is held out and the margin
// is 2. Samples are read one at a time, so they need not fit in memory.

#include "engine/tune/quantization_tuner.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "engine/api/model_access.h"
#include "engine/compiler/compile.h"
#include "engine/quant/auto/auto_quant.h"
#include "engine/quant/auto/tried_layers.h"
#include "engine/runtime/select_backend.h"
#include "engine/tune/walk_pieces.h"
#include "engine/types/status.h"
#include "support/quantile.h"

namespace gauntlet {
namespace {

constexpr size_t kHoldOutEvery = 4;
constexpr int kMostRejections = 2;
constexpr double kLeastMargin = 1.25;
constexpr double kMostMargin = 4;

// Estimates how much of the goal the worst of many unseen samples would use. The further the worst
// seen sample is from the median, the more margin is added.
double ShareOnUnseenSamples(const Goal& goal, const TrialOutcome& outcome) {
  const double worst = std::ranges::max(outcome.shares);
  if (worst == 0 || !std::isfinite(worst)) return worst;
  const double spread = worst / Median(outcome.shares);
  return goal.ShareUsedBy(outcome.losses) * std::clamp(spread * spread, kLeastMargin, kMostMargin);
}

// On the cell's own back end, whose capabilities and times decide.
absl::StatusOr<TriedLayers> TryAllLayers(const Program& program, const Options& cell,
                                         const Options& plain, const DataSet& sample,
                                         std::vector<std::string>& decisions) {
  const auto reporter = std::make_shared<Reporter>();
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend, SelectBackend(cell, reporter));
  const auto plan = [&](Graph graph, ShapeEnv& env, const Quantization& quantization) {
    return PlanTrial(std::move(graph), env, cell, quantization, backend->capabilities());
  };
  TriedLayers tried;
  std::set<const Piece*> seen;
  const auto try_piece = [&](const Piece& piece, const Graph& graph, ShapeEnv env,
                             std::span<const Tensor> inputs) -> absl::Status {
    if (!seen.insert(&piece).second) return absl::OkStatus();
    Reporter unused;
    ABSL_ASSIGN_OR_RETURN(const Graph optimized,
                          OptimizeGraph(graph, env, cell, backend->capabilities(), unused));
    return TryLayers(optimized, env, inputs, cell, {.plan = plan, .backend = *backend}, *reporter,
                     tried)
        .status();
  };
  ABSL_RETURN_IF_ERROR(At(sample.path, WalkPieces(program, sample.inputs, plain, try_piece)));
  std::ranges::copy(reporter->report().decisions, std::back_inserter(decisions));
  return tried;
}

class QuantizationSearch {
 public:
  QuantizationSearch(Trials& trials, const TriedLayers& tried, const Options& options)
      : trials_(trials), tried_(tried), options_(options) {
    const std::vector<size_t> all = trials.AllSamples();
    for (const size_t i : all) {
      const bool is_held_out =
          all.size() >= kFewestSamplesToHoldOut && i % kHoldOutEvery == kHoldOutEvery - 1;
      (is_held_out ? held_out_ : tuning_).push_back(i);
    }
  }

  // Returns what can be claimed for `selection`.
  absl::StatusOr<std::string> Choose(Selection& selection) {
    if (held_out_.empty()) {
      ABSL_ASSIGN_OR_RETURN(selection, Search(kShareOfBudgetWithFewSamples));
      return absl::StrCat("quant=auto: tuned on ", tuning_.size(),
                          tuning_.size() == 1 ? " sample" : " samples",
                          ", too few to hold any out (that takes ", kFewestSamplesToHoldOut,
                          "), so nothing is claimed about other inputs");
    }
    for (int rejections = 0;; ++rejections) {
      ABSL_ASSIGN_OR_RETURN(selection,
                            Search(rejections > kMostRejections ? 0 : std::ldexp(1, -rejections)));
      ABSL_ASSIGN_OR_RETURN(const TrialOutcome outcome, Try(selection, held_out_));
      const bool is_unquantized = std::ranges::count(selection, 0) == std::ssize(selection);
      // The held-out samples need the same margin for unseen ones.
      const bool has_room = trials_.goal().ShareUsedBy(outcome.losses) * kLeastMargin <= 1;
      if (!has_room && !is_unquantized && rejections <= kMostRejections) continue;
      return absl::StrCat(
          "quant=auto: tuned on ", tuning_.size(), " samples; on ", held_out_.size(),
          " others that were held out, ", trials_.goal().Describe(outcome.losses),
          rejections == 0 ? "" : absl::StrCat("; those rejected ", rejections, " earlier choices"));
    }
  }

 private:
  absl::StatusOr<TrialOutcome> Try(const Selection& selection, std::span<const size_t> samples) {
    Options options = options_;
    options.quant = tried_.QuantizationOf(selection, options_.quant);
    return trials_.Run(options, samples);
  }

  absl::StatusOr<Selection> Search(double allowed_share) {
    if (allowed_share == 0) return Selection(tried_.names.size(), 0);
    const auto share_of = [&](const Selection& selection) -> absl::StatusOr<double> {
      ABSL_ASSIGN_OR_RETURN(const TrialOutcome outcome, Try(selection, tuning_));
      return held_out_.empty() ? trials_.goal().ShareUsedBy(outcome.losses)
                               : ShareOnUnseenSamples(trials_.goal(), outcome);
    };
    ABSL_ASSIGN_OR_RETURN(SearchResult result,
                          SearchRecipe(tried_.trials, allowed_share, share_of));
    return std::move(result.selection);
  }

  Trials& trials_;
  const TriedLayers& tried_;
  const Options& options_;
  std::vector<size_t> tuning_;
  std::vector<size_t> held_out_;
};

}  // namespace

absl::StatusOr<TunedQuantization> TuneQuantization(const std::shared_ptr<const Program>& program,
                                                   const Options& cell, const DataSets& samples,
                                                   std::span<const Requirement> requirements,
                                                   const ShowActivity& show) {
  const Model model = ModelAccess::FromProgram(program);
  ABSL_ASSIGN_OR_RETURN(const CompiledModel compiled, model.Compile(cell));
  const Options options = TrialOptionsOf(cell, compiled.report().evidence);
  const Options plain = PlainOptionsOf(options);
  Options timed = cell;
  timed.poison_buffers = false;
  timed.dump_directory.clear();
  if (show) show("trying each scheme on each layer");
  TunedQuantization tuned;
  ABSL_ASSIGN_OR_RETURN(const DataSet first, samples.Read(0));
  ABSL_ASSIGN_OR_RETURN(const TriedLayers tried,
                        TryAllLayers(*program, timed, plain, first, tuned.decisions));
  Selection selection;
  if (!tried.names.empty()) {
    // The budget is for quantizing alone. A requirement is on all that the cell loses.
    Trials trials(model, samples, Goal(model.output_names(), requirements, cell.quant.error_budget),
                  requirements.empty() ? options : plain, show);
    ABSL_ASSIGN_OR_RETURN(tuned.decisions.emplace_back(),
                          QuantizationSearch(trials, tried, options).Choose(selection));
  }
  std::ranges::copy(tried.Explain(selection), std::back_inserter(tuned.decisions));
  tuned.quantization = tried.QuantizationOf(selection, cell.quant);
  return tuned;
}

}  // namespace gauntlet
