#include <algorithm>
#include <functional>
#include <random>

#include "engine/shape/shape_env.h"
#include "gtest/gtest.h"

namespace gauntlet {
namespace {

const Dim kA = Dim::Symbol("a");
const Dim kB = Dim::Symbol("b");

// An expression, built both as a Dim and as plain integer arithmetic.
struct Twin {
  Dim dim;
  std::function<int64_t(const Bindings&)> value;
};

int64_t Floored(int64_t a, int64_t b) { return (a - ((a % b) + b) % b) / b; }

Twin RandomTwin(std::mt19937_64& random, int depth) {
  if (depth == 0 || random() % 5 == 0) {
    const auto constant = static_cast<int64_t>(random() % 9) - 2;
    const std::string name(1, static_cast<char>('a' + random() % 3));
    if (random() % 3 == 0) return {constant, [=](const Bindings&) { return constant; }};
    return {Dim::Symbol(name), [=](const Bindings& at) { return at.at(name); }};
  }
  const Twin x = RandomTwin(random, depth - 1);
  const Twin y = RandomTwin(random, depth - 1);
  const auto both = [&](Dim dim, std::function<int64_t(int64_t, int64_t)> op) {
    return Twin{std::move(dim), [=](const Bindings& at) { return op(x.value(at), y.value(at)); }};
  };
  const auto k = static_cast<int64_t>(1 + random() % 6);
  switch (random() % 9) {
    case 0:
      return both(x.dim + y.dim, std::plus<>());
    case 1:
      return both(x.dim - y.dim, std::minus<>());
    case 2:
      return both(x.dim * y.dim, std::multiplies<>());
    case 3:
      return both(Min(x.dim, y.dim), [](int64_t a, int64_t b) { return std::min(a, b); });
    case 4:
      return both(Max(x.dim, y.dim), [](int64_t a, int64_t b) { return std::max(a, b); });
    case 5:
      return both(FloorDiv(x.dim, k), [=](int64_t a, int64_t) { return Floored(a, k); });
    case 6:
      return both(FloorDiv(x.dim, -k), [=](int64_t a, int64_t) { return Floored(-a, k); });
    case 7:
      return both(Mod(x.dim, k), [=](int64_t a, int64_t) { return a - k * Floored(a, k); });
    default:
      return both(CeilDiv(x.dim, Max(y.dim, 1)),
                  [](int64_t a, int64_t b) { return -Floored(-a, std::max<int64_t>(b, 1)); });
  }
}

std::vector<Bindings> AllSmallBindings() {
  std::vector<Bindings> all;
  for (int64_t a : {0, 1, 2, 3, 7}) {
    for (int64_t b : {0, 1, 2, 5, 12}) {
      for (int64_t c : {0, 1, 4}) all.push_back({{"a", a}, {"b", b}, {"c", c}});
    }
  }
  return all;
}

ShapeEnv EnvWith(const Bindings& hints) {
  ShapeEnv env;
  for (const auto& [name, hint] : hints) env.AddSymbol(name, hint);
  return env;
}

TEST(Dim, EvaluatesAsIntegersDoAndStaysInItsBounds) {
  std::mt19937_64 random(1);
  const std::vector<Bindings> all = AllSmallBindings();
  const ShapeEnv env = EnvWith(all[0]);
  for (int round = 0; round < 1500; ++round) {
    const Twin twin = RandomTwin(random, 3);
    const Dim simplified = env.Simplify(twin.dim);
    const Bounds bounds = env.BoundsOf(twin.dim);
    for (const Bindings& at : all) {
      const int64_t value = twin.value(at);
      ASSERT_EQ(Evaluate(twin.dim, at), value) << twin.dim.ToString();
      ASSERT_EQ(Evaluate(simplified, at), value)
          << twin.dim.ToString() << " as " << simplified.ToString();
      ASSERT_TRUE(bounds.low <= value && value <= bounds.high) << twin.dim.ToString();
    }
  }
}

TEST(ShapeEnv, ProvesNothingThatIsFalseWhereItsGuardsHold) {
  std::mt19937_64 random(2);
  const std::vector<Bindings> all = AllSmallBindings();
  const auto condition = [&] {
    return Condition{RandomTwin(random, 2).dim, static_cast<Condition::Relation>(random() % 3),
                     RandomTwin(random, 1).dim};
  };
  int proofs = 0;
  for (int round = 0; round < 1500; ++round) {
    ShapeEnv env = EnvWith(all[random() % all.size()]);
    std::vector<std::pair<Condition, bool>> answers;
    for (int i = 0; i < 5; ++i) {
      const Condition asked = condition();
      proofs += env.Prove(asked).has_value() ? 1 : 0;
      answers.emplace_back(asked, env.Decide(asked, "test"));
      ASSERT_EQ(answers.back().second, asked.Holds(env.hints())) << asked.ToString();
    }
    const Dim dim = RandomTwin(random, 2).dim;
    const Dim simplified = env.Simplify(dim);
    for (const Bindings& at : all) {
      if (!std::ranges::all_of(env.guards(),
                               [&](const Guard& guard) { return guard.condition.Holds(at); }))
        continue;
      for (const auto& [asked, answer] : answers)
        ASSERT_EQ(asked.Holds(at), answer) << round << ": " << asked.ToString();
      ASSERT_EQ(Evaluate(simplified, at), Evaluate(dim, at)) << round << ": " << dim.ToString();
    }
  }
  EXPECT_GT(proofs, 1500);
}

TEST(Dim, DividesAtTheEndsOfTheRange) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  EXPECT_EQ(Evaluate(FloorDiv(kA + (kMost - 2), kMost), {{*kA.symbol(), 1}}), 0);
  EXPECT_EQ(ExactDiv(-kMost - 1, -kA), std::nullopt);
}

TEST(Dim, HasOneFormForWhatModelsWriteInManyWays) {
  EXPECT_EQ((kA + kB) * (kA - kB), kA * kA - kB * kB);
  EXPECT_EQ(FloorDiv(kA * kB * 32, kA * 8), kB * 4);
  EXPECT_EQ(CeilDiv(CeilDiv(kA, 2), 2), FloorDiv(kA + 3, 4));
  EXPECT_EQ(FloorDiv(kA - 1, 2) + 1, CeilDiv(kA, 2));
  EXPECT_EQ(FloorDiv(kA, 3) * 3 + Mod(kA, 3), kA);
  EXPECT_EQ(Min(kA, kB), Min(kB, kA));
  EXPECT_EQ((2 * kA * kB - FloorDiv(kA + 1, 2) - 1).ToString(), "2*a*b - floordiv(a + 1, 2) - 1");
}

TEST(Dim, TheExampleOfItsHeader) {
  const Dim n = Dim::Symbol("n");
  EXPECT_EQ(((n + 1) * 4 - 4).ToString(), "4*n");
  EXPECT_EQ(FloorDiv(6 * n + 4, 2).ToString(), "3*n + 2");
  EXPECT_EQ(FloorDiv(n + 1, 2).ToString(), "floordiv(n + 1, 2)");
  EXPECT_EQ((FloorDiv(n, 4) * 4 + Mod(n, 4)).ToString(), "n");
}

TEST(ShapeEnv, TheExampleOfItsHeader) {
  ShapeEnv env;
  const Dim n = env.AddSymbol("n", 8);
  EXPECT_EQ(env.Prove(LessEqual(n, 2 * n)), true);
  EXPECT_EQ(env.Prove(Equal(n, 1)), std::nullopt);
  EXPECT_FALSE(env.Decide(Equal(n, 1), ""));
  EXPECT_TRUE(env.Decide(LessEqual(n, 128), ""));
  EXPECT_EQ(env.Prove(LessEqual(n, 200)), true);
  EXPECT_EQ(env.Simplify(Min(n, 512)), n);
  ASSERT_EQ(env.guards().size(), 2);
  EXPECT_EQ(env.guards()[0].condition.ToString(), "n != 1");
  EXPECT_EQ(env.guards()[1].condition.ToString(), "n <= 128");
}

TEST(ShapeEnv, GuardsOnlyWhatItCannotProveAndOnlyOnce) {
  ShapeEnv env = EnvWith({{"a", 4}, {"b", 4}});
  EXPECT_TRUE(env.Decide(LessEqual(CeilDiv(kA, 2), kA + kB), "provable"));
  EXPECT_EQ(env.Prove(Equal(kA, kB)), std::nullopt);
  EXPECT_TRUE(env.guards().empty());
  EXPECT_TRUE(env.Decide(LessEqual(kA, 8), "first"));
  EXPECT_TRUE(env.Decide(LessEqual(kA, 9), "follows"));
  EXPECT_EQ(env.Simplify(Min(kA, 8)), kA);
  ASSERT_EQ(env.guards().size(), 1);
  EXPECT_EQ(env.guards()[0].origin, "first");
}

}  // namespace
}  // namespace gauntlet
