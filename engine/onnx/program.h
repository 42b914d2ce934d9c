// An ONNX model as something to run: pieces of graph, with host steps between them.

#ifndef ENGINE_ONNX_PROGRAM_H_
#define ENGINE_ONNX_PROGRAM_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/api/tensor.h"
#include "engine/ir/graph.h"
#include "engine/shape/shape_env.h"

namespace gauntlet {

// One axis of an input or output, as the model declares it. Both fields may be unset.
struct DeclaredAxis {
  std::optional<int64_t> size;
  std::string name;
};

struct DeclaredTensor {
  std::string name;
  std::optional<DType> dtype;                      // set for a model's own inputs
  std::optional<std::vector<DeclaredAxis>> shape;  // unset if even the rank is not declared
};

// A node that cannot be part of a graph, because its sizes or its branch depend on data.
struct GraphBreak {
  std::string node;
  std::string reason;
};

// Gives the importer the inputs whose values decide a shape. What it reads joins the plan's key.
class InputReader {
 public:
  virtual ~InputReader() = default;
  // The elements of an integer input of static shape. They may be symbols of the import's ShapeEnv.
  virtual absl::StatusOr<std::vector<Dim>> ReadSizes(int input) = 0;
  // The plan will be used for these exact contents only.
  virtual absl::StatusOr<Tensor> ReadConstant(int input) = 0;
};

struct Imported {
  Graph graph;  // has the piece's inputs and outputs, in order; empty if there is a break
  std::optional<GraphBreak> graph_break;
};

// A whole model, or a part of one that lies between graph breaks. Thread-safe. It lives as long as
// its program, so its address can key a cache.
class Piece {
 public:
  virtual ~Piece() = default;
  virtual std::span<const DeclaredTensor> inputs() const = 0;

  // Lowers the piece for inputs of these types, whose sizes are constants or symbols of `env`.
  // The graph is right for all sizes that meet the guards which `env` has afterwards.
  virtual absl::StatusOr<Imported> Import(std::span<const TensorType> input_types,
                                          InputReader& reader, ShapeEnv& env) const = 0;
};

// The reference evaluator, or a compiler and its back end.
class PieceRunner {
 public:
  virtual ~PieceRunner() = default;
  // Gives nothing, having run nothing, if importing the piece for these inputs met a break.
  virtual absl::StatusOr<std::optional<std::vector<Tensor>>> Run(
      const Piece& piece, std::span<const Tensor> inputs) = 0;
};

struct ProgramOptions {
  // Weights whose file is absent become seeded random values, computed where they are used.
  bool random_weights = false;
  // Matrices among the inputs that calls give in CSR form: see LoadOptions.
  std::vector<std::string> sparse_inputs;
};

// Immutable to its callers, and thread-safe.
class Program {
 public:
  // Lists all unsupported operators at once. External weights are mapped, not read.
  static absl::StatusOr<std::shared_ptr<const Program>> Load(const std::string& path,
                                                             const ProgramOptions& options = {});
  // `name` stands for the file in messages. There can be no external data.
  static absl::StatusOr<std::shared_ptr<const Program>> Parse(const std::string& bytes,
                                                              const std::string& name,
                                                              const ProgramOptions& options = {});

  virtual ~Program() = default;
  virtual const std::string& name() const = 0;
  // Without the initializers that old models also list as inputs.
  virtual std::span<const DeclaredTensor> inputs() const = 0;
  virtual std::span<const DeclaredTensor> outputs() const = 0;

  // The model as one piece. If it imports with no break, there is no need for Run.
  virtual const Piece& whole() const = 0;

  // Fails, naming the input and the axis, if these are not inputs that the model declares.
  virtual absl::Status CheckInputs(std::span<const DType> dtypes,
                                   std::span<const std::vector<int64_t>> shapes) const = 0;

  // Runs the model piece by piece, taking each break on the host and listing it once in `breaks`.
  virtual absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs,
                                                  PieceRunner& runner,
                                                  std::vector<GraphBreak>& breaks) const = 0;
};

}  // namespace gauntlet

#endif  // ENGINE_ONNX_PROGRAM_H_
