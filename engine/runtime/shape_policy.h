// Decides which sizes a new plan treats as symbols.

#ifndef ENGINE_RUNTIME_SHAPE_POLICY_H_
#define ENGINE_RUNTIME_SHAPE_POLICY_H_

#include <map>
#include <set>
#include <string>

#include "engine/runtime/variant.h"
#include "engine/types/options.h"

namespace gauntlet {

// Fails if a rule names no dimension of these inputs, or has empty bounds.
absl::Status CheckDimensionRules(const Options& options, std::span<const DeclaredTensor> inputs);

// Fails if a size is outside the bounds that its rule gives.
absl::Status CheckBounds(const Options& options, std::span<const DeclaredTensor> inputs,
                         std::span<const TensorRef> refs);

// For one piece. A dimension is identified by its declared name, or else by its input and axis. Two
// axes with one name share a symbol, until a call gives them different sizes.
class ShapePolicy {
 public:
  ShapePolicy(const Options& options, bool allows_symbols)
      : options_(options), allows_symbols_(allows_symbols) {}

  // These remember what they are shown: under `auto`, a size that has ever changed is a symbol.
  std::vector<TensorType> TypesOf(std::span<const DeclaredTensor> declared,
                                  std::span<const TensorRef> refs, ShapeEnv& env);
  Dim ElementOf(const DeclaredTensor& declared, size_t element, int64_t value, ShapeEnv& env);

  // From now on `auto` acts as `dynamic`.
  void GiveUpOnStatic() { has_given_up_ = true; }

 private:
  void UntieUnequalNamesakes(std::span<const DeclaredTensor> declared,
                             std::span<const TensorRef> refs);
  std::string DimensionOf(const DeclaredTensor& declared, size_t axis);
  Dim SizeOf(const std::string& dimension, const DimensionRule& rule, int64_t size, ShapeEnv& env);
  const std::string& SymbolOf(const std::string& dimension);

  const Options& options_;
  const bool allows_symbols_;
  bool has_given_up_ = false;
  std::map<std::string, int64_t> first_sizes_;
  std::set<std::string> changed_;
  std::set<std::string> untied_names_;
  std::map<std::string, std::string> symbols_;
};

}  // namespace gauntlet

#endif  // ENGINE_RUNTIME_SHAPE_POLICY_H_
