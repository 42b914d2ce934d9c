// The limits that a model's outputs must keep.

#ifndef ENGINE_COMPARE_GOAL_H_
#define ENGINE_COMPARE_GOAL_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/compare/loss.h"

namespace gauntlet {

struct Requirement {
  // From "OUTPUT:METRIC>=X" or "OUTPUT:METRIC<=X". Without "OUTPUT:" it is for every output.
  static absl::StatusOr<Requirement> Parse(std::string_view text);
  std::string ToString() const;

  bool AppliesTo(const std::string& output_name) const;
  bool IsMetBy(const Loss& loss) const;
  // Like "cosine<=0.9", which a better output would fail.
  bool AsksForWorse() const { return is_at_least != IsBetterWhenHigher(metric); }

  std::string output = "*";  // a name or a shell pattern
  Metric metric = Metric::kError;
  bool is_at_least = false;
  double limit = 0;
  bool is_default = false;  // and so not the user's
};

class Goal {
 public:
  // An output that no requirement applies to may have an error of `default_limit`.
  Goal(std::vector<std::string> output_names, std::span<const Requirement> requirements,
       double default_limit);

  const std::string& NameOf(size_t output) const { return names_[output]; }
  std::span<const Requirement> Of(size_t output) const { return requirements_[output]; }

  // For each output its error, and the other metrics if a requirement needs one.
  std::vector<Loss> Measure(std::span<const Tensor> actual, std::span<const Tensor> expected) const;

  bool IsMetBy(size_t output, const Loss& loss) const;
  bool IsMetBy(std::span<const Loss> losses) const;
  // How close the worst requirement is to its limit: 1 means at the limit. For every metric, this
  // grows roughly in proportion to the noise in the outputs.
  double ShareUsedBy(std::span<const Loss> losses) const;
  // That requirement's value: "output 'y' has cosine 0.998 (limit 0.99)".
  std::string Describe(std::span<const Loss> losses) const;

 private:
  std::vector<std::string> names_;
  std::vector<std::vector<Requirement>> requirements_;
};

// With as many digits as tell a cosine of 0.99996 from 1.
std::string ValueText(Metric metric, double value);

}  // namespace gauntlet

#endif  // ENGINE_COMPARE_GOAL_H_
