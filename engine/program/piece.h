// A piece is a stretch of a program that is compiled as one graph.

#ifndef ENGINE_PROGRAM_PIECE_H_
#define ENGINE_PROGRAM_PIECE_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ir/graph.h"
#include "engine/program/outline.h"
#include "engine/shape/shape_env.h"
#include "engine/types/declared.h"

namespace gauntlet {

class Program;

// An operation that cannot be part of a graph, because its sizes or its branch depend on data.
struct GraphBreak {
  size_t position = 0;  // in its block
  std::string node;     // the operation's label
  std::string reason;
};

// Lets an import read the inputs whose values decide a shape. The plan then depends on what was
// read.
class InputReader {
 public:
  virtual ~InputReader() = default;

  // The elements of an integer input of static shape. They may be symbols of the import's ShapeEnv.
  virtual absl::StatusOr<std::vector<Dim>> ReadSizes(int input) = 0;
  // The plan will be used for these exact contents only.
  virtual absl::StatusOr<Tensor> ReadConstant(int input) = 0;
  // What the input holds in every call of this graph, if that is settled. It is then a constant.
  virtual std::optional<Tensor> FixedValueOf(int /*input*/) { return {}; }
  // Null if the program's shared weights cannot be read.
  virtual std::shared_ptr<SharedValues> shared_values() { return nullptr; }
};

struct Imported {
  Graph graph;  // has the piece's inputs and outputs, in order; empty if there is a break
  std::optional<GraphBreak> graph_break;  // the first one in the piece
};

// The operations of a block from `begin` up to `end`.
struct OperationRange {
  BlockId block = kMainBlock;
  size_t begin = 0;
  size_t end = 0;

  auto operator<=>(const OperationRange&) const = default;
};

// Immutable. It lives as long as its program, so its address can key a cache.
class Piece {
 public:
  // The whole program, with the program's own inputs and outputs.
  explicit Piece(const Program& program);
  // Takes what the range reads from outside, and gives what the rest of its block reads from it.
  Piece(const Program& program, const OperationRange& range);

  const OperationRange& range() const { return range_; }
  std::span<const DeclaredTensor> inputs() const { return inputs_; }
  const std::vector<ValueId>& input_ids() const { return input_ids_; }
  const std::vector<ValueId>& output_ids() const { return output_ids_; }
  // The inputs that can be freed once the piece has run.
  const std::vector<ValueId>& last_reads() const { return last_reads_; }

  // Builds the graph for inputs of these types, whose sizes are constants or symbols of `env`.
  // The graph is right for all sizes that meet the guards which `env` has afterwards.
  absl::StatusOr<Imported> Import(std::span<const TensorType> input_types, InputReader& reader,
                                  ShapeEnv& env) const;

 private:
  const Program& program_;
  OperationRange range_;
  std::vector<DeclaredTensor> inputs_;
  std::vector<ValueId> input_ids_;
  std::vector<ValueId> output_ids_;
  std::vector<ValueId> last_reads_;
};

}  // namespace gauntlet

#endif  // ENGINE_PROGRAM_PIECE_H_
