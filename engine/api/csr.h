// Sparse matrices for the inputs that LoadOptions::sparse_inputs names.
//
// The functions are thread-safe. Their results own their memory, and keep nothing of the arguments.

#ifndef ENGINE_API_CSR_H_
#define ENGINE_API_CSR_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "engine/api/tensor.h"

namespace gauntlet {

// Three inputs of a call, in this order.
struct Csr {
  Tensor offsets;  // i32 [rows + 1]
  Tensor columns;  // i32, ascending within each row
  Tensor values;
};

// Entries may come in any order, and repeated ones add up. An index out of range, or offsets that
// do not ascend from 0 to the number of values, are an error that names the entry.
absl::StatusOr<Csr> CsrFromCoordinates(int64_t height, int64_t width, std::span<const int64_t> rows,
                                       std::span<const int64_t> columns, const Tensor& values);
absl::StatusOr<Csr> CsrFromOffsets(int64_t width, std::span<const int64_t> offsets,
                                   std::span<const int64_t> columns, const Tensor& values);

}  // namespace gauntlet

#endif  // ENGINE_API_CSR_H_
