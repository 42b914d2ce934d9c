#include "engine/backends/cuda/interpreted/convolution.h"

#include <algorithm>
#include <climits>

#include "engine/backends/cuda/interpreted/arrays.h"
#include "engine/backends/cuda/interpreted/library_call.h"

namespace gauntlet::cuda::interpreted {
namespace {

cudaDataType ElementTypeOf(cudnnDataType_t type) {
  if (type == CUDNN_DATA_DOUBLE) return CUDA_R_64F;
  if (type == CUDNN_DATA_HALF) return CUDA_R_16F;
  return type == CUDNN_DATA_BFLOAT16 ? CUDA_R_16BF : CUDA_R_32F;
}

int64_t PlacesOf(const ConvolutionOperand& operand) {
  return operand.elements() / operand.sizes[0] / operand.sizes[1];
}

// As [first axis, place, channel].
Array ChannelsLast(std::string_view name, const void* data, const ConvolutionOperand& operand) {
  const int64_t channels = operand.sizes[1];
  const int64_t places = PlacesOf(operand);
  const bool is_stored_so = operand.format == CUDNN_TENSOR_NHWC;
  return {name,
          data,
          ElementTypeOf(operand.type),
          {{operand.sizes[0], places * channels},
           {places, is_stored_so ? channels : 1},
           {channels, is_stored_so ? 1 : places}}};
}

// The place in x that a tap of the filter meets for a place in y, or -1 in the padding.
int64_t PlaceInX(const ConvolutionDescription& c, int64_t place_in_y, int64_t tap) {
  int64_t place = 0;
  int64_t pitch = 1;
  for (size_t axis = c.window.strides.size(); axis-- > 0;) {
    const int taps = c.w.sizes[axis + 2];
    const int64_t offset = c.window.mode == CUDNN_CONVOLUTION ? taps - 1 - tap % taps : tap % taps;
    const int64_t along = place_in_y % c.y.sizes[axis + 2] * c.window.strides[axis] +
                          offset * c.window.dilations[axis] - c.window.padding[axis];
    if (along < 0 || along >= c.x.sizes[axis + 2]) return -1;
    place += along * pitch;
    pitch *= c.x.sizes[axis + 2];
    place_in_y /= c.y.sizes[axis + 2];
    tap /= taps;
  }
  return place;
}

// Adds to y, or going backward to x. All are laid out as by ChannelsLast.
void Convolve(const ConvolutionDescription& c, double* x, const double* w, double* y) {
  const int64_t x_places = PlacesOf(c.x);
  const int64_t y_places = PlacesOf(c.y);
  const int64_t taps = PlacesOf(c.w);
  const int64_t group_inputs = c.w.sizes[1];
  const int filters = c.w.sizes[0];
  const int group_filters = filters / c.window.groups;
  for (int64_t row = 0; row < c.y.sizes[0] * y_places; ++row) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t place = PlaceInX(c, row % y_places, tap);
      if (place < 0) continue;
      double* const pixel = x + (row / y_places * x_places + place) * c.x.sizes[1];
      for (int filter = 0; filter < filters; ++filter) {
        double* const inputs = pixel + filter / group_filters * group_inputs;
        const double* const weights = w + (filter * taps + tap) * group_inputs;
        double& output = y[row * filters + filter];
        if (c.is_backward) {
          for (int64_t i = 0; i < group_inputs; ++i) inputs[i] += output * weights[i];
        } else {
          output += Dot(inputs, weights, group_inputs);
        }
      }
    }
  }
}

absl::Status CheckConvolutionTypes(const ConvolutionDescription& c) {
  const cudnnDataType_t type = c.x.type;
  const bool sums_in_f32 =
      type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16;
  return CheckRules({{c.w.type == type && c.y.type == type, "x, w and y have one type"},
                     {sums_in_f32 ? c.window.compute == CUDNN_DATA_FLOAT
                                  : type == CUDNN_DATA_DOUBLE && c.window.compute == type,
                      "f16, bf16 and f32 are summed in f32, and f64 in f64"},
                     {type != CUDNN_DATA_BFLOAT16 || c.compute_capability >= 80,
                      "bf16 needs compute capability 8.0"},
                     {c.w.format != CUDNN_TENSOR_NHWC ||
                          (c.x.format == CUDNN_TENSOR_NHWC && c.y.format == CUDNN_TENSOR_NHWC),
                      "a channels-last filter goes with channels-last tensors"}});
}

