// What a state refuses, and that it is as it was afterwards.

#include <cmath>

#include "gmock/gmock.h"
#include "suites/generation/state_test.h"

namespace gauntlet {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class StateErrorsTest : public StateTest {
 protected:
  std::string ErrorOf(const Form& form, const StateOptions& sizes = {.capacity = 21}) {
    return State::Create(Load(WrittenDecoder(form)).model, sizes).status().ToString();
  }
};

TEST_F(StateErrorsTest, PassingTheCapacityChangesNothing) {
  Twins twins = Start(WrittenDecoder(), {.sequences = 2, .capacity = 9});
  ExpectAdvance(twins, Tokens({2, 6}));
  const absl::Status given = twins.state.Advance(Tokens({3, 4})).status();
  EXPECT_TRUE(absl::IsOutOfRange(given));
  EXPECT_THAT(given.message(), AllOf(HasSubstr("sequence 1 has 6"), HasSubstr("capacity of 9")));
  EXPECT_TRUE(absl::IsOutOfRange(twins.state.Generate(Tokens({1, 1}), {.max_tokens = 3}).status()));
  EXPECT_TRUE(
      absl::IsOutOfRange(twins.state.Generate(Tokens({1, 1}), {.max_tokens = INT64_MAX}).status()));
  ExpectGreedy(twins, Tokens({1, 1}), {.max_tokens = 2});
}

TEST_F(StateErrorsTest, ATokenThatTheModelLacksChangesNothing) {
  Twins twins = Start(WrittenDecoder(), {.sequences = 2, .capacity = 30});
  ExpectGreedy(twins, Tokens({2, 3}), {.max_tokens = 2});
  EXPECT_THAT(twins.state.Advance({{1, 2, 3}, {1, kVocabulary, 2}}).status().message(),
              AllOf(HasSubstr("token 1 of sequence 1 is 53"), HasSubstr("from 0 to 52")));
  EXPECT_THAT(twins.state.Generate({{1, 2}, {kVocabulary}}, {.max_tokens = 20}).status().message(),
              HasSubstr("token 0 of sequence 1 is 53"));
  EXPECT_THAT(twins.state.Advance({{1}, {4, -1}}).status().message(),
              HasSubstr("token 1 of sequence 1 is -1"));
  EXPECT_EQ(twins.state.lengths(), (std::vector<int64_t>{4, 5}));
  ExpectAdvance(twins, Tokens({0, 2}));
}

TEST_F(StateErrorsTest, BadArgumentsAreNamed) {
  State state = Start(WrittenDecoder(), {.sequences = 2, .capacity = 9}).state;
  const auto error = [&](const GenerateOptions& request) {
    return state.Generate({{1}, {2}}, request).status().ToString();
  };
  EXPECT_THAT(error({}), HasSubstr("max_tokens is 0"));
  EXPECT_THAT(error({1, {.temperature = NAN}}), HasSubstr("temperature"));
  EXPECT_THAT(error({1, {.temperature = 1, .top_k = -1}}), HasSubstr("top_k"));
  EXPECT_THAT(error({1, {.temperature = 1, .top_p = 0}}), HasSubstr("top_p"));
  EXPECT_THAT(error({1, {}, {kVocabulary}}), HasSubstr("stop token 53"));
  EXPECT_THAT(error({1, {}, std::vector<int64_t>(33)}), HasSubstr("limit is 32"));
  EXPECT_THAT(state.Advance({{1}}).status().message(), HasSubstr("has 2 sequences"));
  EXPECT_THAT(state.Advance({{}, {}}).status().message(), HasSubstr("no sequence has a token"));
  EXPECT_THAT(state.Reset(2).message(), HasSubstr("no sequence 2"));
}

TEST_F(StateErrorsTest, SizesMustFitTheModel) {
  EXPECT_THAT(ErrorOf({}, {}), HasSubstr("give a capacity"));
  const Form fixed = {
      .inputs = "int64[3] write_indices,",
      .caches = "float[3,2,24,32] pk#",
      .presents = "float[] nk#",
      .layer = "nk# = TensorScatter(pk#, k#, write_indices)  y# = Attention(q#, nk#, nk#)",
      .sizes = "3,1"};
  EXPECT_THAT(ErrorOf(fixed, {.capacity = 25}), HasSubstr("more than the 24"));
  EXPECT_THAT(ErrorOf(fixed, {.sequences = 2}), HasSubstr("fixes 3 sequences"));
  const Twins by_default = Start(WrittenDecoder(fixed), {});
  EXPECT_EQ(by_default.state.capacity(), 24);
  EXPECT_EQ(by_default.state.lengths().size(), 3);
}

TEST_F(StateErrorsTest, WhatCannotBeKeptIsRefusedByName) {
  const std::string attends = Form().layer;
  EXPECT_THAT(ErrorOf({.inputs = "float[batch,7,128] encoder_hidden_states,"}),
              AllOf(HasSubstr("UNIMPLEMENTED"), HasSubstr("'encoder_hidden_states'")));
  EXPECT_THAT(ErrorOf({.presents = "float[] faded#, float[] nv#",
                       .layer = attends + " faded# = Tanh(nk#)"}),
              AllOf(HasSubstr("UNIMPLEMENTED"), HasSubstr("'pk0' is not a cache")));
  EXPECT_THAT(ErrorOf({.presents = "float[] turned#, float[] nv#",
                       .layer = attends + R"( before# = Constant <value_ints = [-99999999999]> ()
                         [turn#] turned# = Slice(nk#, minus_one, before#, two, minus_one))"}),
              AllOf(HasSubstr("'turn0'"), HasSubstr("another order")));
  EXPECT_THAT(ErrorOf({.layer = R"(a#, nk#, nv# = Attention <is_causal = 1> (q#, k#, v#, , pk#, pv#)
                         [best#] top#, at# = TopK <axis = 2> (nk#, one)
                         b# = ReduceMax(top#, one)  y# = Add(a#, b#))"}),
              AllOf(HasSubstr("'best0'"), HasSubstr("cannot pad")));
}

// As a model does that switches to other rotary tables for long texts.
TEST_F(StateErrorsTest, ABranchOnTheLengthBoundsTheCapacity) {
  const Form form = {.layer = R"(a#, nk#, nv# = Attention <is_causal = 1> (q#, k#, v#, , pk#, pv#)
    length# = Shape <start = 2, end = 3> (nk#)  limit# = Constant <value_ints = [21]> ()
    is_long# = Greater(length#, limit#)
    [switch#] y# = If(is_long#) <then_branch = long () => (float[] b#) { b# = Neg(a#) },
                                 else_branch = short () => (float[] c#) { c# = Identity(a#) }>)"};
  EXPECT_THAT(ErrorOf(form, {.capacity = 22}),
              AllOf(HasSubstr("'switch0'"), HasSubstr("after 20 tokens")));
  Twins twins = Start(WrittenDecoder(form), {.sequences = 3, .capacity = 21});
  ExpectAWholeConversation(twins);
}

}  // namespace
}  // namespace gauntlet
