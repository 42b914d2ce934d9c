// The oracle of states: a decoder on the reference, a token at a time, with its cache as tensors.

#ifndef SUITES_GENERATION_ORDINARY_CALLS_H_
#define SUITES_GENERATION_ORDINARY_CALLS_H_

#include <cstdint>
#include <vector>

#include "engine/program/program.h"

namespace gauntlet {

inline constexpr int64_t kSlots = 24;  // of a static cache that leaves its length open

// One sequence. It knows the inputs of this suite's models by their names.
class OrdinaryCalls {
 public:
  explicit OrdinaryCalls(const Program& program) : program_(program) {}

  // Gives the logits after the last token so far.
  const std::vector<float>& Append(const std::vector<int64_t>& tokens);

 private:
  Tensor InputFor(size_t index, int64_t token) const;

  const Program& program_;
  int64_t length_ = 0;
  std::vector<Tensor> caches_;
  std::vector<float> logits_;
};

}  // namespace gauntlet

#endif  // SUITES_GENERATION_ORDINARY_CALLS_H_