absl::Status CheckAddends(const ConvolutionDescription& c) {
  std::vector<int> per_channel(c.y.sizes.size(), 1);
  per_channel[1] = c.y.sizes[1];
  return CheckRules(
      {{!c.residual || (c.residual->sizes == c.y.sizes && c.residual->type == c.y.type),
        "a residual has the sizes and type of y"},
       {!c.bias || (c.bias->sizes == per_channel && c.bias->type == c.y.type),
        "a bias has one element of y's type for each channel"}});
}

// With channels last, a bias repeats along the result.
absl::Status AddTo(std::vector<double>& result, std::string_view name,
                   const std::optional<ConvolutionOperand>& addend, const void* data,
                   const Allowance& allowance) {
  if (!addend) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const std::vector<double> values,
                        Read(ChannelsLast(name, data, *addend), allowance));
  for (size_t i = 0; i < result.size(); ++i) result[i] += values[i % values.size()];
  return absl::OkStatus();
}

}  // namespace

int64_t ConvolutionOperand::elements() const {
  int64_t count = 1;
  for (const int size : sizes) count *= size;
  return count;
}

absl::Status CheckConvolution(const ConvolutionDescription& convolution) {
  const ConvolutionOperand &x = convolution.x, &w = convolution.w, &y = convolution.y;
  const ConvolutionWindow& window = convolution.window;
  const size_t rank = window.strides.size() + 2;
  for (const ConvolutionOperand* operand : {&x, &w, &y}) {
    ABSL_RETURN_IF_ERROR(
        CheckRules({{(rank == 4 || rank == 5) && operand->sizes.size() == rank,
                     "x, w, y and the window all have two or all have three spatial axes"},
                    {std::ranges::all_of(operand->sizes, [](int size) { return size > 0; }),
                     "every size is positive"},
                    {operand->elements() <= INT_MAX, "a tensor has fewer than 2^31 elements"},
                    {operand->format == CUDNN_TENSOR_NCHW || operand->format == CUDNN_TENSOR_NHWC,
                     "channels come first or last"}}));
  }
  ABSL_RETURN_IF_ERROR(
      CheckRules({{window.groups > 0 && x.sizes[1] == int64_t{w.sizes[1]} * window.groups &&
                       w.sizes[0] % window.groups == 0,
                   "the groups divide the filters, and each has the filter's channels of x"},
                  {y.sizes[0] == x.sizes[0] && y.sizes[1] == w.sizes[0],
                   "y has the batch of x, and a channel for each filter"}}));
  for (size_t axis = 0; axis + 2 < rank; ++axis) {
    const int64_t room = x.sizes[axis + 2] + int64_t{2} * window.padding[axis] -
                         (int64_t{w.sizes[axis + 2] - 1} * window.dilations[axis] + 1);
    const bool advances = window.strides[axis] > 0 && window.dilations[axis] > 0;
    ABSL_RETURN_IF_ERROR(
        CheckRules({{advances && window.padding[axis] >= 0,
                     "strides and dilations are positive, and padding is not negative"},
                    {advances && room >= 0 && y.sizes[axis + 2] == 1 + room / window.strides[axis],
                     "y has one place for each position of the window in the padded x"}}));
  }
  ABSL_RETURN_IF_ERROR(CheckAddends(convolution));
  return CheckConvolutionTypes(convolution);
}

absl::Status ComputeConvolution(const ConvolutionDescription& convolution,
                                const ConvolutionArguments& arguments, const Allowance& allowance) {
  const bool is_backward = convolution.is_backward;
  const Array x = ChannelsLast("x", arguments.x, convolution.x);
  const Array y = ChannelsLast("y", arguments.y, convolution.y);
  ABSL_ASSIGN_OR_RETURN(std::vector<double> given, Read(is_backward ? y : x, allowance));
  ABSL_ASSIGN_OR_RETURN(std::vector<double> w,
                        Read(ChannelsLast("w", arguments.w, convolution.w), allowance));
  if (convolution.rounds_to_tf32()) {
    RoundToTf32(given);
    RoundToTf32(w);
  }
  std::vector<double> result((is_backward ? convolution.x : convolution.y).elements());
  Convolve(convolution, (is_backward ? result : given).data(), w.data(),
           (is_backward ? given : result).data());
  ABSL_RETURN_IF_ERROR(
      AddTo(result, "the residual", convolution.residual, arguments.residual, allowance));
  ABSL_RETURN_IF_ERROR(AddTo(result, "the bias", convolution.bias, arguments.bias, allowance));
  if (convolution.has_relu) std::ranges::replace_if(result, [](double v) { return v < 0; }, 0);
  return Write(result, is_backward ? x : y, allowance);
}

}  // namespace gauntlet::cuda::interpreted
