// Conditions on sizes, and the values that a call gives to symbols.

#ifndef ENGINE_SHAPE_GUARD_H_
#define ENGINE_SHAPE_GUARD_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/shape/dim.h"

namespace gauntlet {

using Bindings = std::map<std::string, int64_t, std::less<>>;

// Every symbol that is used must be bound.
int64_t Evaluate(const Dim& dim, const Bindings& bindings);
std::vector<int64_t> Evaluate(std::span<const Dim> dims, const Bindings& bindings);

struct Condition {
  enum class Relation : uint8_t { kEqual, kNotEqual, kLessEqual };
  Dim left;
  Relation relation = Relation::kEqual;
  Dim right;

  Condition Negated() const;
  bool Holds(const Bindings& bindings) const;
  std::string ToString() const;
  bool operator==(const Condition&) const = default;
};

inline Condition Equal(const Dim& a, const Dim& b) { return {a, Condition::Relation::kEqual, b}; }
inline Condition LessEqual(const Dim& a, const Dim& b) {
  return {a, Condition::Relation::kLessEqual, b};
}
inline Condition Less(const Dim& a, const Dim& b) { return LessEqual(a + 1, b); }

// Something that a plan assumes of the sizes it is called with.
struct Guard {
  Condition condition;
  std::string origin;  // the node or pass that needed it
};

}  // namespace gauntlet

#endif  // ENGINE_SHAPE_GUARD_H_
