// Tokens are drawn with the odds that the options give, and by the seed alone.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/base/elements.h"
#include "suites/generation/state_test.h"

namespace gauntlet {
namespace {

// By sorting, as transformers does.
std::vector<double> OddsOf(const std::vector<double>& logits, const Sampling& sampling) {
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t id) { return logits[id]; });
  if (sampling.top_k > 0) order.resize(std::min<size_t>(sampling.top_k, order.size()));
  const auto mass = [&](size_t id) {
    return std::exp((logits[id] - logits[order[0]]) / sampling.temperature);
  };
  double total = 0;
  for (const size_t id : order) total += mass(id);
  std::vector<double> odds(logits.size());
  double kept = 0;
  for (const size_t id : order) {
    if (kept < sampling.top_p * total) kept += odds[id] = mass(id);
  }
  for (double& chance : odds) chance /= kept;
  return odds;
}

class SamplingTest : public StateTest {
 protected:
  State StateOf(const Tensor& table, int64_t sequences) {
    return ValueOrThrow(
        State::Create(Load(TableDecoder(table)).model, {.sequences = sequences, .capacity = 200}));
  }
};

TEST_F(SamplingTest, DrawsFollowTheOdds) {
  constexpr int64_t kSequences = 32;
  const int64_t steps = is_interpreted() ? 16 : 128;
  // Twelve likely tokens among many. Two are nearer each other than one bin of a histogram is wide,
  // and top_p = 0.63 falls between them.
  std::vector<double> logits(300, -3);
  for (int i = 0; i < 12; ++i) logits[(7 + 25 * i) % 300] = 4 - 0.3 * i;
  logits[7 + 25 * 4] = logits[7 + 25 * 3] - 0.001;
  State state = StateOf(FromVector(DType::kF32, {1, 300}, logits), kSequences);
  for (const Sampling& sampling :
       std::vector<Sampling>{{.temperature = 1},
                             {.temperature = 0.5},
                             {.temperature = 2, .top_k = 5},
                             {.temperature = 1, .top_p = 0.63},
                             {.temperature = 1, .top_p = 0.01},
                             {.temperature = 1, .top_k = 8, .top_p = 0.5},
                             {.temperature = 1, .top_k = 999}}) {
    SCOPED_TRACE(absl::StrCat(sampling.temperature, " ", sampling.top_k, " ", sampling.top_p));
    ASSERT_EQ(state.Reset(), absl::OkStatus());
    std::vector<double> counts(logits.size());
    for (const std::vector<int64_t>& tokens : ValueOrThrow(state.Generate(
             TokenLists(kSequences, {0}), {.max_tokens = steps, .sampling = sampling}))) {
      for (const int64_t token : tokens) ++counts.at(token);
    }
    const std::vector<double> odds = OddsOf(logits, sampling);
    const auto expect_near = [&](double count, double chance) {
      const double mean = chance * static_cast<double>(kSequences * steps);
      EXPECT_NEAR(count, mean, chance == 0 ? 0 : 4.5 * std::sqrt(mean) + 2);
    };
    double rare_count = 0;
    double rare_chance = 0;
    for (size_t id = 0; id < logits.size(); ++id) {
      if (logits[id] > -3) {
        expect_near(counts[id], odds[id]);
      } else {
        rare_count += counts[id];
        rare_chance += odds[id];
      }
    }
    expect_near(rare_count, rare_chance);
  }
}

// Hashes tend to leave zero as it is.
TEST_F(SamplingTest, NoDrawFavoursTheFirstToken) {
  State state = StateOf(FromVector<double>(DType::kF32, {1, 2}, {-15, 0}), 2);
  for (const uint64_t seed : {uint64_t{0}, ~uint64_t{0}}) {
    ASSERT_EQ(state.Reset(), absl::OkStatus());
    EXPECT_EQ(ValueOrThrow(state.Generate({{0}, {0}}, {2, {.temperature = 1, .seed = seed}})),
              (TokenLists{{1, 1}, {1, 1}}));
  }
}

TEST_F(SamplingTest, ADrawDependsOnTheSeedAndThePositionAlone) {
  const Tensor table = Random({5, 40});
  State pair = StateOf(table, 2);
  const TokenLists together = ValueOrThrow(
      pair.Generate({{1}, {1}}, {.max_tokens = 37, .sampling = {.temperature = 1, .seed = 10}}));
  EXPECT_NE(together[0], together[1]);

  State alone = StateOf(table, 1);
  const Sampling second = {.temperature = 1, .seed = 11};
  std::vector<int64_t> tokens = ValueOrThrow(alone.Generate({{1}}, {20, second}))[0];
  const TokenLists rest = ValueOrThrow(alone.Generate({{}}, {17, second}));
  tokens.insert(tokens.end(), rest[0].begin(), rest[0].end());
  EXPECT_EQ(tokens, together[1]);
}

TEST_F(SamplingTest, SequencesStopOnTheirOwnAndAreHeardInOrder) {
  // Token t is followed by t + 1. The first of two equal logits wins.
  std::vector<double> table(30 * 30);
  for (int t = 0; t < 29; ++t) table[t * 30 + t + 1] = table[t * 30 + 29] = 1;
  const Subject subject = Load(TableDecoder(FromVector(DType::kF32, {30, 30}, table)));
  State state = ValueOrThrow(State::Create(subject.model, {.sequences = 3, .capacity = 200}));
  TokenLists heard(3);
  const TokenLists generated = ValueOrThrow(state.Generate(
      {{1}, {}, {6}},
      {.max_tokens = 150, .stop_tokens = {3, 13}, .on_token = [&](int64_t sequence, int64_t token) {
         heard[sequence].push_back(token);
       }}));
  EXPECT_EQ(generated, (TokenLists{{2, 3}, {}, {7, 8, 9, 10, 11, 12, 13}}));
  EXPECT_EQ(heard, generated);
  EXPECT_EQ(state.lengths(), (std::vector<int64_t>{3, 0, 8}));
  EXPECT_LE(subject.model.counters().calls, on_gpu() ? 7 + 8 : 7);
  EXPECT_EQ(ValueOrThrow(state.Generate({{}, {}, {}}, {.max_tokens = 1})),
            (TokenLists{{4}, {}, {14}}));
}

TEST_F(SamplingTest, AStoppedSequenceGoesOnAsIfItHadNotWaited) {
  Twins twins = Start(WrittenDecoder(), {.sequences = 2, .capacity = 21});
  const TokenLists prompts = Tokens({4, 3});
  const int64_t stop = ValueOrThrow(twins.state.Generate(prompts, {.max_tokens = 2}))[0][1];
  ASSERT_EQ(twins.state.Reset(), absl::OkStatus());
  EXPECT_LE(ExpectGreedy(twins, prompts, {.max_tokens = 9, .stop_tokens = {stop}})[0].size(), 2);
  ExpectAdvance(twins, Tokens({2, 1}));
}

}  // namespace
}  // namespace gauntlet
