// A model seen as a decoder: how it passes its caches, and its graph in one standard form.

#ifndef ENGINE_STATE_DECODER_H_
#define ENGINE_STATE_DECODER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/ir/graph.h"
#include "engine/program/program.h"
#include "engine/shape/shape_env.h"
#include "engine/state/signature.h"
#include "engine/state/tables.h"

namespace gauntlet::state {

// The symbol for how many tokens of a sequence came before a call. It cannot clash with a model's
// own symbols, which are never in the same ShapeEnv.
inline constexpr char kPastSymbol[] = "past";

struct Decoder {
  const Program* program = nullptr;
  Signature signature;
  // A static cache has one length, and is written where an input says. Any other grows.
  bool is_static = false;
  // By input: the most entries that a cache keeps, if it drops the oldest.
  std::map<int, int64_t> windows;
  int64_t head_size = 0;  // for an open axis of a cache that is neither its batch nor its length
  int64_t capacity = 0;
  int64_t room = 0;    // positions in each cache; a call writes below this
  std::string logits;  // the name of that output, if it was given

  // The sequences in the model's own graph: one, unless it fixes more.
  int64_t sequences() const { return signature.sequences.value_or(1); }
};

// Everything here throws GraphError.

// A `capacity` of 0 takes the one that the model fixes.
Decoder DecoderOf(const Program& program, int64_t capacity);

struct DecoderGraph {
  // (tokens i64 [n, S], past i64 [n], caches..) -> (logits, the caches after the call..). Sizes
  // and positions may also use kPastSymbol, which then equals `past`.
  Graph graph;
  std::vector<std::optional<int64_t>> windows;  // by cache
  std::vector<std::string> unused_outputs;
  std::optional<Table> token_table;
};
inline constexpr int kInputsBeforeCaches = 2;

// For calls of `tokens` tokens. Guards are taken for the longest past that fits, unless one is
// given.
DecoderGraph ImportDecoder(const Decoder& decoder, const Dim& tokens, ShapeEnv& env,
                           std::optional<int64_t> typical_past = {});

// Of the model as it imports for one call.
std::optional<Table> TokenTableOf(const Decoder& decoder);

// For a decoder that does not import at its capacity: the largest one at which it does, if any.
std::optional<int64_t> LargestCapacityOf(Decoder decoder);

}  // namespace gauntlet::state

#endif  // ENGINE_STATE_DECODER_H_
