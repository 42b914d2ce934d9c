// Each way in which a model may pass its cache gives what its ordinary calls give.

#include <fstream>
#include <iterator>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "engine/onnx/load.h"
#include "gmock/gmock.h"
#include "suites/generation/state_test.h"

namespace gauntlet {
namespace {

std::shared_ptr<const Program> Export(const std::string& name) {
  return ValueOrThrow(LoadOnnx("suites/generation/models/" + name + ".onnx", {}));
}

class ExportTest : public StateTest, public ::testing::WithParamInterface<std::string> {};

TEST_P(ExportTest, AgreesWithOrdinaryCalls) {
  Twins twins = Start(Export(GetParam()), {.sequences = 3, .capacity = 21, .prompt_chunk = 8});
  ExpectAWholeConversation(twins);
  EXPECT_THAT(twins.subject.model.report().fallbacks,
              ::testing::Not(::testing::Contains(::testing::HasSubstr("one token at a time"))));
}

TEST_P(ExportTest, GivesTheGreedyTokensOfPyTorch) {
  const Options exact = OnlyWith("dtype", "model");
  std::ifstream file("suites/generation/models/" + GetParam() + ".tokens");
  TokenLists lines;
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    lines.emplace_back(std::istream_iterator<int64_t>(words), std::istream_iterator<int64_t>());
  }
  State state = ValueOrThrow(
      State::Create(Load(Export(GetParam()), exact).model, {.sequences = 3, .capacity = 23}));
  const TokenLists generated = ValueOrThrow(
      state.Generate({{1, 2}, lines.at(0), {3}}, {.max_tokens = std::ssize(lines.at(1))}));
  EXPECT_EQ(generated[1], lines[1]);
}

TEST_P(ExportTest, AStepCopiesNoCache) {
  State state = ValueOrThrow(State::Create(Load(Export(GetParam()), OnlyWith("fusion", "on")).model,
                                           {.sequences = 3, .capacity = 24}));
  ValueOrThrow(state.Generate(Tokens({1, 1, 1}), {.max_tokens = 1}));
  // Reading and writing one cache of 32 elements for each token, in 16 bits.
  constexpr int64_t kCopyBytes = 2 * 3 * 24 * 32 * 2;
  for (const StepProfile& step : ValueOrThrow(state.Profile())) {
    if (step.flops == 0) {
      EXPECT_LT(step.bytes, kCopyBytes) << step.origin;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ExportTest,
                         ::testing::Values("llama", "llama_opset23", "llama_torchscript",
                                           "llama_static", "llama_fixed", "mistral_trimmed",
                                           "gemma2", "bloom"),
                         [](const auto& info) { return info.param; });

constexpr char kStaticInputs[] = "int64[batch] write_indices, int64[batch] total_keys,";
constexpr char kStaticLayer[] = R"(
  nk# = TensorScatter(pk#, k#, write_indices)  nv# = TensorScatter(pv#, v#, write_indices)
  y# = Attention <is_causal = 1> (q#, nk#, nv#, , , , total_keys))";

// These use the whole cache as `all#`, one token at a time, and each has its own rule of padding.
Form Using(const std::string& name, const std::string& use) {
  return {.name = name,
          .caches = "float[batch,2,past,32] pk#",
          .presents = "float[] all#",
          .layer = "all# = Concat <axis = 2> (pk#, k#)\n" + use +
                   "\ntwice# = Concat <axis = 1> (used#, used#)  y# = Add(q#, twice#)",
          .sizes = "batch,1"};
}

// As onnxruntime-genai's builder writes it.
const Form kGroupQueryAttention = {
    .name = "GroupQueryAttention",
    .inputs = "int32[batch] seqlens_k, int32 total_keys,",
    .caches = "float[batch,2,past,size] pk#, float[batch,2,past,size] pv#",
    .layer = R"(a#, nk#, nv# = com.microsoft.GroupQueryAttention
        <num_heads = 4, kv_num_heads = 2, do_rotary = 1, local_window_size = 7>
        (qa#, ka#, va#, pk#, pv#, seqlens_k, total_keys, cos, sin)
      b# = Reshape(a#, heads)  y# = Transpose <perm = [0, 2, 1, 3]> (b#))"};

const std::vector<Form> kForms = {
    kGroupQueryAttention,
    {.name = "PastAndPresent"},
    {.name = "Stacked",
     .caches = "float[2,batch,2,past,32] p#",
     .presents = "float[] n#",
     .layer = R"(a#, b# = Split <axis = 0, num_outputs = 2> (p#)
       pk# = Squeeze(a#, zero)  pv# = Squeeze(b#, zero)
       y#, nk#, nv# = Attention <is_causal = 1> (q#, k#, v#, , pk#, pv#)
       c# = Unsqueeze(nk#, zero)  d# = Unsqueeze(nv#, zero)  n# = Concat <axis = 0> (c#, d#))"},
    {.name = "OtherLayouts",
     .caches = "float[batch,2,32,past] tk#, float[past,batch,2,32] tv#",
     .presents = "float[] ok#, float[] ov#",
     .layer =
         R"(pk# = Transpose <perm = [0, 1, 3, 2]> (tk#)  pv# = Transpose <perm = [1, 2, 0, 3]> (tv#)
       y#, nk#, nv# = Attention <is_causal = 1> (q#, k#, v#, , pk#, pv#)
       ok# = Transpose <perm = [0, 1, 3, 2]> (nk#)  ov# = Transpose <perm = [2, 0, 1, 3]> (nv#))"},
    {.name = "OpenHeadSize",
     .caches = "float[batch,2,past,size] pk#, float[batch,2,past,size] pv#"},
    {.name = "MaskWithFourAxes",
     .inputs = "float[batch,1,tokens,total] bias_mask,",
     .layer = "y#, nk#, nv# = Attention(q#, k#, v#, bias_mask, pk#, pv#)"},
    {.name = "NoCausalMask", .layer = "y#, nk#, nv# = Attention(q#, k#, v#, , pk#, pv#)"},
    {.name = "Merged",
     .inputs = "bool[1] use_cache_branch,",
     .layer = R"(y#, nk#, nv# = If(use_cache_branch) <
       then_branch = later () => (float[] a#, float[] b#, float[] c#) {
         a#, b#, c# = Attention <is_causal = 1> (q#, k#, v#, , pk#, pv#) },
       else_branch = first () => (float[] d#, float[] e#, float[] f#) {
         d#, e#, f# = Attention <is_causal = 1> (q#, k#, v#) }>)"},
    {.name = "WindowThatOnlyTrimmingMakes",
     .presents = "float[] ck#, float[] cv#",
     .layer = R"(y#, nk#, nv# = Attention <is_causal = 1> (q#, k#, v#, , pk#, pv#)
       from# = Constant <value_ints = [-5]> ()
       ck# = Slice(nk#, from#, end, two)  cv# = Slice(nv#, from#, end, two))"},
    {.name = "TensorScatter",
     .inputs = kStaticInputs,
     .caches = "float[batch,2,slots,32] pk#, float[batch,2,slots,32] pv#",
     .layer = kStaticLayer},
    {.name = "CircularTensorScatter",
     .inputs = kStaticInputs,
     .caches = "float[batch,2,24,32] pk#, float[batch,2,24,32] pv#",
     .layer = absl::StrReplaceAll(kStaticLayer, {{"Scatter(", "Scatter <mode = \"circular\"> ("}})},
    {.name = "TensorScatterOfFixedBatch",
     .inputs = "int64[3] write_indices, int64[3] total_keys,",
     .caches = "float[3,2,24,32] pk#, float[3,2,24,32] pv#",
     .layer = kStaticLayer,
     .sizes = "3,tokens"},
    {.name = "TensorScatterOfFourTokens",
     .inputs = kStaticInputs,
     .caches = "float[batch,2,24,32] pk#, float[batch,2,24,32] pv#",
     .layer = kStaticLayer,
     .sizes = "batch,4"},
    {.name = "FixedBatchWithOpenPast",
     .inputs = "int64[3,total] attention_mask,",
     .caches = "float[3,2,past,32] pk#, float[3,2,past,32] pv#",
     .layer = R"(axes# = Constant <value_ints = [1, 2]> ()
       row# = Unsqueeze(attention_mask, axes#)  kept# = Cast <to = 9> (row#)
       y#, nk#, nv# = Attention <is_causal = 1> (q#, k#, v#, kept#, pk#, pv#))",
     .sizes = "3,tokens"},
    Using("Reductions", R"(mean# = ReduceMean(all#, two)  low# = Sub(all#, mean#)
      below# = Abs(low#)  least# = ReduceMin(below#, two)  used# = Add(mean#, least#))"),
    Using("SoftmaxAndProducts", R"(t# = Transpose <perm = [0, 1, 3, 2]> (all#)
      s# = MatMul(v#, t#)  squashed# = Tanh(s#)  w# = Softmax(squashed#)  shifted# = Cos(w#)
      odd# = Cos(all#)  sum# = MatMul(shifted#, odd#)  mixed# = MatMul(w#, all#)
      waved# = Sin(sum#)  used# = Add(mixed#, waved#))"),
    Using("FromTheEnd", R"(sums# = CumSum(all#, two)  last# = Gather <axis = 2> (sums#, minus_one)
      before# = Constant <value_ints = [-9223372036854775807]> ()
      reversed# = Slice(all#, minus_one, before#, two, minus_one)  from_end# = CumSum(reversed#, two)
      peak# = ReduceMax(from_end#, two)  both# = Add(last#, peak#)  used# = Tanh(both#))"),
    Using("JoinedAndPadded", R"(again# = Concat <axis = 2> (all#, v#, all#)
      pads# = Constant <value_ints = [0, 0, 2, 0, 0, 0, 1, 0]> ()  padded# = Pad(again#, pads#)
      sums# = CumSum(padded#, two)  waved# = Sin(sums#)  used# = ReduceMean(waved#, two))"),
    Using(
        "Scattered",
        R"(length# = Shape <start = 2, end = 3> (all#)  first# = Squeeze(zero)  step# = Squeeze(two)
      count# = Squeeze(length#)  evens# = Range(first#, count#, step#)  at# = Unsqueeze(evens#, one)
      rows# = Transpose <perm = [2, 0, 1, 3]> (all#)  some# = Gather(rows#, evens#)  other# = Neg(some#)
      mixed# = ScatterND(rows#, at#, other#)  back# = Transpose <perm = [1, 2, 0, 3]> (mixed#)
      used# = ReduceMean(back#, two))"),
    Using("Flattened", R"(shape# = Constant <value_ints = [0, 1, -1, 32]> ()
      flat# = Reshape(all#, shape#)  sums# = CumSum(flat#, two)  waved# = Sin(sums#)
      mean# = ReduceMean(waved#, two)  used# = Add(mean#, v#))"),
};

class FormTest : public StateTest, public ::testing::WithParamInterface<Form> {};

TEST_P(FormTest, AgreesWithOrdinaryCalls) {
  Twins twins =
      Start(WrittenDecoder(GetParam()), {.sequences = 3, .capacity = 21, .prompt_chunk = 16});
  ExpectAWholeConversation(twins);
  const bool is_slow = std::ranges::any_of(
      twins.subject.model.report().fallbacks,
      [](const std::string& note) { return absl::StrContains(note, "one token at a time"); });
  EXPECT_EQ(is_slow, GetParam().name == "NoCausalMask");
}

INSTANTIATE_TEST_SUITE_P(, FormTest, ::testing::ValuesIn(kForms),
                         [](const auto& info) { return info.param.name; });

using StepTest = StateTest;

TEST_F(StepTest, ALayerIsNineLaunches) {
  State state = ValueOrThrow(State::Create(Load(Export("llama"), OnlyWith("fusion", "on")).model,
                                           {.sequences = 2, .capacity = 512}));
  ValueOrThrow(state.Generate(Tokens({3, 2}), {.max_tokens = 1}));
  std::vector<int> attentions;
  for (int number = 0; const StepProfile& step : ValueOrThrow(state.Profile())) {
    if (step.path.starts_with("attention")) attentions.push_back(number);
    ++number;
  }
  ASSERT_EQ(attentions.size(), 2);
  // Attention, four products, two norms, the gate, and one for rotary and both caches.
  if (options().dtype == Precision::kModel || on_gpu()) {
    EXPECT_EQ(attentions[1] - attentions[0], 9);
  }
}

TEST_F(StepTest, OneLaunchRotatesQueriesAndWritesBothCaches) {
  const Subject subject = Load(WrittenDecoder(kGroupQueryAttention), OnlyWith("fusion", "on"));
  State state = ValueOrThrow(State::Create(subject.model, {.sequences = 2, .capacity = 8}));
  ValueOrThrow(state.Generate(Tokens({1, 1}), {.max_tokens = 1}));
  const std::vector<StepProfile> steps = ValueOrThrow(state.Profile());
  const auto attention = std::find_if(steps.rbegin(), steps.rend(), [](const StepProfile& step) {
    return step.path.starts_with("attention");
  });
  ASSERT_GT(steps.rend() - attention, 2);
  EXPECT_EQ(attention[1].path, "fused:elementwise");
  EXPECT_GT(attention[2].flops, 0) << "not the product of queries, keys and values";
}

TEST_F(StepTest, TheFloorCountsWeightsAndLiveEntriesButNoEmbedding) {
  State state = ValueOrThrow(State::Create(Load(WrittenDecoder(), OnlyWith("dtype", "model")).model,
                                           {.sequences = 2, .capacity = 64}));
  ValueOrThrow(state.Advance(Tokens({7, 3})));
  constexpr int64_t kWeights = 2 * 128 * (128 + 64 + 64 + 128) + 128 * kVocabulary;
  constexpr int64_t kEntry = 2 * 2 * 64;
  // The plan may have a few small constants of its own.
  EXPECT_NEAR(ValueOrThrow(state.BytesPerStep()), 4 * (kWeights + (7 + 3) * kEntry), 256);
}

}  // namespace
}  // namespace gauntlet
