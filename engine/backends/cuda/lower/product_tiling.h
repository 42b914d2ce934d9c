// How kernels/product_wgmma.cuh divides a product, and which way is likely the quickest.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_PRODUCT_TILING_H_
#define ENGINE_BACKENDS_CUDA_LOWER_PRODUCT_TILING_H_

#include <vector>

#include "engine/backends/cuda/lower/conv_geometry.h"
#include "engine/target/target.h"

namespace gauntlet::cuda {

// A matmul is a convolution with no axes.
struct ProductSizes {
  ConvGeometry geometry;
  int64_t groups = 1;

  int64_t depth() const { return geometry.taps() * geometry.channels; }
  // How many slices of depth 16 one step has.
  int64_t Slices() const;
};

struct ProductTiling {
  int64_t rows = 0, columns = 0;
  // A block then has tiles of one column alone, and loads their weights once.
  bool keeps_weights = false;
  int64_t shared_taps = 1;

  ConvGeometry
      gathered;  // as the copies see it: with shared taps, a line has one tap and its padding
  int64_t copied_rows = 0;
  int64_t steps = 0;  // of one tile
  int64_t stages = 0;
  int64_t shared_bytes = 0;
  Dim blocks;
  int64_t cycles = 0;  // a rough estimate
};

// Whether the copy engine can gather these windows.
bool FitsCopyEngine(const ConvGeometry& geometry);

// The likely quickest first.
std::vector<ProductTiling> TilingsOf(const ProductSizes& sizes, const Target& target,
                                     const Bindings& hints);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_PRODUCT_TILING_H_
