// The tables in which a decoder looks up its tokens and their positions. They bound what it takes.

#ifndef ENGINE_STATE_TABLES_H_
#define ENGINE_STATE_TABLES_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "engine/ir/graph.h"
#include "engine/shape/guard.h"

namespace gauntlet::state {

struct Table {
  std::string reader;  // the node that looks up in it
  int64_t size = 0;    // ids or positions, which start at 0
};

// The largest table of weights that the input `tokens` indexes, with no arithmetic on the way.
std::optional<Table> TokenTableOf(const Graph& graph, Value tokens);

// Whether the table has a row for each of the tokens of that sequence.
absl::Status CheckIds(const std::optional<Table>& table, std::span<const int64_t> tokens,
                      size_t sequence);

// The first table that a sequence outgrows at a past of `longest_past` or less. `graph` is a
// DecoderGraph's, and `hints` bind its symbols.
std::optional<Table> PositionTableOf(const Graph& graph, const Bindings& hints,
                                     int64_t longest_past);

// Binary search for the first number above `good` that `fails`. `bad` fails, and so does every
// number after the first that does.
template <typename Fails>
int64_t FirstThatFails(int64_t good, int64_t bad, Fails fails) {
  while (bad - good > 1) {
    const int64_t middle = good + (bad - good) / 2;
    (fails(middle) ? bad : good) = middle;
  }
  return bad;
}

}  // namespace gauntlet::state

#endif  // ENGINE_STATE_TABLES_H_
