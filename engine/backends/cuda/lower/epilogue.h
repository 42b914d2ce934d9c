// Writes what the kernel of a GEMM or convolution does with its result.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_EPILOGUE_H_
#define ENGINE_BACKENDS_CUDA_LOWER_EPILOGUE_H_

#include <string_view>

#include "engine/backends/cuda/lower/kernel_body.h"

namespace gauntlet::cuda {

// The result is a matrix whose columns are its last axis, and a chunk is `lanes` neighbouring
// columns. For relu(result + residual), with 64 columns and 8 lanes, the body starts:
//
//   const auto epilogue = [=](Index row, Index chunk) {
//     const Vector<U16, 8> v1 = *(Vector<U16, 8>*)(residual + 64 * row + 8 * chunk);
//     return [=](const Vector<U16, 8> result) {
//       .. *(Vector<U16, 8>*)(out + 64 * row + 8 * chunk) = {{..}};
//     };
//   };
//
// kernels/epilogue.cuh says why it has two parts. A step without an epilogue gets one that stores.
class Epilogue {
 public:
  explicit Epilogue(const Step& step);

  // Whether its loops can be cut into such chunks.
  bool Takes(int64_t lanes) const;
  int64_t instructions() const { return std::ssize(kernel_.instructions); }
  // Of arrays as large as the result, which come from memory and not from a cache.
  std::vector<Register> LargeLoads(const Plan& plan) const;

  // Declares `epilogue`. Add the call to the body, and then finish it.
  KernelBody StartBody(int lanes) const;
  // Declares `prefetch(row, chunk)`, which asks the cache for what those loads will read.
  void DeclarePrefetch(const Plan& plan, int lanes, KernelBody& body) const;
  static KernelLaunch Finish(KernelBody body, std::string_view name, std::string_view call,
                             const Dim& blocks, int threads, int64_t shared_bytes = 0);

 private:
  bool IsResult(const Instruction& instruction) const;
  bool LoadsEarly(const Instruction& instruction) const;
  std::vector<Dim> PointOf(KernelBody& body, int lanes) const;

  const View& result_;
  const Kernel kernel_;
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_EPILOGUE_H_
