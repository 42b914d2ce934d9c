// The IR as text, for dumps and for tests of passes:
//
//   symbol batch = 2
//   %x = input f32[batch,4]
//   %w = constant f32[1,4] values=[1,2,3,4]
//   %y = linear(%x, %w) f32[batch,1] fn=relu
//   %z = mul(%y, 0.5)  # a comment
//   return %z
//
// A symbol's number is its hint. Attributes at their defaults are left out. In written text a type
// may be left out where it follows from the operands, and a scalar function broadcasts its operands
// and takes numbers among them.

#ifndef ENGINE_IR_TEXT_H_
#define ENGINE_IR_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ir/graph.h"
#include "engine/shape/shape_env.h"

namespace gauntlet {

struct TextOptions {
  // Larger constants are written without their values, and parse as zeros.
  int64_t max_elements = 64;
  bool origins = false;  // as comments
};

std::string GraphText(const Graph& graph, const ShapeEnv& env, const TextOptions& options = {});

// Adds the text's symbols to `env`. An error names the line.
absl::StatusOr<Graph> ParseGraph(std::string_view text, ShapeEnv& env);

}  // namespace gauntlet

#endif  // ENGINE_IR_TEXT_H_
