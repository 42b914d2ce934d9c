#include "engine/backends/cuda/interpreted/cudnn_graph.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "engine/backends/cuda/interpreted/library_call.h"

namespace gauntlet::cuda::interpreted {
namespace {

std::vector<int> IntsOf(const CudnnDescriptor& descriptor, CudnnDescriptor::Name name) {
  std::vector<int> values;
  for (const int64_t value : descriptor.List<int64_t>(name))
    values.push_back(static_cast<int>(std::min<int64_t>(value, INT_MAX)));
  return values;
}

int64_t NumberOf(const CudnnDescriptor& tensor) {
  return tensor.One<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID);
}

bool IsVirtual(const CudnnDescriptor& tensor) {
  return tensor.One<char>(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0;
}

// Whether the tensor has no gaps when it is laid out so. The stride of an axis of size 1 is free.
bool IsPackedAs(const CudnnDescriptor& tensor, cudnnTensorFormat_t format) {
  const auto sizes = tensor.List<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS);
  const auto strides = tensor.List<int64_t>(CUDNN_ATTR_TENSOR_STRIDES);
  if (sizes.size() < 2 || strides.size() != sizes.size()) return false;
  std::vector<size_t> outermost_first(sizes.size());
  std::iota(outermost_first.begin(), outermost_first.end(), 0);
  if (format == CUDNN_TENSOR_NHWC)
    std::rotate(outermost_first.begin() + 1, outermost_first.begin() + 2, outermost_first.end());
  int64_t elements = 1;
  for (auto axis = outermost_first.rbegin(); axis != outermost_first.rend(); ++axis) {
    if (sizes[*axis] != 1 && strides[*axis] != elements) return false;
    elements *= sizes[*axis];
  }
  return true;
}

class CudnnGraphReader {
 public:
  absl::StatusOr<CudnnGraph> Read(std::span<const CudnnDescriptor> operations) {
    ABSL_RETURN_IF_ERROR(CheckRules({{!operations.empty(), "a graph has an operation"}}));
    ABSL_RETURN_IF_ERROR(ReadConvolution(operations.front()));
    for (const CudnnDescriptor& operation : operations.subspan(1))
      ABSL_RETURN_IF_ERROR(ReadPointwise(operation));
    (c_.is_backward ? x_ : y_) = result_;
    const auto all_packed_as = [&](cudnnTensorFormat_t format) {
      return IsPackedAs(x_, format) && IsPackedAs(w_, format) && IsPackedAs(y_, format) &&
             std::ranges::all_of(addends_, [&](const auto& a) { return IsPackedAs(a, format); });
    };
    const auto format = all_packed_as(CUDNN_TENSOR_NCHW) ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC;
    ABSL_RETURN_IF_ERROR(CheckRules(
        {{all_packed_as(format), "all tensors are packed, with their channels in the same place"},
         {!IsVirtual(result_), "the last result is in memory"}}));
    c_.x = OperandOf(x_, format, graph_.x);
    c_.w = OperandOf(w_, format, graph_.w);
    c_.y = OperandOf(y_, format, graph_.y);
    // The groups are not given, but follow from the channels.
    c_.window.groups = c_.x.sizes[1] / std::max(c_.w.sizes[1], 1);
    if (!addends_.empty()) c_.bias = OperandOf(addends_.back(), format, graph_.bias);
    if (addends_.size() > 1) c_.residual = OperandOf(addends_.front(), format, graph_.residual);
    return graph_;
  }

 private:
  absl::Status ReadConvolution(const CudnnDescriptor& operation) {
    c_.is_backward = operation.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR;
    const auto part = [&](CudnnDescriptor::Name forward, CudnnDescriptor::Name backward) {
      return operation.Part(c_.is_backward ? backward : forward);
    };
    x_ = part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX);
    w_ = part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W);
    y_ = part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY);
    result_ = c_.is_backward ? x_ : y_;
    const CudnnDescriptor window = part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC);
    c_.window = {.padding = IntsOf(window, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
                 .strides = IntsOf(window, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
                 .dilations = IntsOf(window, CUDNN_ATTR_CONVOLUTION_DILATIONS),
                 .mode = window.One<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE),
                 .compute = window.One<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE)};
    return CheckRules({{window.is_final, "a graph starts with a convolution"},
                       {c_.window.padding == IntsOf(window, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS),
                        "the padding is the same on both sides"}});
  }

  absl::Status ReadPointwise(const CudnnDescriptor& operation) {
    const CudnnDescriptor function = operation.Part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const auto mode = function.One<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
    const bool is_relu = mode == CUDNN_POINTWISE_RELU_FWD;
    ABSL_RETURN_IF_ERROR(CheckRules(
        {{function.is_final && !c_.is_backward && !c_.has_relu &&
              (is_relu ? !addends_.empty() : mode == CUDNN_POINTWISE_ADD && addends_.size() < 2),
          "a forward convolution is followed by at most a residual, a bias and a ReLU"},
         {IsVirtual(result_) &&
              NumberOf(operation.Part(CUDNN_ATTR_OPERATION_POINTWISE_XDESC)) == NumberOf(result_),
          "each operation takes the result before it, which is not in memory"},
         {!is_relu || function.One<cudnnNanPropagation_t>(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION) ==
                          CUDNN_PROPAGATE_NAN,
          "a ReLU is asked to keep NaNs"}}));
    c_.has_relu = is_relu;
    if (!is_relu) addends_.push_back(operation.Part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC));
    result_ = operation.Part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    return absl::OkStatus();
  }

  ConvolutionOperand OperandOf(const CudnnDescriptor& tensor, cudnnTensorFormat_t format,
                               int64_t& number) {
    number = NumberOf(tensor);
    graph_.alignments[number] = tensor.One<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 1);
    return {tensor.One<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE), format,
            IntsOf(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS)};
  }

  CudnnGraph graph_;
  ConvolutionDescription& c_ = graph_.convolution;
  CudnnDescriptor x_, w_, y_, result_;
  std::vector<CudnnDescriptor> addends_;
};

}  // namespace

absl::StatusOr<CudnnGraph> ReadCudnnGraph(const CudnnDescriptor& graph, int compute_capability) {
  const auto operations = graph.parts.find(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  ABSL_RETURN_IF_ERROR(CheckRules({{operations != graph.parts.end(), "a graph has operations"}}));
  ABSL_ASSIGN_OR_RETURN(CudnnGraph read, CudnnGraphReader().Read(operations->second));
  read.convolution.compute_capability = compute_capability;
  ABSL_RETURN_IF_ERROR(CheckConvolution(read.convolution));
  return read;
}

}  // namespace gauntlet::cuda::interpreted
