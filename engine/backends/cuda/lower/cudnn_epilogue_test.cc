#include "engine/backends/cuda/lower/cudnn_epilogue.h"

#include <functional>

#include "gtest/gtest.h"

namespace gauntlet::cuda {
namespace {

using enum Instruction::Kind;

enum Buffers : BufferId { kConvolution = 1, kBias, kResidual, kOut };
enum Registers : Register { kLoadConvolution, kLoadBias, kBiased, kLoadResidual, kSum, kRelu, kY };

Dim Position() { return LoopVariable(0) * 36 + LoopVariable(1) * 6 + LoopVariable(2); }

// y[5..] = relu(convolution + b[2..] + r[3..]). There are as many places as channels, so only the
// strides tell which loop runs over the channels.
Step ResidualLayer(bool channels_last = false) {
  const Shape shape = {2, 6, 6};
  const Dim channel = LoopVariable(channels_last ? 2 : 1);
  return {.work = ConvStep{.out = {.buffer = kConvolution, .shape = shape},
                           .channels_last = channels_last},
          .epilogue = Kernel{
              .extents = shape,
              .instructions = {
                  {.kind = kLoad, .buffer = kConvolution, .index = Position()},
                  {.kind = kLoad, .buffer = kBias, .index = channel + 2},
                  {.kind = kMap, .fn = ScalarFn::kAdd, .operands = {kLoadConvolution, kLoadBias}},
                  {.kind = kLoad, .buffer = kResidual, .index = Position() + 3},
                  {.kind = kMap, .fn = ScalarFn::kAdd, .operands = {kBiased, kLoadResidual}},
                  {.kind = kMap, .fn = ScalarFn::kRelu, .operands = {kSum}},
                  {.kind = kStore, .operands = {kRelu}, .buffer = kOut, .index = Position() + 5}}}};
}

using Instructions = std::vector<Instruction>;

bool IsTakenAfter(const std::function<void(Instructions&)>& change) {
  Step step = ResidualLayer();
  change(step.epilogue->instructions);
  return CudnnEpilogueOf(step).has_value();
}

void ExpectAt(const View& view, BufferId buffer, int64_t offset, const Shape& shape) {
  EXPECT_EQ(view.buffer, buffer);
  EXPECT_EQ(view.offset, offset);
  EXPECT_EQ(view.shape, shape);
}

TEST(CudnnEpilogue, FindsEachOperandInEitherLayout) {
  for (const bool channels_last : {false, true}) {
    const std::optional<CudnnEpilogue> found = CudnnEpilogueOf(ResidualLayer(channels_last));
    ASSERT_TRUE(found && found->residual);
    ExpectAt(found->out, kOut, 5, {2, 6, 6});
    ExpectAt(found->bias, kBias, 2, {6});
    ExpectAt(*found->residual, kResidual, 3, {2, 6, 6});
    EXPECT_TRUE(found->has_relu);
  }
}

TEST(CudnnEpilogue, TheBiasAloneWillDo) {
  Step step = ResidualLayer();
  step.epilogue->instructions[kY].operands = {kBiased};
  const std::optional<CudnnEpilogue> found = CudnnEpilogueOf(step);
  ASSERT_TRUE(found);
  EXPECT_FALSE(found->residual);
  EXPECT_FALSE(found->has_relu);
}

TEST(CudnnEpilogue, EachTermComesOnceAndOnlyTheResidualMayBeMissing) {
  const auto is_taken = [](Register first, Register second, Register third) {
    return IsTakenAfter([&](Instructions& all) {
      all[kBiased].operands = {first, second};
      all[kSum].operands = {kBiased, third};
    });
  };
  EXPECT_TRUE(is_taken(kLoadResidual, kLoadBias, kLoadConvolution));
  EXPECT_FALSE(is_taken(kLoadConvolution, kLoadBias, kLoadConvolution));
  EXPECT_FALSE(is_taken(kLoadConvolution, kLoadBias, kLoadBias));
  EXPECT_FALSE(IsTakenAfter([](Instructions& all) { all[kSum].operands[0] = kLoadBias; }));
  EXPECT_FALSE(IsTakenAfter([](Instructions& all) { all[kSum].operands[0] = kLoadConvolution; }));
  EXPECT_FALSE(IsTakenAfter([](Instructions& all) {
    all[kRelu] = {.kind = kMap, .fn = ScalarFn::kAdd, .operands = {kSum, kLoadResidual}};
  }));
}

TEST(CudnnEpilogue, EveryAccessIsUnconditionalAndOfTheConvolutionsType) {
  for (const Register access : {kLoadBias, kLoadResidual, kY}) {
    EXPECT_FALSE(IsTakenAfter([&](Instructions& all) { all[access].predicate = 0; }));
    EXPECT_FALSE(IsTakenAfter([&](Instructions& all) { all[access].dtype = DType::kF16; }));
  }
}

TEST(CudnnEpilogue, EveryAccessIsInOrder) {
  for (const Register access : {kLoadBias, kLoadResidual, kY})
    EXPECT_FALSE(IsTakenAfter([&](Instructions& all) { all[access].index = LoopVariable(2); }));
}

// With more than one image, the first loop runs over the images as well as the channels.
TEST(CudnnEpilogue, TheFirstOfTwoLoopsGivesABiasOnlyForOneImage) {
  for (const int64_t images : {1, 2}) {
    Step step = ResidualLayer();
    std::get<ConvStep>(step.work).out.shape[0] = images;
    step.epilogue->extents = {images * 6, 6};
    for (Instruction& access : step.epilogue->instructions)
      access.index = access.buffer == kBias ? LoopVariable(0) : PointNumber(*step.epilogue);
    EXPECT_EQ(CudnnEpilogueOf(step).has_value(), images == 1);
  }
}

TEST(CudnnEpilogue, ItHasOneResultThatItDoesNotRead) {
  EXPECT_FALSE(IsTakenAfter([](Instructions& all) { all[kLoadResidual].buffer = kOut; }));
  EXPECT_FALSE(IsTakenAfter([](Instructions& all) {
    all.push_back({.kind = kStore, .operands = {kSum}, .buffer = kOut + 1, .index = Position()});
  }));
}

TEST(CudnnEpilogue, OnlyAPlainConvolutionTakesOne) {
  const auto is_taken = [](const std::function<void(ConvStep&)>& change) {
    Step step = ResidualLayer();
    ConvStep& conv = std::get<ConvStep>(step.work);
    change(conv);
    for (Instruction& each : step.epilogue->instructions) each.dtype = conv.out.dtype;
    return CudnnEpilogueOf(step).has_value();
  };
  EXPECT_TRUE(is_taken([](ConvStep& conv) { conv.out.dtype = DType::kBF16; }));
  EXPECT_FALSE(is_taken([](ConvStep& conv) { conv.out.dtype = DType::kF64; }));
  EXPECT_FALSE(is_taken([](ConvStep& conv) { conv.groups = 2; }));
  EXPECT_FALSE(is_taken([](ConvStep& conv) { conv.transposed = true; }));
  EXPECT_FALSE(CudnnEpilogueOf({.work = GemmStep{}, .epilogue = ResidualLayer().epilogue}));
  EXPECT_FALSE(CudnnEpilogueOf({.work = ResidualLayer().work}));
}

TEST(CudnnEpilogue, InPlaceItReadsTheConvolutionWhereItStores) {
  const Instructions all = InPlaceEpilogue(ResidualLayer()).instructions;
  EXPECT_EQ(all[kLoadConvolution].buffer, kOut);
  EXPECT_EQ(all[kLoadConvolution].index, Position() + 5);
  EXPECT_EQ(all[kLoadBias].buffer, kBias);
  EXPECT_EQ(all[kLoadResidual].index, Position() + 3);
}

}  // namespace
}  // namespace gauntlet::cuda
