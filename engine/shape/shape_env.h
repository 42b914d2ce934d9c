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

// Answers the compiler's questions about sizes, and remembers what it assumed.
//
// Each symbol has bounds, and a *hint*: its value in the call that is being compiled. If the bounds
// cannot settle a question, Decide takes the answer that is true for the hints, and records it as a
// *guard*. The finished plan serves exactly the calls that meet all its guards.
//
// For a symbol n >= 0 whose hint is 8, in this order:
//
//   question                   answer      new guard
//   Prove(n <= 2*n)            true
//   Prove(n == 1)              unknown
//   Decide(n == 1)             false       n != 1
//   Decide(n <= 128)           true        n <= 128
//   Prove(n <= 200)            true                     (follows from the guard above)
//   Simplify(min(n, 512))      n
//
// That plan also serves n = 100. A call with n = 1 or n = 129 gets a new plan.
//
// To prove a <= b, it shows that b - a is not negative. It tries the bounds first, then each fact
// learned from a guard, and then splits a min, max or floordiv into cases. A proof may fail to be
// found, which only costs a guard.
class ShapeEnv {
 public:
  // The caller must ensure that the symbol's values stay within `bounds`.
  Dim AddSymbol(const std::string& name, int64_t hint, Bounds bounds = {});

  // Marks a symbol whose every value one plan must serve, such as the length of a cache. Lowerings
  // then use a min or a max where they would otherwise add a guard.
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
  // For choosing between a fast way that needs the condition and a general way. It adds a guard
  // only if the condition holds, since the general way is right for any sizes.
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
  std::map<std::string, Dim, std::less<>> solved_;  // each in terms of unsolved symbols
  std::vector<Dim> non_negative_;
  std::vector<Dim> non_zero_;
  std::vector<Guard> guards_;
  std::vector<std::string> unguarded_;
};

}  // namespace gauntlet

#endif  // ENGINE_SHAPE_SHAPE_ENV_H_
