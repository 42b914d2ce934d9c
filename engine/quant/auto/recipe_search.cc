#include "engine/quant/auto/recipe_search.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/types/status.h"

namespace gauntlet {
namespace {

constexpr double kLeastGain = 0.03;
constexpr int kMostMeasurements = 8;
constexpr double kShareThatIsEnough = 0.9;  // of the budget

struct Rated {
  Selection selection;
  double seconds = 0;
  double spread = 0;  // the root of the summed squares of the errors
};

// With `price` in seconds per unit of squared error, among the candidates that `allowed` lets in.
Selection Cheapest(std::span<const LayerTrials> layers, double price,
                   const std::function<bool(int)>& allowed) {
  Selection selection;
  for (const LayerTrials& layer : layers) {
    const auto cost = [&](int i) {
      return layer[i].seconds + price * layer[i].error * layer[i].error;
    };
    int best = 0;
    for (int i = 1; i < std::ssize(layer); ++i) {
      if (allowed(i) && Gains(layer, i) && cost(i) < cost(best)) best = i;
    }
    selection.push_back(best);
  }
  return selection;
}

std::vector<Rated> QuickestFirst(std::span<const LayerTrials> layers) {
  std::set<double> prices = {0};
  std::set<Selection> selections;
  for (const LayerTrials& layer : layers) {
    for (const Trial& a : layer) {
      for (const Trial& b : layer) {
        // Just past this price, the slower of the two wins.
        if (a.seconds < b.seconds && a.error > b.error)
          prices.insert(1.0001 * (b.seconds - a.seconds) / (a.error * a.error - b.error * b.error));
      }
    }
  }
  for (const double price : prices)
    selections.insert(Cheapest(layers, price, [](int) { return true; }));
  for (int only = 1; only < std::ssize(layers.front()); ++only)
    selections.insert(Cheapest(layers, 0, [&](int i) { return i == only; }));

  std::vector<Rated> rated;
  for (const Selection& selection : selections) {
    Rated& entry = rated.emplace_back(selection);
    for (size_t i = 0; i < layers.size(); ++i) {
      entry.seconds += layers[i][selection[i]].seconds;
      entry.spread = std::hypot(entry.spread, layers[i][selection[i]].error);
    }
  }
  std::ranges::stable_sort(rated, {}, &Rated::seconds);
  return rated;
}

}  // namespace

bool Gains(const LayerTrials& layer, int candidate) {
  return layer[candidate].seconds < (1 - kLeastGain) * layer[0].seconds &&
         std::isfinite(layer[candidate].error);
}

absl::StatusOr<SearchResult> SearchRecipe(
    std::span<const LayerTrials> layers, double budget,
    const std::function<absl::StatusOr<double>(const Selection&)>& measure) {
  SearchResult best{Selection(layers.size(), 0)};
  if (layers.empty()) return best;
  std::vector<Rated> open = QuickestFirst(layers);
  std::erase_if(open, [&](const Rated& rated) { return rated.selection == best.selection; });
  double error_per_spread = 0;
  bool has_hit = false;
  for (int measured = 0; measured < kMostMeasurements && !open.empty(); ++measured) {
    auto next = std::ranges::find_if(
        open, [&](const Rated& rated) { return rated.spread * error_per_spread <= budget; });
    // Layers' errors add up only roughly as predicted. So after two tries it falls back on
    // bisection.
    if (measured >= 2) {
      const auto middle = open.begin() + std::ssize(open) / 2;
      next = has_hit || next == open.end() ? middle : std::max(next, middle);
    }
    if (next == open.end()) --next;
    const Rated tried = *next;
    ABSL_ASSIGN_OR_RETURN(const double error, measure(tried.selection));
    error_per_spread =
        std::isfinite(error) ? error / std::max(tried.spread, 1e-12) : 2 * budget / tried.spread;
    if (error <= budget) {
      best = {tried.selection, error};
      has_hit = true;
      if (error >= kShareThatIsEnough * budget) break;
      open.erase(next, open.end());
    } else {
      std::erase_if(open, [&](const Rated& rated) { return rated.spread >= tried.spread; });
    }
  }
  return best;
}

}  // namespace gauntlet
