// What one compilation knows about its symbols.

#ifndef ENGINE_SHAPE_SHAPE_ENV_H_
#define ENGINE_SHAPE_SHAPE_ENV_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/shape/dim.h"
#include "engine/shape/guard.h"
#include "engine/shape/saturating.h"

namespace gauntlet {

struct Bounds {
  int64_t low = 0;
  int64_t high = kUnbounded;
};

// Each symbol has bounds and a hint: its value in the call that caused the compilation. A question
// that the bounds cannot answer is answered by the hints, and the answer becomes a guard.
class ShapeEnv {
 public:
  // The caller sees to it that the symbol's values stay within `bounds`.
  Dim AddSymbol(const std::string& name, int64_t hint, Bounds bounds = {});

  // Says that one plan must serve every value of the symbol, as it must for the length of a cache.
  // Where a min or a max would do in place of a guard, lowerings then use that.
  void AvoidGuardsOn(const std::string& symbol) { unguarded_.push_back(symbol); }
  bool AvoidsGuardsOn(const Dim& dim) const;

  int64_t Hint(const Dim& dim) const { return Evaluate(dim, hints_); }
  const Bindings& hints() const { return hints_; }
  Bounds BoundsOf(const Dim& dim) const;

  // From bounds and guards alone; nothing means unknown.
  std::optional<bool> Prove(const Condition& condition) const;
  bool IsProven(const Condition& condition) const { return Prove(condition).value_or(false); }

  // Always answers, adding a guard if it has to.
  bool Decide(const Condition& condition, std::string_view origin);
  // For a choice between a way that needs the condition and one that always works: adds a guard
  // only if the condition holds.
  bool TryAssume(const Condition& condition, std::string_view origin) {
    return condition.Holds(hints_) && Decide(condition, origin);
  }
  // Pins `dim` to its hint.
  int64_t Specialize(const Dim& dim, std::string_view origin);

  // Uses the guarded equalities, and drops each min or max whose outcome is known.
  Dim Simplify(const Dim& dim) const;
  Shape Simplify(std::span<const Dim> shape) const;

  // In order: a later one may rely on an earlier one.
  const std::vector<Guard>& guards() const { return guards_; }

 private:
  Bounds BoundsOf(const Atom& atom) const;
  bool IsNonNegative(const Dim& dim, int depth) const;
  bool IsNonNegativeByCases(const Dim& dim, int depth) const;
  void Learn(const Condition& condition);
  void LearnZero(const Dim& dim);
  void LearnNonNegative(const Dim& dim);

  Bindings hints_;
  std::map<std::string, Bounds, std::less<>> bounds_;
  std::vector<std::string> symbols_;                // oldest first
  std::map<std::string, Dim, std::less<>> solved_;  // in terms of symbols that are not
  std::vector<Dim> non_negative_;
  std::vector<Dim> non_zero_;
  std::vector<Guard> guards_;
  std::vector<std::string> unguarded_;
};

}  // namespace gauntlet

#endif  // ENGINE_SHAPE_SHAPE_ENV_H_
