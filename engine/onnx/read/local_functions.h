// The functions that a model defines for itself, and the limits on inlining them.

#ifndef ENGINE_ONNX_READ_LOCAL_FUNCTIONS_H_
#define ENGINE_ONNX_READ_LOCAL_FUNCTIONS_H_

#include <map>
#include <string>
#include <unordered_map>

#include "engine/onnx/read/node_order.h"

namespace gauntlet {

inline constexpr int kMaxNesting = 64;  // of subgraphs and calls together

// How much inlining would copy. A few short functions that call each other can make it huge.
struct Growth {
  double nodes = 0;
  double bytes = 0;

  // Throws GraphError past the limits.
  void Add(const Growth& more);
};

class LocalFunctions {
 public:
  LocalFunctions() = default;
  // `model` must outlive this.
  explicit LocalFunctions(const onnx::ModelProto& model);

  // Null if the node calls none of them.
  const onnx::FunctionProto* CalledBy(const onnx::NodeProto& node) const;

  // Throws GraphError, having inlined nothing, if inlining would pass the limits. A function that
  // calls itself is left to the reader.
  void CheckGrowth(const NodeProtos& nodes) const;

 private:
  Growth GrowthOf(const NodeProtos& nodes, int depth,
                  std::map<const onnx::FunctionProto*, Growth>& known) const;

  std::unordered_map<std::string, const onnx::FunctionProto*> functions_;
};

}  // namespace gauntlet

#endif  // ENGINE_ONNX_READ_LOCAL_FUNCTIONS_H_
