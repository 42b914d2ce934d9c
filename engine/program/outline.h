// The data flow of a program: enough to cut it into pieces. What an operation computes is known
// only to the front end.

#ifndef ENGINE_PROGRAM_OUTLINE_H_
#define ENGINE_PROGRAM_OUTLINE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/types/declared.h"

namespace gauntlet {

// Unique in a program.
using ValueId = int32_t;

struct Operation {
  std::string label;           // "node 'fc1' (Gemm)"
  std::vector<ValueId> reads;  // with what its blocks read from outside, and without constants
  std::vector<ValueId> writes;
  // Set if the model allows a runtime to round this operation's operands to a narrower type.
  std::optional<DType> may_round_to;
};

// Operations in the order that they run: the program's main part, a branch, or the body of a loop.
struct Block {
  std::vector<Operation> operations;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

using BlockId = int;
inline constexpr BlockId kMainBlock = 0;

struct Outline {
  std::vector<Block> blocks;             // by BlockId
  std::vector<std::string> value_names;  // by ValueId
  std::vector<DeclaredTensor> inputs;    // of the main block
  std::vector<DeclaredTensor> outputs;
  // Inputs that are not among `inputs`, because their defaults stand in for them.
  std::vector<std::string> defaulted_inputs;
  std::vector<DeclaredTensor> shared_weights;  // with every size
};

}  // namespace gauntlet

#endif  // ENGINE_PROGRAM_OUTLINE_H_
