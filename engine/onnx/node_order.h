// Some tools write a graph's nodes out of order, and other runtimes accept that.

#ifndef ENGINE_ONNX_NODE_ORDER_H_
#define ENGINE_ONNX_NODE_ORDER_H_

#include <vector>

#include "onnx/onnx_pb.h"

namespace gauntlet {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

// For a node without a name, that of its first output.
std::string_view NameOf(const onnx::NodeProto& node);

// The names that the node reads, with those that its subgraphs take from outside.
std::vector<std::string_view> NamesReadBy(const onnx::NodeProto& node);

// Positions of the nodes, each after those that it reads, and otherwise in the given order. On a
// cycle, some node comes before one that it reads.
std::vector<int> TopologicalOrder(const NodeProtos& nodes);

}  // namespace gauntlet

#endif  // ENGINE_ONNX_NODE_ORDER_H_
