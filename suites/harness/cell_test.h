// Turns a cell of the matrix into engine options, and reports what each case really used.

#ifndef SUITES_HARNESS_CELL_TEST_H_
#define SUITES_HARNESS_CELL_TEST_H_

#include <map>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/api/model.h"
#include "engine/ir/graph_error.h"
#include "engine/testing/onnx_text.h"
#include "gtest/gtest.h"

namespace gauntlet {

// A model under test.
struct Subject {
  std::shared_ptr<const Program> program;
  Options options;
  CompiledModel model;
  Context context;
};

// Where the cell's GPU is absent, it is interpreted if the suite says so. Otherwise a case compiles
// all that it would run and checks what it can: the shapes, the paths and the number of plans.
// Helpers that fail throw, which fails the case.
class CellTest : public ::testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  // Whether a call that is too large to interpret is only compiled. If false, the case fails.
  virtual bool MayOnlyCompileLargeCalls() const { return true; }

  // The cell's, with NaN-filled buffers and verified passes.
  const Options& options() const { return options_; }
  bool can_run() const { return report_.evidence != Evidence::kCompiled; }
  bool is_interpreted() const { return report_.evidence == Evidence::kInterpreted; }
  const std::string& gpu() const { return report_.gpu; }
  bool on_gpu() const { return report_.gpu != "cpu"; }
  bool on_real_gpu() const { return on_gpu() && can_run() && !is_interpreted(); }

  // The cell's options with one axis set. If the cell has another value for it, the case is
  // skipped: its result would be recorded under a cell that it did not test.
  Options OnlyWith(std::string_view axis, std::string_view value) const;

  // Seeded by the case's name.
  std::mt19937_64& random() { return random_; }
  int64_t RandomSize(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  // Normal floats times `scale`, or integers from 0 to `scale`.
  Tensor Random(std::vector<int64_t> shape, double scale = 1, DType dtype = DType::kF32);
  static Tensor Filled(std::vector<int64_t> shape, double value, DType dtype = DType::kF32);

  // From ONNX's text syntax. `other` may differ from the cell's options, but not in the cell's
  // axes.
  Subject Load(std::string_view text, const TextModelOptions& parts = {},
               const std::optional<Options>& other = {});
  Subject Load(std::shared_ptr<const Program> program, const std::optional<Options>& other = {});
  // For a model that is not under test, such as one that another is compared with. Its options may
  // be any, and nothing of it is recorded.
  static Subject LoadUnrecorded(std::shared_ptr<const Program> program, const Options& options);

  // Each of three calls gives `expected`, by default within the tolerance of the options. Integers
  // that no rounding can reach must be exact.
  void ExpectOutputs(Subject& subject, const std::vector<Tensor>& inputs,
                     const std::vector<Tensor>& expected, std::optional<double> tolerance = {});
  // The same, expecting what the reference makes of the unoptimized graph. Fails if that is all
  // NaN, which a kernel that writes nothing would match.
  void ExpectReference(Subject& subject, const std::vector<Tensor>& inputs,
                       std::optional<double> tolerance = {});
  void ExpectClose(std::span<const Tensor> actual, std::span<const Tensor> expected,
                   double tolerance);
  // Expects that a path with this prefix was launched. If nothing can run, or the path is only a
  // pass's mark, it is enough that a plan has it.
  static void ExpectPath(const Subject& subject, std::string_view prefix);
  // Whether a plan has such a path, or a call has taken one.
  static bool HasPath(const Subject& subject, std::string_view prefix);

  // Compiles for the inputs, and runs them if it can.
  absl::Status Call(Subject& subject, const std::vector<Tensor>& inputs);
  void RecordLatency(const std::shared_ptr<const Program>& program,
                     const std::vector<Tensor>& inputs);
  // For a case that goes around the public interface.
  void Record(const Report& report);

 private:
  // True if `status` is the interpreter's refusal, and the case now only compiles.
  bool GivesUpInterpreting(const absl::Status& status);
  void ReloadIfGivenUp(Subject& subject);
  // If the cell has the axis both_ways.
  void ExpectInterpreterToAgree(const Subject& subject, const std::vector<Tensor>& inputs);
  void ExpectShapes(Subject& subject, const std::vector<Tensor>& inputs,
                    const std::vector<Tensor>& expected);
  void ExpectExactIntegers(Subject& subject, const std::vector<Tensor>& inputs,
                           const std::vector<Tensor>& expected);

  Options options_;
  std::mt19937_64 random_;
  std::vector<CompiledModel> models_;
  Report report_;
  std::optional<double> error_;
  std::map<std::string, double> comparison_metrics_;
  bool has_given_up_interpreting_ = false;
};

}  // namespace gauntlet

#endif  // SUITES_HARNESS_CELL_TEST_H_
