// These changes to a matrix file weaken it:
//
//   waivers, refusals       one that is new, covers more, lasts longer, or is no longer strict
//   exclude, axes, suites   a dropped suite or value, fewer allowed cells, or a weaker absent_gpu
//   needs, gpus             a need that is dropped or changed, or fewer GPUs
//   timeout, test_timeout   a longer one, or none
//   retries                 more
//   models, require         a dropped glob, or a requirement that is dropped or looser
//   check_flags             any change
//   tiers                   a dropped tier, or a suite dropped from one; less strength, groups,
//                           pin, when, must_run, budget or timing_rounds
//   limits                  a looser one
//   infrastructure          a new pattern
//   flakes_across           a new axis
//   main_branch             any change
//
// Rewording a condition is no change if it holds for the same cells. The base's file comes from
// --matrix, from git, or else from the base's run. If it cannot be read, whatever the head has
// counts as a weakening.

#include "matrix/gate/rule_changes.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "matrix/base/text.h"
#include "matrix/gate/conditions.h"
#include "matrix/history/metrics.h"
#include "matrix/spec/model_suite.h"

namespace gauntlet::matrix {
namespace {

template <typename Item>
const Item* Named(const std::vector<Item>& items, const std::string& name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  return found == items.end() ? nullptr : &*found;
}

bool HasName(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

bool Runs(const Tier& tier, const std::string& suite) {
  return tier.suites.empty() || HasName(tier.suites, suite);
}

std::string AsIn(const Cell& cell) { return cell.empty() ? "" : ", as in " + CellText(cell); }

std::string StrengthText(int strength) {
  return strength == kAllCells ? "all" : absl::StrCat(strength);
}

// Whether `wide` matches everything that `narrow` does. A `?` cannot stand for a `*`.
bool Covers(const std::string& wide, const std::string& narrow) {
  return wide == narrow || (!(absl::StrContains(wide, '?') && absl::StrContains(narrow, '*')) &&
                            MatchesGlob(wide, narrow));
}

class RuleComparer {
 public:
  RuleComparer(const Matrix& base, const Matrix& head) : base_(base), head_(head) {
    changes_.held = head;
  }

  RuleChanges Compare(const std::string& judged) {
    CompareWaivers();
    for (const Expectation& refusal : head_.refusals) IsCovered("refusal", refusal, base_.refusals);
    for (const Suite& suite : base_.suites) CompareSuite(suite);
    for (const Tier& tier : base_.tiers) {
      if (const Tier* now = Named(head_.tiers, tier.name)) {
        CompareTier(tier, *now);
      } else if (&tier != base_.tiers.data()) {
        Add("drops the tier ", tier.name);
      }
    }
    // The head's first tier is compared with the base's first, even under a new name. So is a new
    // tier that is being judged.
    CompareTier(base_.tiers.front(), head_.tiers.front());
    const Tier* now = Named(head_.tiers, judged);
    if (now != nullptr && Named(base_.tiers, judged) == nullptr)
      CompareTier(base_.tiers.front(), *now);
    CompareLimits();
    CompareTheRest();
    return std::move(changes_);
  }

 private:
  template <typename... Parts>
  void Add(const Parts&... parts) {
    std::string sentence = absl::StrCat("The head ", parts..., ".");
    if (!HasName(changes_.weakenings, sentence)) changes_.weakenings.push_back(std::move(sentence));
  }

  // Reports may be of any cell, whatever the suites are.
  std::vector<std::span<const Axis>> SpacesOfHead() const {
    std::vector<std::span<const Axis>> spaces = {head_.axes};
    std::set<std::vector<std::string>> seen = {NamesOf(head_.axes)};
    for (const Suite& suite : head_.suites) {
      if (seen.insert(NamesOf(suite.axes)).second) spaces.emplace_back(suite.axes);
    }
    return spaces;
  }

  bool IsCovered(std::string_view kind, const Expectation& now,
                 std::span<const Expectation> earlier) {
    std::vector<const Expectation*> alike;
    for (const Expectation& then : earlier) {
      if (Covers(then.test, now.test) && then.expires >= now.expires &&
          (now.strict || !then.strict))
        alike.push_back(&then);
    }
    for (const std::span<const Axis> axes : SpacesOfHead()) {
      std::vector<Expression> conditions = {WhereHolds(now.when, axes)};
      for (const Expectation* then : alike)
        conditions.push_back(Expression::Not(WhereHolds(then->when, axes)));
      if (!FindCellWhere(axes, std::move(conditions))) continue;
      Add(std::ranges::count(earlier, now.test, &Expectation::test) > 0 ? "widens the " : "adds a ",
          kind, " of '", now.test, "'", now.when_text.empty() ? "" : " when " + now.when_text,
          now.expires.empty() ? "" : " until " + now.expires, ": ", FirstLine(now.reason));
      return false;
    }
    return true;
  }

  void CompareWaivers() {
    std::vector<Expectation>& held = changes_.held.waivers = {};
    for (const Expectation& waiver : head_.waivers) {
      if (IsCovered("waiver", waiver, base_.waivers)) {
        held.push_back(waiver);
        continue;
      }
      std::ranges::copy_if(base_.waivers, std::back_inserter(held),
                           [&](const Expectation& then) { return Covers(waiver.test, then.test); });
    }
  }

  // The cells of a suite that both sides can name. An axis that only one has is at its default.
  static std::vector<Axis> SharedSpace(const Suite& then, const Suite& now) {
    std::vector<Axis> space;
    for (Axis axis : then.axes) {
      const Axis* other = FindAxis(now.axes, axis.name);
      std::erase_if(axis.values, [&](const std::string& value) {
        return other != nullptr && !HasName(other->values, value);
      });
      if (axis.values.empty()) return {};
      space.push_back(std::move(axis));
    }
    for (const Axis& axis : now.axes) {
      if (FindAxis(then.axes, axis.name) != nullptr) continue;
      const std::string& value =
          HasName(axis.values, axis.default_value) ? axis.default_value : axis.values[0];
      space.push_back({axis.name, {value}, value});
    }
    return space;
  }

  // A cell that the base allows the suite, and that meets `conditions`.
  std::optional<Cell> FindCellOfBase(const Suite& then, const Suite& now,
                                     std::vector<Expression> conditions) const {
    const std::vector<Axis> space = SharedSpace(then, now);
    if (space.empty() && !then.axes.empty()) return std::nullopt;
    conditions.push_back(WhereMayHold(then.when, then.axes));
    for (const Exclusion& exclusion : base_.exclusions)
      conditions.push_back(Expression::Not(WhereHolds(exclusion.when, then.axes)));
    return FindCellWhere(space, std::move(conditions));
  }

  void CompareValues(const Suite& then, const Suite& now) {
    for (const Axis& axis : then.axes) {
      const Axis* kept = FindAxis(now.axes, axis.name);
      std::vector<std::string> gone = axis.values;
      std::erase_if(gone, [&](const std::string& value) {
        return kept != nullptr ? HasName(kept->values, value) : value == axis.default_value;
      });
      if (!gone.empty())
        Add("drops ", axis.name, "=", absl::StrJoin(gone, ","), " from the suite ", then.name);
    }
  }

  void CompareModels(const Suite& then, const Suite& now) {
    for (const std::string& glob : then.models.globs) {
      const auto covers_it = [&](const std::string& other) { return Covers(other, glob); };
      if (std::ranges::none_of(now.models.globs, covers_it))
        Add("drops the models '", glob, "' from the suite ", then.name);
    }
    for (const std::string& text : then.models.requirements) {
      const auto implies_it = [&](const std::string& other) {
        return ModelRequirement::Parse(other)->Implies(*ModelRequirement::Parse(text));
      };
      if (std::ranges::none_of(now.models.requirements, implies_it))
        Add("drops or loosens the requirement '", text, "' of the suite ", then.name);
    }
    // A flag such as --tolerance or --keep-fp32 can pass what would fail.
    if (!then.models.globs.empty() && now.models.check_flags != then.models.check_flags)
      Add("changes `check_flags` of the suite ", then.name);
  }

  void CompareSuite(const Suite& then) {
    const Suite* now = Named(head_.suites, then.name);
    if (now == nullptr) return Add("drops the suite ", then.name);
    CompareValues(then, *now);
    CompareModels(then, *now);
    if (const auto cell =
            FindCellOfBase(then, *now, {Expression::Not(WhereMayHold(now->when, now->axes))}))
      Add("narrows `when` of the suite ", then.name, AsIn(*cell));
    for (const Exclusion& exclusion : head_.exclusions) {
      if (const auto cell = FindCellOfBase(then, *now, {WhereHolds(exclusion.when, now->axes)}))
        Add("excludes cells that the base allows", AsIn(*cell),
            exclusion.reason.empty() ? "" : ": " + FirstLine(exclusion.reason));
    }
    if (now->absent_gpu < then.absent_gpu) Add("weakens `absent_gpu` of the suite ", then.name);
    CompareDemands(then, *now);
    CompareTimeout("timeout", then.name, then.timeout_seconds, now->timeout_seconds);
    CompareTimeout("test_timeout", then.name, then.test_timeout_seconds, now->test_timeout_seconds);
    if (now->retries > then.retries)
      Add("raises `retries` of the suite ", then.name, " from ", then.retries, " to ",
          now->retries);
  }

  // Without them, a cell counts as `ran` on a machine that the base would not accept.
  void CompareDemands(const Suite& then, const Suite& now) {
    for (const auto& [name, need] : then.needs) {
      if (!now.needs.contains(name) || now.needs.at(name) != need)
        Add(now.needs.contains(name) ? "changes" : "drops", " the need of the suite ", then.name,
            " for ", name, " ", need);
    }
    int before = 0;
    int after = 0;
    const bool is_no_fewer =
        absl::SimpleAtoi(then.gpus, &before) &&
        (before == 0 || (absl::SimpleAtoi(now.gpus, &after) && after >= before));
    if (!then.gpus.empty() && then.gpus != now.gpus && !is_no_fewer)
      Add("changes `gpus` of the suite ", then.name, " from ", then.gpus, " to ",
          now.gpus.empty() ? "the default" : now.gpus);
  }

  // 0 stands for none.
  void CompareTimeout(std::string_view key, const std::string& suite, double then, double now) {
    if (then > 0 && (now == 0 || now > then))
      Add("loosens `", key, "` of the suite ", suite, " from ", FormatDuration(then), " to ",
          now == 0 ? "none" : FormatDuration(now));
  }

  void CompareCellsOfTier(const Tier& then, const Tier& now, const Suite& before,
                          const Suite& after) {
    const Expression planned = WhereMayHold(then.when, before.axes);
    if (const auto cell = FindCellOfBase(
            before, after, {planned, Expression::Not(WhereMayHold(now.when, after.axes))}))
      Add("narrows `when` of the tier ", now.name, AsIn(*cell));
    if (const auto cell = FindCellOfBase(before, after,
                                         {planned, WhereMayHold(then.must_run, before.axes),
                                          Expression::Not(WhereMayHold(now.must_run, after.axes))}))
      Add("loosens `must_run` of the tier ", now.name, AsIn(*cell));
  }

  // Covering every combination of as many axes as there are is covering all cells.
  static bool IsLower(int now, int then, size_t axes) {
    return now < then && std::cmp_less(now, axes);
  }

  void CompareSampling(const Tier& then, const Tier& now) {
    if (IsLower(now.strength, then.strength, base_.axes.size()))
      Add("lowers the strength of the tier ", now.name, " from ", StrengthText(then.strength),
          " to ", now.strength);
    for (const Group& group : then.groups) {
      const auto has_it = [&](const Group& other) {
        return !IsLower(other.strength, group.strength, group.axes.size()) &&
               std::ranges::all_of(
                   group.axes, [&](const std::string& axis) { return HasName(other.axes, axis); });
      };
      if (IsLower(now.strength, group.strength, group.axes.size()) &&
          std::ranges::none_of(now.groups, has_it))
        Add("lowers the strength of ", absl::StrJoin(group.axes, ", "), " in the tier ", now.name);
    }
    for (const Cell& pin : then.pins) {
      if (now.strength != kAllCells &&
          std::ranges::none_of(now.pins, [&](const Cell& other) { return Contains(other, pin); }))
        Add("no longer pins ", CellText(pin), " in the tier ", now.name);
    }
    if (now.budget_seconds > 0 &&
        (then.budget_seconds == 0 || now.budget_seconds < then.budget_seconds))
      Add("cuts the budget of the tier ", now.name, " to ", FormatDuration(now.budget_seconds));
    if (now.timing_rounds < then.timing_rounds)
      Add("lowers `timing_rounds` of the tier ", now.name, " to ", now.timing_rounds);
  }

  void CompareTier(const Tier& then, const Tier& now) {
    CompareSampling(then, now);
    for (const Suite& before : base_.suites) {
      const Suite* after = Named(head_.suites, before.name);
      if (after == nullptr || !Runs(then, before.name)) continue;
      if (Runs(now, before.name)) {
        CompareCellsOfTier(then, now, before, *after);
      } else {
        Add("drops the suite ", before.name, " from the tier ", now.name);
      }
    }
    if (base_.suites.empty())
      CompareCellsOfTier(then, now, {.axes = base_.axes}, {.axes = head_.axes});
  }

  void CompareLimits() {
    Limits both = base_.limits;
    both.insert(head_.limits.begin(), head_.limits.end());
    for (const auto& [metric, unused] : both) {
      const std::optional<double> then = LimitOf(base_.limits, metric);
      const std::optional<double> now = LimitOf(head_.limits, metric);
      if (!then || (now && *now <= *then)) continue;
      Add("loosens the limit of ", metric, absl::StrFormat(" from %g%% to ", 100 * *then),
          now ? absl::StrFormat("%g%%", 100 * *now) : "none");
      changes_.held.limits[metric] = *then;
    }
  }

  void CompareTheRest() {
    for (const std::string& pattern : head_.infrastructure) {
      if (std::ranges::none_of(base_.infrastructure, [&](const std::string& then) {
            return Covers("*" + then + "*", pattern);
          }))
        Add("adds the infrastructure pattern '", FirstLine(pattern), "'");
    }
    std::erase_if(changes_.held.flakes_across, [&](const std::string& axis) {
      if (HasName(base_.flakes_across, axis) || FindAxis(base_.axes, axis) == nullptr) return false;
      Add("lets flakes be known across ", axis);
      return true;
    });
    if (head_.main_branch != base_.main_branch)
      Add("changes `main_branch` from '", base_.main_branch, "' to '", head_.main_branch, "'");
  }

  const Matrix& base_;
  const Matrix& head_;
  RuleChanges changes_;
};

}  // namespace

RuleChanges CompareRules(const Matrix& base, const Matrix& head, const std::string& tier) {
  if (base.text == head.text) return {.held = head};
  return RuleComparer(base, head).Compare(tier);
}

}  // namespace gauntlet::matrix
