// What each input of a decoder is for, going by its name, its type and its place.

#ifndef ENGINE_STATE_SIGNATURE_H_
#define ENGINE_STATE_SIGNATURE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/program/program.h"

namespace gauntlet::state {

// For a call that brings S tokens after P earlier ones.
enum class Role : uint8_t {
  kTokens,
  kMask,          // which keys exist; with four axes, which of them each query sees
  kPositions,     // P, P + 1, ..
  kPastLength,    // P
  kLastPosition,  // P + S - 1
  kTotalLength,   // P + S
  kZeros,
  kOnes,
  kCache,
};

struct DecoderInput {
  std::string name;
  Role role = Role::kTokens;
  DType dtype = DType::kI64;
  std::vector<DeclaredAxis> axes;
  // Of a cache. Where no axis is open, its length's axis is a guess.
  std::optional<int> batch_axis;
  int length_axis = 0;

  int rank() const { return static_cast<int>(axes.size()); }
};

struct Signature {
  std::vector<DecoderInput> inputs;
  // The sizes that the model fixes.
  std::optional<int64_t> sequences;
  std::optional<int64_t> tokens;

  bool Has(Role role) const;
};

// Throws GraphError for an input that has no role, and for a model with no tokens or no cache.
Signature SignatureOf(const Program& program);

}  // namespace gauntlet::state

#endif  // ENGINE_STATE_SIGNATURE_H_
