#include "suites/generation/state_test.h"

#include <algorithm>
#include <cmath>

#include "engine/base/elements.h"
#include "engine/check/tolerance.h"

namespace gauntlet {

void StateTest::Twins::Reset(int64_t sequence) {
  ASSERT_EQ(state.Reset(sequence), absl::OkStatus());
  ordinary[sequence] = std::make_unique<OrdinaryCalls>(*subject.program);
}

void StateTest::SetUp() {
  CellTest::SetUp();
  if (!IsSkipped() && !can_run()) GTEST_SKIP() << "a state needs a device, or the interpreter";
}

StateTest::Twins StateTest::Start(std::shared_ptr<const Program> program,
                                  const StateOptions& sizes) {
  Subject subject = Load(std::move(program));
  State state = ValueOrThrow(State::Create(subject.model, sizes));
  Twins twins{std::move(subject), std::move(state), {}, ToleranceOf(options())};
  while (twins.ordinary.size() < twins.state.lengths().size())
    twins.ordinary.push_back(std::make_unique<OrdinaryCalls>(*twins.subject.program));
  return twins;
}

TokenLists StateTest::Tokens(const std::vector<int64_t>& counts) {
  TokenLists lists;
  for (const int64_t count : counts) {
    std::vector<int64_t>& tokens = lists.emplace_back(count);
    std::ranges::generate(tokens, [&] { return RandomSize(0, kVocabulary - 1); });
  }
  return lists;
}

void StateTest::ExpectAdvance(Twins& twins, const TokenLists& tokens) {
  const Tensor logits = ValueOrThrow(twins.state.Advance(tokens));
  const int64_t vocabulary = logits.shape().back();
  for (size_t i = 0; i < tokens.size(); ++i) {
    SCOPED_TRACE(absl::StrCat("sequence ", i, " at a length of ", twins.state.lengths()[i]));
    std::vector<float> expected = twins.ordinary[i]->Append(tokens[i]);
    if (expected.empty()) expected.resize(vocabulary);
    const auto row = logits.values<float>().subspan(i * vocabulary, vocabulary);
    ExpectClose({{FromVector(DType::kF32, {vocabulary}, std::vector(row.begin(), row.end()))}},
                {{FromVector(DType::kF32, {std::ssize(expected)}, expected)}}, twins.tolerance);
  }
}

TokenLists StateTest::ExpectGreedy(Twins& twins, const TokenLists& prompts,
                                   const GenerateOptions& options) {
  const TokenLists generated = ValueOrThrow(twins.state.Generate(prompts, options));
  for (size_t i = 0; i < prompts.size(); ++i) {
    std::vector<float> logits = twins.ordinary[i]->Append(prompts[i]);
    if (options.stop_tokens.empty()) {
      EXPECT_EQ(std::ssize(generated[i]), logits.empty() ? 0 : options.max_tokens);
    }
    for (const int64_t token : generated[i]) {
      const auto [low, high] = std::ranges::minmax(logits);
      EXPECT_GE(logits.at(token), high - twins.tolerance * (high - low)) << "in sequence " << i;
      logits = twins.ordinary[i]->Append({token});
    }
  }
  return generated;
}

void StateTest::ExpectAWholeConversation(Twins& twins) {
  ExpectAdvance(twins, Tokens({11, 4, 0}));
  ExpectAdvance(twins, Tokens({1, 0, 1}));
  ExpectGreedy(twins, Tokens({0, 3, 2}), {.max_tokens = 5});
  twins.Reset(1);
  ExpectAdvance(twins, Tokens({4, 3, 0}));
  // The first is full, and must neither be harmed nor harm.
  ExpectAdvance(twins, Tokens({0, 6, 2}));
  EXPECT_EQ(twins.state.lengths(), (std::vector<int64_t>{21, 9, 10}));
}

}  // namespace gauntlet
