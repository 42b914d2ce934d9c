#include "engine/shape/guard.h"

#include "absl/strings/str_cat.h"

namespace gauntlet {

int64_t Evaluate(const Dim& dim, const Bindings& bindings) {
  if (dim.is_constant()) return dim.constant();
  return dim.Evaluate([&](const std::string& symbol) { return bindings.at(symbol); });
}

std::vector<int64_t> Evaluate(std::span<const Dim> dims, const Bindings& bindings) {
  std::vector<int64_t> values;
  values.reserve(dims.size());
  for (const Dim& dim : dims) values.push_back(Evaluate(dim, bindings));
  return values;
}

Condition Condition::Negated() const {
  if (relation == Relation::kLessEqual) return Less(right, left);
  return {left, relation == Relation::kEqual ? Relation::kNotEqual : Relation::kEqual, right};
}

bool Condition::Holds(const Bindings& bindings) const {
  const int64_t a = Evaluate(left, bindings);
  const int64_t b = Evaluate(right, bindings);
  return relation == Relation::kLessEqual ? a <= b : (a == b) == (relation == Relation::kEqual);
}

std::string Condition::ToString() const {
  static constexpr std::string_view kSigns[] = {" == ", " != ", " <= "};
  return absl::StrCat(left, kSigns[static_cast<int>(relation)], right);
}

}  // namespace gauntlet
