#include <dlfcn.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "engine/backends/cuda/libraries/open_library.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace gauntlet::cuda {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class LibrariesTest : public testing::Test {
 protected:
  // Makes a folder, or a file if `path` ends in a name.
  std::string Make(const std::string& path) const {
    fs::create_directories(fs::path(root_ + path).parent_path());
    if (!path.ends_with('/')) std::ofstream(root_ + path) << "text";
    return root_ + path.substr(0, path.rfind('/'));
  }

  LibraryFolders Find(std::map<std::string, std::string> environment) const {
    return FindLibraryFolders([&](const char* name) { return environment[name]; }, root_);
  }

  // A name that a shell pattern would misread.
  const std::string root_ = testing::TempDir() + "/a [b] {c,d}*" +
                            testing::UnitTest::GetInstance()->current_test_info()->name();
};

TEST_F(LibrariesTest, WhatIsActivatedComesBeforeWhatIsInstalled) {
  const std::string installed = Make("/usr/local/cuda-13.1/lib64/");
  const std::string toolkit = Make("/toolkit/targets/x86_64-linux/lib/");
  const std::string conda = Make("/conda/lib/");
  Make("/conda/conda-meta/");
  const std::string user = Make("/home/.local/lib/python3.12/site-packages/nvidia/cu13/lib/");
  Make("/usr/local/cuda-12.4/lib64/");
  EXPECT_THAT(Find({{"CUDA_HOME", root_ + "/toolkit"},
                    {"CONDA_PREFIX", root_ + "/conda"},
                    {"HOME", root_ + "/home"}})
                  .usual,
              ElementsAre(toolkit, conda, user, installed));
}

TEST_F(LibrariesTest, FindsTheWheelsOfEachPythonOnThePathOnce) {
  const std::string bin = Make("/venv/bin/python3");
  const std::string sparse = Make("/venv/lib/python3.12/site-packages/nvidia/cusparselt/lib/");
  fs::create_directory_symlink("lib", root_ + "/venv/lib64");
  const std::string shims = Make("/pyenv/shims/python");
  const std::string old = Make("/pyenv/versions/3.9/lib/python3.9/site-packages/nvidia/cu13/lib/");
  const std::string recent =
      Make("/pyenv/versions/3.13/lib/python3.13/site-packages/nvidia/cu13/lib/");
  const std::vector<std::string> found = Find({{"PATH", bin + "/:" + bin + ":" + shims}}).usual;
  ASSERT_EQ(found.size(), 3);
  EXPECT_TRUE(fs::equivalent(found[0], sparse));
  EXPECT_EQ(found[1], recent);
  EXPECT_EQ(found[2], old);
}

TEST_F(LibrariesTest, AWheelPrefersTheWheelsBesideIt) {
  const std::string toolkit = Make("/toolkit/lib/");
  const std::string beside = Make("/site/nvidia/cu13/lib/");
  const auto found_from = [&](const std::string& file) {
    const auto variable = [&](std::string_view name) {
      return name == "CUDA_HOME" ? root_ + "/toolkit" : "";
    };
    return FindLibraryFolders(variable, root_, root_ + file).usual;
  };
  EXPECT_THAT(found_from("/site/gauntlet/_native.abi3.so"), ElementsAre(beside, toolkit));
  EXPECT_THAT(found_from("/site/gauntlet/bin/gauntlet"), ElementsAre(beside, toolkit));
  EXPECT_THAT(found_from("/site/other/program"), ElementsAre(toolkit));
}

TEST_F(LibrariesTest, IgnoresRelativePaths) {
  const std::string relative = fs::relative(Make("/toolkit/lib/") + "/..");
  const LibraryFolders found = Find({{"CUDA_HOME", relative}, {"GAUNTLET_CUDA_PATH", ".::"}});
  EXPECT_THAT(found.chosen, ElementsAre());
  EXPECT_THAT(found.usual, ElementsAre());
}

TEST_F(LibrariesTest, PassesOverADamagedCopyAndOpensWhatALibraryNeeds) {
  const std::string user = "libfixture_user.so.1";
  const std::string dependency = "libfixture_dependency.so.1";
  const auto install = [&](const std::string& name, const std::string& wheel) {
    fs::copy_file("engine/backends/cuda/libraries/" + name,
                  Make("/site/nvidia/" + wheel + "/lib/") + "/" + name);
  };
  const auto open = [&](const std::string& chosen) {
    return OpenLibrary(user,
                       Find({{"PYTHONPATH", root_ + "/site"}, {"GAUNTLET_CUDA_PATH", chosen}}));
  };
  EXPECT_EQ(open("").status().message(), user + " was not found");
  const std::string damaged = Make("/damaged/" + user);
  EXPECT_THAT(open(damaged).status().message(), HasSubstr("/damaged/" + user));
  install(user, "one");
  EXPECT_THAT(open("").status().message(), HasSubstr(user + " needs " + dependency));

  install(dependency, "other");
  const absl::StatusOr<OpenedLibrary> opened = open(damaged);
  ASSERT_TRUE(opened.ok()) << opened.status();
  EXPECT_TRUE(fs::equivalent(opened->path, root_ + "/site/nvidia/one/lib/" + user));
  EXPECT_EQ(reinterpret_cast<int (*)()>(dlsym(opened->handle, "FixtureUser"))(), 42);
}

}  // namespace
}  // namespace gauntlet::cuda
