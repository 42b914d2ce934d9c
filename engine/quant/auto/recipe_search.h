// Picks a quantizer for each layer from times and errors.

#ifndef ENGINE_QUANT_AUTO_RECIPE_SEARCH_H_
#define ENGINE_QUANT_AUTO_RECIPE_SEARCH_H_

#include <functional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"

namespace gauntlet {

struct Trial {
  double seconds = 0;
  double error = 0;  // relative, of the layer's own output
};

// One per candidate, the same for every layer. The first is the layer as it is.
using LayerTrials = std::vector<Trial>;
// A candidate for each layer.
using Selection = std::vector<int>;

struct SearchResult {
  Selection selection;
  double error = 0;  // as measured on the whole model
};

// Whether the candidate is quicker than the layer as it is, by more than timing noise.
bool Gains(const LayerTrials& layer, int candidate);

// Returns the quickest selection found whose error, by `measure`, is within the budget.
//
// It considers the selections with the best trade of time against squared error, and each candidate
// applied alone. Measuring is slow, so it measures only a few. For the rest, it estimates the
// model's error as the root of the sum of the layers' squared errors.
absl::StatusOr<SearchResult> SearchRecipe(
    std::span<const LayerTrials> layers, double budget,
    const std::function<absl::StatusOr<double>(const Selection&)>& measure);

}  // namespace gauntlet

#endif  // ENGINE_QUANT_AUTO_RECIPE_SEARCH_H_
