#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>

#include "gtest/gtest.h"
#include "support/hash.h"
#include "support/quantile.h"
#include "support/write_file.h"

namespace gauntlet {
namespace {

std::string ContentOf(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  return content.str();
}

// Stores hold such hashes. The value is xxHash's published one for XXH3 of no bytes.
TEST(StableHash, NeverChanges) { EXPECT_EQ(StableHash(""), 0x2d06800538d394c2U); }

TEST(Quantile, InterpolatesBetweenNeighbours) {
  EXPECT_EQ(Quantile({30, 10, 20}, 0.25), 15);
  EXPECT_EQ(Quantile({30, 10, 20}, 1), 30);
  EXPECT_EQ(Median({4, 1, 2, 3}), 2.5);
  EXPECT_EQ(Median({}), 0);
}

TEST(WriteFile, LeavesAReaderOfTheOldContentUndisturbed) {
  const std::string path = testing::TempDir() + "/replaced";
  ASSERT_EQ(WriteFile(path, "old"), absl::OkStatus());
  std::ifstream reader(path);
  ASSERT_EQ(WriteFile(path, "new"), absl::OkStatus());
  std::string seen;
  reader >> seen;
  EXPECT_EQ(seen, "old");
  EXPECT_EQ(ContentOf(path), "new");
}

TEST(WriteFile, LetsThreadsWriteOnePathAtOnce) {
  const std::string path = testing::TempDir() + "/contended";
  const std::string longer(1 << 16, 'a');
  const std::string shorter(1 << 15, 'b');
  const auto write_often = [&](const std::string& content) {
    for (int i = 0; i < 500; ++i) {
      ASSERT_EQ(WriteFile(path, content), absl::OkStatus());
      const std::string seen = ContentOf(path);
      ASSERT_TRUE(seen == longer || seen == shorter) << "a part or a mix of the two was read";
    }
  };
  const std::jthread other(write_often, longer);
  write_often(shorter);
}

TEST(WriteFile, MakesAFolderOnlyWhenAskedTo) {
  const std::string path = testing::TempDir() + "/not/yet/file";
  EXPECT_EQ(WriteFile(path, "text").code(), absl::StatusCode::kInvalidArgument);
  ASSERT_EQ(WriteFileAndFolder(path, "text"), absl::OkStatus());
  ASSERT_EQ(AppendToFile(path, " and more"), absl::OkStatus());
  EXPECT_EQ(ContentOf(path), "text and more");
}

TEST(WriteFile, BlamesTheMachineForAFullDisk) {
  EXPECT_EQ(WriteFile("/dev/full", "text").code(), absl::StatusCode::kUnavailable);
}

}  // namespace
}  // namespace gauntlet
