// Integers that follow from an element's position, as formulas in its coordinates.

#ifndef ENGINE_PASSES_POSITION_FORMULAS_H_
#define ENGINE_PASSES_POSITION_FORMULAS_H_

#include <optional>
#include <utility>

#include "engine/indexing/indexing.h"
#include "engine/passes/rewriting.h"

namespace gauntlet {

// One element of a value. Its coordinates are formulas too.
struct Element {
  NodeView of;
  Coordinates at;

  Element Operand(int index) const { return {of[index], at}; }
};

// The variables are the loop variables of `extents`, and any that are added on the way. Work is
// bounded: after some thousands of steps, nothing more is known.
class PositionFormulas {
 public:
  PositionFormulas(Shape extents, const ShapeEnv& env) : extents_(std::move(extents)), env_(env) {}

  // Of a value that broadcasts to the extents.
  Element ElementOf(NodeView x) const;

  // For an integer, or a bool as 0 or 1.
  std::optional<Dim> FormulaOf(const Element& element);

  // The element that a movement or a gather picks. An unknown index becomes a new variable, so any
  // later proof holds for every element that could be picked.
  std::optional<Element> SourceOf(const Element& element);

  // Whether it is at least 0 at every position, or at none. Nothing if neither is proven.
  std::optional<bool> IsNonNegative(const Dim& formula) const;

  static bool HasVariables(const Dim& formula);

  // Counts a step, and says whether it may be taken.
  bool TakeStep() { return ++steps_ < kMostSteps; }

 private:
  static constexpr int kMostSteps = 2000;

  std::optional<Dim> OfMap(const Element& element);
  std::optional<Dim> OfConcat(const Element& element);
  std::optional<Dim> OfScan(const Element& element);
  Dim NewVariable(const Dim& extent);
  std::optional<Dim> LowestOf(Dim formula) const;

  Shape extents_;
  const ShapeEnv& env_;
  int steps_ = 0;
};

}  // namespace gauntlet

#endif  // ENGINE_PASSES_POSITION_FORMULAS_H_
