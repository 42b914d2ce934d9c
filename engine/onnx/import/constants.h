// A model's constants as values of a graph: dense, sparse, or random in place of absent ones.

#ifndef ENGINE_ONNX_IMPORT_CONSTANTS_H_
#define ENGINE_ONNX_IMPORT_CONSTANTS_H_

#include <optional>
#include <string>
#include <unordered_map>

#include "engine/ir/expr.h"
#include "engine/onnx/import/sparse_products.h"
#include "engine/onnx/read/model.h"

namespace gauntlet {

// A sparse constant is imported as an expression that would make it dense. A product looks through
// that expression and reads the non-zeros, so the expression is usually left unused. Throws
// GraphError.
class Constants {
 public:
  Constants(Builder& builder, std::shared_ptr<SharedValues> shared)
      : builder_(builder), shared_(std::move(shared)) {}

  // `id` is unique in the model; without one, the contents are hashed. `constant` outlives this.
  Value Add(const OnnxConstant& constant, const std::string& name, std::optional<OnnxId> id);

  // A matrix that arrives with each call, and that products then treat like a sparse constant.
  Expr AddCsr(const CsrInput& csr, const std::string& name);

  // Whether `x` is a sparse constant, perhaps transposed, reshaped or cast.
  bool IsSparse(const Expr& x) const;
  // x [.., K] times the transpose of w [N, K], which IsSparse.
  Expr SparseLinear(const Expr& x, const Expr& w, DType result) const;

  // Refuses a graph that would make a large sparse constant dense.
  void CheckNoneMadeDense(const Graph& graph) const;

 private:
  struct Sparse {
    std::string name;
    const OnnxConstant* constant = nullptr;
    std::optional<CsrInput> input;  // in place of a constant
  };

  Builder& builder_;
  const std::shared_ptr<SharedValues> shared_;
  std::unordered_map<uint64_t, Sparse> sparse_;  // by the hash of its kScatter
};

}  // namespace gauntlet

#endif  // ENGINE_ONNX_IMPORT_CONSTANTS_H_
