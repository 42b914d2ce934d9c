// The table of operators that are lowered directly. Any other goes through ONNX's function body.

#ifndef ENGINE_ONNX_LOWER_LOWERINGS_H_
#define ENGINE_ONNX_LOWER_LOWERINGS_H_

#include <map>
#include <string_view>

#include "engine/onnx/import/lowering.h"

namespace gauntlet {

using LoweringTable = std::map<std::string_view, Lowering>;

const LoweringTable& AllLowerings();
const Lowering* FindLowering(std::string_view op);
bool HasLowering(std::string_view op);

namespace lower {

// One file each.
LoweringTable Attentions();
LoweringTable ControlFlows();
LoweringTable Convolutions();
LoweringTable DataDependent();
LoweringTable Elementwise();
LoweringTable Generators();
LoweringTable Indexing();
LoweringTable LinearAttentions();
LoweringTable Movement();
LoweringTable Normalizations();
LoweringTable OrtAttentions();
LoweringTable OrtFusions();
LoweringTable OrtGroupQueryAttention();
LoweringTable OrtPackedWeights();
LoweringTable OrtQuantized();
LoweringTable Packing();
LoweringTable Pools();
LoweringTable Products();
LoweringTable Quantization();
LoweringTable Recurrences();
LoweringTable Reductions();
LoweringTable Resizing();
LoweringTable Sampling();
LoweringTable Sequences();
LoweringTable Signals();

}  // namespace lower
}  // namespace gauntlet

#endif  // ENGINE_ONNX_LOWER_LOWERINGS_H_
