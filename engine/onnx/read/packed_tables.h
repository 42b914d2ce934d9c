// Keeps the 4-bit tables of GatherBlockQuantized as their file has them. A tensor of that type
// would take a byte for each element.

#ifndef ENGINE_ONNX_READ_PACKED_TABLES_H_
#define ENGINE_ONNX_READ_PACKED_TABLES_H_

#include <string_view>

namespace onnx {
class GraphProto;
}  // namespace onnx

namespace gauntlet {

// An attribute of such a node: the element type of which each byte of its data holds two.
inline constexpr std::string_view kPackedCodeType = "__packed_code_type";

// Retypes each such initializer as bytes, if nothing else reads it and its rows are whole bytes.
void KeepTablesPacked(onnx::GraphProto& graph);

}  // namespace gauntlet

#endif  // ENGINE_ONNX_READ_PACKED_TABLES_H_
