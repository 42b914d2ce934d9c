#include <iostream>

#include "matrix/base/status.h"
#include "matrix/base/text.h"
#include "matrix/os/git.h"
#include "matrix/spec/matrix_file.h"
#include "matrix/starter/starter_file.h"
#include "support/write_file.h"
#include "tools/cli/shared_flags.h"

namespace gauntlet::cli {
namespace {

using matrix::Path;

class InitCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{"DIR", &folder_, "The project's folder"},
            {"--pytest", &pytest_, "Write a pytest suite, and look for nothing"},
            {"--gtest", &programs_,
             "Write a suite for this GoogleTest binary, and look for nothing", "PROGRAM"},
            {"--force", &force_, "Replace a gauntlet.yaml that is there"}};
  }

  absl::StatusOr<Verdict> Run() override {
    if (!matrix::IsFolder(folder_)) return matrix::Invalid(folder_, ": no such folder");
    const Path path = (Path(folder_) / "gauntlet.yaml").lexically_normal();
    std::error_code ignored;
    if (!force_ && std::filesystem::exists(std::filesystem::symlink_status(path, ignored)))
      return matrix::Invalid(path.string(), " is there already; --force replaces it");
    const matrix::FoundTests tests = Tests();
    if (tests.suites.empty()) {
      return matrix::Invalid(
          "found no pytest, GoogleTest or CTest tests in ",
          std::filesystem::absolute(folder_).lexically_normal().string(),
          ", and no ONNX model; say which there will be with --pytest or --gtest PROGRAM");
    }
    std::vector<std::string> gpus;
    for (const matrix::Gpu& gpu : matrix::Machine::Probed().gpus) gpus.push_back(gpu.model);
    const std::string text = StarterFile(tests, gpus);
    ABSL_ASSIGN_OR_RETURN(const matrix::Matrix written, matrix::ParseMatrix(text, path));
    ABSL_RETURN_IF_ERROR(WriteFileAndFolder(path, text));
    ABSL_RETURN_IF_ERROR(IgnoreResults());
    std::vector<std::string> next = {matrix::ProgramName(), "run"};
    if (path.has_parent_path()) next.push_back(path);
    std::cout << "Wrote " << matrix::Printable(path.string()) << " with "
              << matrix::Count(std::ssize(written.suites), "suite")
              << ". Add your axes, or try it: " << matrix::Printable(matrix::ShellLine(next))
              << "\n";
    return Verdict::kGreen;
  }

 private:
  absl::Status IgnoreResults() const {
    const matrix::Repository repository(folder_);
    if (!repository.Root() || repository.Git({"check-ignore", ".gauntlet/"}).ok())
      return absl::OkStatus();
    const Path path = (Path(folder_) / ".gitignore").lexically_normal();
    const std::string text = matrix::ReadFile(path).value_or("");
    ABSL_RETURN_IF_ERROR(AppendToFile(
        path, text.empty() || text.ends_with('\n') ? ".gauntlet/\n" : "\n.gauntlet/\n"));
    std::cout << "Added .gauntlet/, where results are kept, to " << matrix::Printable(path.string())
              << "\n";
    return absl::OkStatus();
  }

  // The program need not be built yet.
  Path FromFolder(const Path& path) const {
    return std::filesystem::proximate(std::filesystem::absolute(path), folder_);
  }

  matrix::FoundTests Tests() const {
    if (!pytest_ && programs_.empty()) return matrix::FindTests(folder_);
    matrix::FoundTests tests;
    if (pytest_) tests.suites.push_back(matrix::PytestSuite());
    for (const std::string& program : programs_)
      tests.suites.push_back(matrix::ProgramSuite(FromFolder(program)));
    return tests;
  }

  std::string folder_ = ".";
  bool pytest_ = false;
  std::vector<std::string> programs_;
  bool force_ = false;
};

const Registration<InitCommand> kInit(
    {.name = "init",
     .group = "Setting up",
     .summary = "Write a first matrix file for pytest, GoogleTest or CTest tests, or ONNX models",
     .example = "gauntlet init && gauntlet run"});

}  // namespace
}  // namespace gauntlet::cli
