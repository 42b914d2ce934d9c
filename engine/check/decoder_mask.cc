#include "engine/check/decoder_mask.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace gauntlet {
namespace {

bool IsNamedLike(const DeclaredTensor& input, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return absl::StrContainsIgnoreCase(input.name, word); });
}

// The first open axis that is not the batch, and else the usual place.
size_t LengthAxisOf(const std::vector<DeclaredAxis>& cache, const DeclaredAxis& batch) {
  for (size_t axis = 0; axis < cache.size(); ++axis) {
    const bool is_batch = (axis == 0 && !absl::StrContainsIgnoreCase(cache[0].name, "past")) ||
                          (!batch.name.empty() && cache[axis].name == batch.name);
    if (!cache[axis].size && !is_batch) return axis;
  }
  return cache.size() - 2;
}

}  // namespace

std::optional<MaskParts> PartsOfMask(const Program& program, const InputAxis& keys) {
  const DeclaredTensor& mask = *keys.input;
  if (!IsNamedLike(mask, {"mask"}) || IsNamedLike(mask, {"encoder", "cross"}) || keys.axis == 0 ||
      keys.axis + 1 != mask.shape->size())
    return {};
  MaskParts parts;
  for (const DeclaredTensor& input : program.inputs()) {
    if (!input.shape || input.shape->size() < 2 || IsNamedLike(input, {"mask", "encoder", "cross"}))
      continue;
    // A name in common says that the mask is as long as that, as for a static cache.
    const std::string& name = keys.declared().name;
    if (!name.empty() && std::ranges::count(*input.shape, name, &DeclaredAxis::name) > 0) return {};
    if (input.shape->size() >= 3 && IsNamedLike(input, {"past", "cache", "key", "kv"})) {
      if (parts.past.input == nullptr)
        parts.past = {&input, LengthAxisOf(*input.shape, mask.shape->front())};
    } else if (parts.tokens.input == nullptr) {
      parts.tokens = {&input, 1};
    }
  }
  if (parts.past.input == nullptr || parts.tokens.input == nullptr) return {};
  return parts;
}

}  // namespace gauntlet
