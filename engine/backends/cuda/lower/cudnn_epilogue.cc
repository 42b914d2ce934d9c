#include "engine/backends/cuda/lower/cudnn_epilogue.h"

#include <algorithm>

namespace gauntlet::cuda {
namespace {

// Reads an epilogue backwards from its store. With 16 channels last, this one
//
//   %0 = load convolution[16*i + j]     %3 = load r[16*i + j]     %6 = store y[16*i + j] = %5
//   %1 = load b[j]                      %4 = add(%2, %3)
//   %2 = add(%0, %1)                    %5 = relu(%4)
//
// is a ReLU of the terms %0, %1 and %3. A load's index tells what it is: the bias follows only the
// channels' loop, and a residual follows the convolution.
class CudnnEpilogueReader {
 public:
  CudnnEpilogueReader(const ConvStep& conv, const Kernel& kernel) : conv_(conv), kernel_(kernel) {}

  std::optional<CudnnEpilogue> Read() {
    using enum Instruction::Kind;
    const std::vector<Instruction>& instructions = kernel_.instructions;
    const auto is_plain = [&](const Instruction& each) {
      return each.predicate == kAlways && each.dtype == conv_.out.dtype;
    };
    if (!std::ranges::all_of(instructions, is_plain) ||
        std::ranges::count(instructions, kStore, &Instruction::kind) != 1)
      return {};
    const Instruction& store = *std::ranges::find(instructions, kStore, &Instruction::kind);
    const std::optional<View> out = Following(store, PointNumber(kernel_), conv_.out.shape);
    if (!out) return {};
    out_ = out->buffer;
    const Instruction* value = &instructions[store.operands[0]];
    const bool has_relu = value->kind == kMap && value->fn == ScalarFn::kRelu;
    if (has_relu) value = &instructions[value->operands[0]];
    if (!TakeTerms(*value) || !has_convolution_ || !bias_) return {};
    return CudnnEpilogue{*out, *bias_, residual_, has_relu};
  }

 private:
  // False at a term that is none of the three, or the second of its kind.
  bool TakeTerms(const Instruction& value) {
    if (value.kind == Instruction::Kind::kMap && value.fn == ScalarFn::kAdd) {
      return std::ranges::all_of(
          value.operands, [&](Register term) { return TakeTerms(kernel_.instructions[term]); });
    }
    if (value.kind != Instruction::Kind::kLoad || value.buffer == out_) return false;
    if (value.buffer == conv_.out.buffer) return !std::exchange(has_convolution_, true);
    if (const auto bias = AsBias(value); bias && !bias_) return (bias_ = bias).has_value();
    return !residual_ && (residual_ = Following(value, PointNumber(kernel_), conv_.out.shape));
  }

  std::optional<View> AsBias(const Instruction& load) const {
    const Shape& shape = conv_.out.shape;
    const size_t channel_axis = conv_.channels_last ? shape.size() - 1 : 1;
    const Shape strides = ContiguousStrides(kernel_.extents);
    for (int loop = 0; loop < std::ssize(strides); ++loop) {
      if (kernel_.extents[loop] == shape[channel_axis] &&
          strides[loop] == ContiguousStrides(shape)[channel_axis])
        return Following(load, LoopVariable(loop), {shape[channel_axis]});
    }
    return {};
  }

  // What the access touches, if its index is `index` plus a constant.
  static std::optional<View> Following(const Instruction& access, const Dim& index,
                                       const Shape& shape) {
    const Dim offset = access.index - index;
    if (!offset.is_constant()) return {};
    return View{access.buffer, access.dtype, offset, shape, ContiguousStrides(shape)};
  }

  const ConvStep& conv_;
  const Kernel& kernel_;
  BufferId out_ = 0;
  bool has_convolution_ = false;
  std::optional<View> bias_, residual_;
};

}  // namespace

std::optional<CudnnEpilogue> CudnnEpilogueOf(const Step& step) {
  const auto* conv = std::get_if<ConvStep>(&step.work);
  if (conv == nullptr || !step.epilogue || conv->transposed || conv->out.dtype == DType::kF64)
    return {};
  // With groups, cuDNN's engines that take an epilogue cost more than they save.
  if (conv->groups > 1) return {};
  return CudnnEpilogueReader(*conv, *step.epilogue).Read();
}

Kernel InPlaceEpilogue(const Step& step) {
  Kernel kernel = *step.epilogue;
  const Instruction store =
      *std::ranges::find(kernel.instructions, Instruction::Kind::kStore, &Instruction::kind);
  for (Instruction& load : kernel.instructions) {
    if (load.kind != Instruction::Kind::kLoad || load.buffer != ProductOf(step)->buffer) continue;
    load.buffer = store.buffer;
    load.index = store.index;
  }
  return kernel;
}

}  // namespace gauntlet::cuda
