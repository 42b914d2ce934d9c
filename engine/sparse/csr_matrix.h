// A constant sparse matrix on the host.

#ifndef ENGINE_SPARSE_CSR_MATRIX_H_
#define ENGINE_SPARSE_CSR_MATRIX_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/ir/builder.h"

namespace gauntlet {

// The w [rows, columns] of a kLinear. Functions here throw GraphError.
struct CsrMatrix {
  DType dtype = DType::kF32;
  int64_t columns = 0;
  std::vector<int64_t> offsets;
  std::vector<int64_t> indices;
  std::vector<double> values;

  int64_t rows() const { return std::ssize(offsets) - 1; }
  double density() const {
    return static_cast<double>(values.size()) / static_cast<double>(rows() * columns);
  }
};

// The operand of a kSparseLinear, if it is a float weight.
std::optional<CsrMatrix> SparseOperandOf(const Graph& graph, const Node& product);

// The weight of a kLinear, if at most that share of it is not zero. A sample spares reading the
// weights that are plainly dense.
std::optional<CsrMatrix> MostlyZeroWeightOf(const Graph& graph, const Node& linear,
                                            double highest_density);

// x [.., columns] times the matrix's transpose, as a step of its own or within a fused kernel.
Value CsrProduct(Builder& builder, Value x, const CsrMatrix& matrix);
Value UnrolledProduct(Builder& builder, Value x, const CsrMatrix& matrix);

Value DenseWeight(Builder& builder, const CsrMatrix& matrix);

}  // namespace gauntlet

#endif  // ENGINE_SPARSE_CSR_MATRIX_H_
