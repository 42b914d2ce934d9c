#include "engine/check/verdict.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "engine/check/tolerance.h"

namespace gauntlet {

Goal Criteria::GoalFor(std::vector<std::string> output_names, const Options& cell,
                       double own_tolerance) const {
  std::vector<Requirement> all = requirements;
  if (tolerance) all.push_back({.limit = *tolerance, .is_default = true});
  // If a cell loses nothing by design, only the second part of the verdict judges it.
  const double limit =
      IsLossy(cell) ? std::max(DefaultLossLimit(cell), 3 * own_tolerance) : HUGE_VAL;
  return {std::move(output_names), all, limit};
}

Failure::Failure(Part part, size_t data_set, std::string_view what)
    : part(part), data_set(data_set) {
  constexpr std::string_view kOpenings[] = {"the model is wrong", "the engine is wrong",
                                            "the loss is too large"};
  message = absl::StrCat(kOpenings[static_cast<int>(part)], ": ", what);
}

std::string_view NameOf(Failure::Part part) {
  constexpr std::string_view kNames[] = {"model", "engine", "loss"};
  return kNames[static_cast<int>(part)];
}

std::string DescribeExcess(const std::string& output, const Loss& loss, std::string_view limit_name,
                           double limit) {
  return absl::StrFormat("output '%s' has error %.3g, above the %s of %.3g; %s", output, loss.error,
                         limit_name, limit, loss.detail);
}

}  // namespace gauntlet
