// The ways in which a GPU can do one step of a plan.

#ifndef ENGINE_BACKENDS_CUDA_LOWER_METHOD_H_
#define ENGINE_BACKENDS_CUDA_LOWER_METHOD_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/backends/cuda/lower/kernel_launch.h"
#include "engine/shape/guard.h"

namespace gauntlet::cuda {

// Whether a method gets only the kernel that is likely the quickest, or all that are worth timing.
enum class Candidates : uint8_t { kLikeliest, kAll };

// A step with dynamic sizes may have several, and each call takes the first that serves its sizes.
// A sort of n elements, for example, has {n <= 128: count, otherwise: a bitonic network}.
struct Method {
  enum class Kind : uint8_t {
    kLibraryCall,      // no kernel of ours
    kOneKernel,        // one launch does the whole step
    kInOrder,          // each kernel is launched in turn
    kDecodeThenGemm,   // the kernel decodes packed weights, and the library multiplies
    kConvAndEpilogue,  // cuDNN does both if it can, and otherwise the kernel follows it
    kSortPasses,       // the kernel is launched once for each of SortPasses
  };

  std::string path;  // such as "cublaslt:f16+bias"
  Kind kind = Kind::kLibraryCall;
  // For kOneKernel these are alternatives to time against each other, with the likely quickest
  // first.
  std::vector<KernelLaunch> kernels;
  std::optional<Condition> condition;  // none for a step's last method
  // If set, its kernels are compiled by the first call that uses this method.
  bool is_compiled_on_demand = false;
  // It would hold up the rest of its plan, so it waits however many cores are idle.
  bool is_slow_to_compile = false;

  bool Serves(const Bindings& sizes) const { return !condition || condition->Holds(sizes); }
};

// Drops the methods that constant sizes rule out, and has the rest compiled on demand. The last
// must have no condition.
std::vector<Method> FirstThatServes(std::vector<Method> methods);

// Chooses which of a step's methods are compiled with their plan after all. That is the one for the
// typical sizes, and with many cores the quick ones too, so that no later call stops for them.
void ChooseWhatToCompileNow(std::span<Method> methods, const Bindings& typical, int cores);

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_LOWER_METHOD_H_
