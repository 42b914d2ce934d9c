// An ONNX model in plain form: checked, sorted, its local functions inlined and its names numbered.

#ifndef ENGINE_ONNX_READ_MODEL_H_
#define ENGINE_ONNX_READ_MODEL_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/program/outline.h"
#include "engine/types/declared.h"

namespace gauntlet {

// Unique in a model, subgraphs included.
using OnnxId = ValueId;
inline constexpr OnnxId kAbsent = -1;

struct OnnxGraph;

// A scalar is a list of one.
struct OnnxAttribute {
  std::vector<int64_t> ints;
  std::vector<double> floats;
  std::vector<std::string> strings;
  std::optional<Tensor> tensor;
  std::shared_ptr<const OnnxGraph> graph;
};

struct OnnxNode {
  std::string op;     // "Relu", or with its domain: "com.microsoft.QGemm"
  int opset = 0;      // of its domain
  std::string label;  // "node 'fc1' (Gemm)"
  std::vector<OnnxId> inputs;
  std::vector<OnnxId> outputs;
  std::vector<OnnxId> captures;  // what its subgraphs read from outside themselves
  std::map<std::string, OnnxAttribute, std::less<>> attributes;
  std::string proto;  // serialized, if the operator is lowered through its function body
};

struct OnnxGraph {
  std::vector<OnnxNode> nodes;
  std::vector<OnnxId> inputs;
  std::vector<OnnxId> outputs;
  std::vector<DeclaredTensor> declared_inputs;
  std::vector<DeclaredTensor> declared_outputs;
};

// An initializer or a Constant node.
struct OnnxConstant {
  enum class Kind : uint8_t { kDense, kSparse, kRandom, kShared };
  Kind kind = Kind::kDense;
  DType dtype = DType::kF32;
  std::vector<int64_t> shape;
  Tensor values;     // all of them, or the non-zeros
  Tensor positions;  // i64: where each non-zero lies in row-major order, ascending
  int shared_index = -1;
};

struct DefaultedInput {
  OnnxId id = kAbsent;
  DeclaredTensor declared;
};

struct OnnxModel {
  OnnxGraph graph;
  std::vector<std::string> names;  // by id
  std::unordered_map<OnnxId, OnnxConstant> constants;
  // Inputs of the main graph that have an initializer, and so are among the constants.
  std::vector<DefaultedInput> defaulted_inputs;
  std::vector<DeclaredTensor> shared_weights;  // by OnnxConstant::shared_index
};

}  // namespace gauntlet

#endif  // ENGINE_ONNX_READ_MODEL_H_
