#include "engine/tune/wide_layers.h"

#include <algorithm>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/tune/layer_costs.h"

namespace gauntlet {
namespace {

using LayerNames = std::vector<std::string>;

constexpr int kMostTrialsOfDropping = 32;

class WideLayerSearch {
 public:
  WideLayerSearch(Trials& trials, const Options& options, const LayerNames& layers)
      : trials_(trials), options_(options), layers_(layers), samples_(trials.AllSamples()) {}

  absl::StatusOr<WideLayers> Run() {
    ABSL_ASSIGN_OR_RETURN(outcome_, Try({}));
    if (IsMet(outcome_)) return WideLayers{.decision = "no layer needs it"};
    ABSL_ASSIGN_OR_RETURN(const TrialOutcome all, Try(layers_));
    if (!IsMet(all)) {
      return WideLayers{.decision = "no set of layers is enough: with all of them in fp32, " +
                                    trials_.goal().Describe(all.losses)};
    }
    const bool had_quantized = !outcome_.quantizes_nothing;
    ABSL_RETURN_IF_ERROR(AddCostliest());
    ABSL_RETURN_IF_ERROR(DropNeedless());
    // The cell would pass in the name of a setting that it no longer has.
    if (kept_.size() == layers_.size() || (had_quantized && outcome_.quantizes_nothing)) {
      return WideLayers{.decision =
                            "no set of layers is enough, short of all that the setting applies to"};
    }
    return WideLayers{kept_, absl::StrCat("keeps ", kept_.size(), " of ", layers_.size(),
                                          " layers ('", absl::StrJoin(kept_, "', '"), "'); then ",
                                          trials_.goal().Describe(outcome_.losses))};
  }

 private:
  Options Keeping(const LayerNames& kept) const {
    Options options = options_;
    options.keep_fp32.insert(options.keep_fp32.end(), kept.begin(), kept.end());
    return options;
  }
  absl::StatusOr<TrialOutcome> Try(const LayerNames& kept) {
    return trials_.Run(Keeping(kept), samples_);
  }
  bool IsMet(const TrialOutcome& outcome) const { return trials_.goal().IsMetBy(outcome.losses); }

  LayerNames Others() const {
    LayerNames others = layers_;
    std::erase_if(others,
                  [&](const std::string& layer) { return std::ranges::count(kept_, layer) > 0; });
    return others;
  }

  // Layers are ranked on the worst sample, and again on another once that one is mended.
  absl::Status AddCostliest() {
    std::optional<LayerCosts> costs;
    size_t sample = 0;
    while (!IsMet(outcome_) && kept_.size() < layers_.size()) {
      if (!costs || (outcome_.shares[sample] <= 1 && outcome_.worst_sample != sample)) {
        sample = outcome_.worst_sample;
        ABSL_ASSIGN_OR_RETURN(costs, LayerCosts::Start(trials_, Keeping(kept_), Others(), sample));
      }
      // Trying all samples takes longest, so the set grows by half each time.
      for (size_t more = std::max<size_t>(1, kept_.size() / 2); more > 0; --more) {
        ABSL_ASSIGN_OR_RETURN(const std::optional<LayerCost> next, costs->Next());
        if (!next) {
          std::ranges::copy(Others(), std::back_inserter(kept_));
          break;
        }
        kept_.push_back(next->layer);
      }
      ABSL_ASSIGN_OR_RETURN(outcome_, Try(kept_));
    }
    return absl::OkStatus();
  }

  // Tries dropping the cheapest layers first, in batches that shrink to single layers.
  absl::Status DropNeedless() {
    int trials = 0;
    for (int64_t run = std::max<int64_t>(1, std::ssize(kept_) / 4); run > 0; run /= 2) {
      for (int64_t end = std::ssize(kept_); end > 0 && std::ssize(kept_) > run; end -= run) {
        if (++trials > kMostTrialsOfDropping) return absl::OkStatus();
        LayerNames fewer = kept_;
        fewer.erase(fewer.begin() + std::max<int64_t>(0, end - run), fewer.begin() + end);
        ABSL_ASSIGN_OR_RETURN(TrialOutcome outcome, Try(fewer));
        if (!IsMet(outcome)) continue;
        kept_ = std::move(fewer);
        outcome_ = std::move(outcome);
      }
    }
    return absl::OkStatus();
  }

  Trials& trials_;
  const Options& options_;
  const LayerNames& layers_;
  const std::vector<size_t> samples_;
  LayerNames kept_;       // the costliest first
  TrialOutcome outcome_;  // with those
};

}  // namespace

absl::StatusOr<WideLayers> ChooseWideLayers(Trials& trials, const Options& options,
                                            const std::vector<std::string>& layers) {
  ABSL_ASSIGN_OR_RETURN(WideLayers wide, WideLayerSearch(trials, options, layers).Run());
  wide.decision.insert(0, "keep-fp32 auto: ");
  return wide;
}

}  // namespace gauntlet
