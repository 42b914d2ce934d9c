// What a back end can do, and what pays on its device. The compiler asks nothing else of it.

#ifndef ENGINE_BACKENDS_CAPABILITIES_H_
#define ENGINE_BACKENDS_CAPABILITIES_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "engine/base/scaling.h"
#include "engine/types/tensor.h"

namespace gauntlet {

struct Plan;
struct Step;

// Where `sparse=auto` finds a sparse form quicker than a dense GEMM. The defaults are a CPU's.
struct SparseCosts {
  // The density up to which CSR wins over a GEMM in f32, and over one in 16 bits or TF32.
  double csr_density = 0.01;
  double csr_density_against_narrow_gemm = 0.01;
  // In elements. A dense product with a smaller matrix takes no longer than CSR's launches.
  int64_t smallest_matrix_worth_csr = 0;
  // Whether a kernel with a small pattern's non-zeros written out wins.
  bool unrolling_pays = false;
};

// The defaults are the minimum for a back end: fused kernels, scatters, scans and sorts, at static
// sizes. The compiler expresses everything else in those.
struct Capabilities {
  bool symbolic_shapes = false;

  // Pairs of operand and result type.
  std::set<std::pair<DType, DType>> gemm_types;
  int gemm_batch_axes = 1;
  bool gemm_epilogues = false;  // bias, relu and gelu_tanh
  // Whether running Step::epilogue inside the step is quicker than running it as a kernel
  // afterwards. Null if the back end takes no epilogues.
  std::function<bool(const Plan& plan, const Step& step)> takes_epilogue;
  std::set<Scaling> gemm_scalings;
  std::set<DType> packed_gemm_types;  // of the activations
  // Likewise for Scaling::kGroups. The scales and zeros may have any type but f64.
  std::set<DType> grouped_gemm_types;
  // Whether that step reads weights where the model's file has them, and decodes a tile at a time.
  // It then needs no scratch, and merging two products would only copy their weights.
  bool decodes_weights_in_tiles = false;
  std::set<DType> conv_types;
  std::set<DType> sparse_types;
  // Why sparse tensor cores cannot multiply this type, or nothing if they can. Asking may load a
  // library. Null if the back end has no such step on any device.
  std::function<std::optional<std::string>(DType operand)> why_no_compressed_gemm;
  // Null if there is no attention step at all.
  std::function<bool(DType dtype, int64_t key_size, int64_t value_size)> has_attention;
  // Whether that step takes a band, spans, a cap and the tiles of its mask.
  bool attention_has_structure = false;
  // Whether it takes Plan::in_place, and kernels whose stores have a position and a predicate.
  bool updates_in_place = false;
  // Whether its sort step can give just the first positions, for less than sorting costs.
  bool sort_selects = false;
  // Rows of a reduction that keep the device busy; fewer and longer ones are split.
  int64_t parallel_rows = 1;

  // Whether GEMMs and convolutions can round f32 operands to TF32.
  bool has_tf32 = false;
  // Whether GEMM and attention steps can write rows that lie apart, as in a concatenation.
  bool writes_strided_rows = false;
  // Whether 16-bit and TF32 convolutions are quicker with their channels last.
  bool prefers_channels_last = false;
  // Whether a linear layer's 16-bit weight should be dense along K, even if that takes a copy.
  bool prefers_weights_by_rows = false;
  // Whether a quantized weight that no step can read stays packed, to be decoded at each call. That
  // saves memory, and costs time.
  bool keeps_weights_packed = false;
  // Whether the report should name an op that has no step here. Users expect a GPU to have one for
  // each, and a CPU not to.
  bool reports_missing_steps = false;
  SparseCosts sparse_costs;
};

}  // namespace gauntlet

#endif  // ENGINE_BACKENDS_CAPABILITIES_H_
