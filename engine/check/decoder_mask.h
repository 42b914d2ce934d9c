// A decoder's mask is as long as its past plus its new tokens. Models seldom declare that.

#ifndef ENGINE_CHECK_DECODER_MASK_H_
#define ENGINE_CHECK_DECODER_MASK_H_

#include <cstddef>
#include <optional>

#include "engine/program/program.h"

namespace gauntlet {

struct InputAxis {
  const DeclaredTensor* input = nullptr;
  size_t axis = 0;

  const DeclaredAxis& declared() const { return (*input->shape)[axis]; }
};

struct MaskParts {
  InputAxis past;
  InputAxis tokens;
};

// The two axes whose sizes add up to that of `keys`, if that is the length of a decoder's mask.
std::optional<MaskParts> PartsOfMask(const Program& program, const InputAxis& keys);

}  // namespace gauntlet

#endif  // ENGINE_CHECK_DECODER_MASK_H_
