// Runs a fuzz target on its corpus, without libFuzzer. Files named ok-* are good inputs, from which
// the fuzzer starts; those named bad-* must be refused.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>

#include "gtest/gtest.h"
#include "tools/fuzz/fuzz.h"

namespace gauntlet::fuzz {
namespace {

TEST(Corpus, GoodInputsAreReadAndBadOnesRefused) {
  const char* folder = std::getenv("CORPUS");
  ASSERT_NE(folder, nullptr);
  int good = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    std::cerr << name << "\n";
    std::ifstream file(entry.path(), std::ios::binary);
    const std::string input(std::istreambuf_iterator<char>(file), {});
    const absl::Status status = Try(input);
    DemandFairError(status);
    EXPECT_EQ(status.ok(), name.starts_with("ok-")) << name << ": " << status;
    if (!status.ok()) continue;
    ++good;
    for (size_t cut = 0; cut < input.size(); cut += input.size() / 40 + 1)
      DemandFairError(Try(input.substr(0, cut)));
  }
  EXPECT_GT(good, 0);
}

}  // namespace
}  // namespace gauntlet::fuzz
