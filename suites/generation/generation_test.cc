// Sharp cases of generation, which run on every GPU and under every quantizer.

#include <algorithm>

#include "suites/generation/state_test.h"

namespace gauntlet {
namespace {

using GenerationTest = StateTest;

TEST_F(GenerationTest, SequencesOfTheirOwnLengthsAgreeWithOrdinaryCalls) {
  // The longer prompt spans two tiles of keys, and ends in the middle of one.
  Twins twins = Start(WrittenDecoder(), {.sequences = 3, .capacity = 77});
  ExpectGreedy(twins, Tokens({70, 9, 0}), {.max_tokens = 4});
  twins.Reset(1);
  ExpectAdvance(twins, Tokens({3, 1, 1}));
  EXPECT_EQ(twins.state.lengths(), (std::vector<int64_t>{77, 1, 1}));
  if (options().quant.quantizer != Quantizer()) ExpectPath(twins.subject, "quant:");
}

TEST_F(GenerationTest, OneGraphServesEveryToken) {
  // Interpreting takes too long for the full count.
  const int64_t tokens = is_interpreted() ? 20 : 1024;
  const Subject subject = Load(WrittenDecoder());
  State state = ValueOrThrow(
      State::Create(subject.model, {.sequences = 3, .capacity = is_interpreted() ? 77 : 1100}));
  ValueOrThrow(state.Generate(Tokens({5, 3, 4}), {.max_tokens = 3}));
  const Counters before = subject.model.counters();
  const TokenLists rest = ValueOrThrow(state.Generate({{}, {}, {}}, {.max_tokens = tokens - 3}));
  const Counters after = subject.model.counters();
  EXPECT_EQ(std::ssize(rest[2]), tokens - 3);
  EXPECT_EQ(after.compiles, 2);
  EXPECT_EQ(after.memory_bytes, before.memory_bytes);
  const bool captures = on_gpu() && options().cudagraph != GraphMode::kOff;
  EXPECT_EQ(after.captures, captures ? 1 : 0);
  EXPECT_EQ(after.replays - before.replays, captures ? tokens - 3 : 0);
}

// More logits than are sorted whole, and a sequence that stops while the host runs ahead.
TEST_F(GenerationTest, SamplingGivesTheTokensOfTheCpu) {
  const auto program = TableDecoder(Random({7, 1501}, 2));
  State state = ValueOrThrow(State::Create(Load(program).model, {.sequences = 2, .capacity = 32}));
  State on_cpu = ValueOrThrow(State::Create(LoadUnrecorded(program, {.gpu = "cpu"}).model,
                                            {.sequences = 2, .capacity = 32}));
  for (const Sampling& sampling :
       {Sampling{.temperature = 1.5, .top_k = 40, .top_p = 0.8, .seed = 3},
        Sampling{.temperature = 0.9, .top_p = 0.6, .seed = 4}}) {
    const auto run = [&](State& which, const GenerateOptions& request) {
      EXPECT_EQ(which.Reset(), absl::OkStatus());
      return ValueOrThrow(which.Generate({{1}, {2}}, request));
    };
    TokenLists expected = run(on_cpu, {.max_tokens = 7, .sampling = sampling});
    const int64_t stop = expected[0][2];
    for (std::vector<int64_t>& tokens : expected) {
      if (const auto at = std::ranges::find(tokens, stop); at != tokens.end())
        tokens.erase(at + 1, tokens.end());
    }
    EXPECT_EQ(run(state, {.max_tokens = 7, .sampling = sampling, .stop_tokens = {stop}}), expected);
  }
}

}  // namespace
}  // namespace gauntlet
