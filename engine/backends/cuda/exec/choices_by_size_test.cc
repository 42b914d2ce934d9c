#include "engine/backends/cuda/exec/choices_by_size.h"

#include "gmock/gmock.h"

namespace gauntlet::cuda {
namespace {

using ::testing::Pointee;

TEST(ChoicesBySizeTest, TheNinthSizeBorrowsFromOneUpTo30PercentLarger) {
  ChoicesBySize<char> choices;
  for (int size = 1; size <= 6; ++size) choices.Keep(size, 'a');
  choices.Keep(130, 'b');
  EXPECT_EQ(choices.Borrow(120), nullptr);
  choices.Keep(140, 'c');
  EXPECT_THAT(choices.Borrow(100), Pointee('b'));
  EXPECT_THAT(choices.Borrow(130), Pointee('b'));
  EXPECT_THAT(choices.Borrow(131), Pointee('c'));
  EXPECT_EQ(choices.Borrow(99), nullptr);
  EXPECT_EQ(choices.Borrow(141), nullptr);
}

}  // namespace
}  // namespace gauntlet::cuda
