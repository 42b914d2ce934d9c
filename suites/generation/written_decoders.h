// Small decoders in ONNX's text syntax, which differ in how a layer keeps its keys and values.

#ifndef SUITES_GENERATION_WRITTEN_DECODERS_H_
#define SUITES_GENERATION_WRITTEN_DECODERS_H_

#include <memory>
#include <string>
#include <vector>

#include "engine/program/program.h"

namespace gauntlet {

inline constexpr int64_t kVocabulary = 53;
inline constexpr int64_t kPositionsOfDecoder = 1100;

// Each of two layers has `q#` [batch, 4, tokens, 32], and `k#` and `v#` with two heads, and must
// make `y#`, which is like `q#`. A '#' stands for the layer's number. There are the constants
// `zero`, `one`, `two`, `minus_one` and `end`, each an i64[1], and the rotary tables `cos` and
// `sin`.
struct Form {
  std::string name;
  std::string inputs;  // other than `ids`, `positions` and the caches, each followed by a comma
  std::string caches = "float[batch,2,past,32] pk#, float[batch,2,past,32] pv#";
  std::string presents = "float[] nk#, float[] nv#";
  std::string layer = "y#, nk#, nv# = Attention <is_causal = 1> (q#, k#, v#, , pk#, pv#)";
  std::string sizes = "batch,tokens";  // of `ids` and `positions`
};

std::shared_ptr<const Program> WrittenDecoder(const Form& form = {});

// The logits after token t are row t % rows of `table`, whatever came before.
std::shared_ptr<const Program> TableDecoder(const Tensor& table);

}  // namespace gauntlet

#endif  // SUITES_GENERATION_WRITTEN_DECODERS_H_
