#include "engine/passes/pass_test_util.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

// `lines` go from %p, a product of six rows, to the outputs.
std::string AfterLinear(const std::string& lines) {
  return "%x = input f32[2,6,4]\n" + WeightLine("w", {4, 4}) +
         "\n%p = linear(%x, %w) f32[2,6,4]\n" + lines;
}

// The same, where two rows of %r, which is like %p, are the output.
std::string Sliced(const std::string& lines) {
  return AfterLinear(lines + "\n%y = slice(%r) f32[2,2,4] dims=[0,3,0] steps=[1,1,1]\nreturn %y");
}

std::string ProductOf(const std::string& text) {
  return FindNode(GraphAfter(NarrowToSlices, text), Op::kLinear).type.ToString();
}

TEST(NarrowToSlices, GoesThroughWhatKeepsRowsApart) {
  for (const std::string lines : {
           "%r = add(%p, %x)",
           "%r = norm(%p) axis=2 scalar=0.001",
           "%r = softmax(%p) axis=0",
           "%s = reduce(%p) fn=add axes=[2]\n%b = broadcast(%s) f32[2,6,4]\n%r = mul(%p, %b)",
           "%t = transpose(%p) axes=[2,0,1]\n%e = exp(%t)\n%r = transpose(%e) axes=[1,2,0]",
           "%h = reshape(%p) f32[2,6,2,2]\n%s = softmax(%h) axis=3\n%r = reshape(%s) f32[2,6,4]",
           R"(%c = concat(%p, %x) axis=2
              %s = slice(%c) f32[2,6,4] dims=[0,0,1] steps=[1,1,1]
              %r = exp(%s))",
       })
    EXPECT_EQ(ProductOf(Sliced(lines)), "f32[2,2,4]") << lines;
}

TEST(NarrowToSlices, StopsAtWhatMixesRows) {
  for (const std::string lines : {
           "%r = norm(%p) axis=1 scalar=0.001",
           "%r = softmax(%p) axis=1",
           "%r = scan(%p) fn=add axis=1",
           "%s = reduce(%p) fn=add axes=[1]\n%b = broadcast(%s) f32[2,6,4]\n%r = mul(%p, %b)",
           "%h = reshape(%p) f32[6,2,4]\n%r = transpose(%h) axes=[1,0,2]",
           "%b = slice(%p) f32[2,6,4] dims=[0,5,0] steps=[1,-1,1]\n%r = exp(%b)",
       })
    EXPECT_EQ(ProductOf(Sliced(lines)), "f32[2,6,4]") << lines;
}

TEST(NarrowToSlices, NeedsAllUsersToWantOneSmallPart) {
  const std::string first = "%y = slice(%p) f32[2,3,4] dims=[0,0,0] steps=[1,1,1]\n";
  EXPECT_EQ(ProductOf(AfterLinear(first + "return %y")), "f32[2,3,4]");
  for (const std::string& lines : std::vector<std::string>{
           first + "return %y, %p",
           first + "%z = slice(%p) f32[2,3,4] dims=[0,1,0] steps=[1,1,1]\nreturn %y, %z",
           "%y = slice(%p) f32[2,4,4] dims=[0,0,0] steps=[1,1,1]\nreturn %y",
           "%y = slice(%p) f32[2,2,4] dims=[0,0,0] steps=[1,2,1]\nreturn %y",
           "%y = slice(%p) f32[1,2,4] dims=[0,0,0] steps=[1,1,1]\nreturn %y",
           "%y = slice(%p) f32[2,6,1] dims=[0,0,1] steps=[1,1,1]\nreturn %y",
       })
    EXPECT_TRUE(IsLeftAlone(NarrowToSlices, AfterLinear(lines))) << lines;
}

TEST(NarrowToSlices, MovesTheBandOfAnAttentionWithItsQueries) {
  const Graph graph = GraphAfter(NarrowToSlices, R"(
    symbol n = 7
    %x = input f32[1,2,n,4]
    %bias = input f32[1,2,n,n]
    %a = attention(%x, %x, %x, %bias) scalar=1 dims=[-2,0]
    %y = slice(%a) f32[1,2,1,4] dims=[0,0,n - 1,0] steps=[1,1,1,1]
    return %y)");
  const Node attention = FindNode(graph, Op::kAttention);
  EXPECT_EQ(attention.type.ToString(), "f32[1,2,1,4]");
  EXPECT_EQ(ShapeText(attention.attributes.dims), "[n - 3,n - 1]");
}

}  // namespace
}  // namespace gauntlet
