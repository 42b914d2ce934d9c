// What the cases on states share.

#ifndef SUITES_GENERATION_STATE_TEST_H_
#define SUITES_GENERATION_STATE_TEST_H_

#include <memory>
#include <vector>

#include "engine/api/state.h"
#include "suites/generation/ordinary_calls.h"
#include "suites/generation/written_decoders.h"
#include "suites/harness/cell_test.h"

namespace gauntlet {

class StateTest : public CellTest {
 protected:
  // A state, and the same sequences in ordinary calls on the reference.
  struct Twins {
    Subject subject;
    State state;
    std::vector<std::unique_ptr<OrdinaryCalls>> ordinary;
    double tolerance = 0;

    void Reset(int64_t sequence);
  };

  void SetUp() override;

  Twins Start(std::shared_ptr<const Program> program, const StateOptions& sizes);
  // So many random ids for each sequence.
  TokenLists Tokens(const std::vector<int64_t>& counts);

  // The logits are those of the ordinary calls.
  void ExpectAdvance(Twins& twins, const TokenLists& tokens);
  // Each token is the best of the ordinary calls' logits, or within the tolerance of it.
  TokenLists ExpectGreedy(Twins& twins, const TokenLists& prompts, const GenerateOptions& options);
  // Ragged prompts, more tokens, a generation, and one sequence begun again. It takes three
  // sequences, and a capacity of 21, which it fills.
  void ExpectAWholeConversation(Twins& twins);
};

}  // namespace gauntlet

#endif  // SUITES_GENERATION_STATE_TEST_H_
