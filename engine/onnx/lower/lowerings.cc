#include "engine/onnx/lower/lowerings.h"

#include "absl/base/no_destructor.h"

namespace gauntlet {

const LoweringTable& AllLowerings() {
  static const absl::NoDestructor<LoweringTable> table([] {
    using namespace lower;  // NOLINT(google-build-using-namespace)
    LoweringTable all;
    for (auto* family : {Attentions,
                         ControlFlows,
                         Convolutions,
                         DataDependent,
                         Elementwise,
                         Generators,
                         Indexing,
                         LinearAttentions,
                         Movement,
                         Normalizations,
                         OrtAttentions,
                         OrtFusions,
                         OrtGroupQueryAttention,
                         OrtPackedWeights,
                         OrtQuantized,
                         Packing,
                         Pools,
                         Products,
                         Quantization,
                         Recurrences,
                         Reductions,
                         Resizing,
                         Sampling,
                         Sequences,
                         Signals}) {
      all.merge(family());
    }
    return all;
  }());
  return *table;
}

const Lowering* FindLowering(std::string_view op) {
  const auto found = AllLowerings().find(op);
  return found == AllLowerings().end() ? nullptr : &found->second;
}

bool HasLowering(std::string_view op) { return FindLowering(op) != nullptr; }

}  // namespace gauntlet
