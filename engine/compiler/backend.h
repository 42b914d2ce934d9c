// The interface that a back end implements. It sees plans, never the IR.

#ifndef ENGINE_COMPILER_BACKEND_H_
#define ENGINE_COMPILER_BACKEND_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/api/report.h"
#include "engine/plan/plan.h"

namespace gauntlet {

// What a back end's plans may hold. The defaults are the least: fused kernels, scatters, scans and
// sorts at static sizes. The compiler expresses the rest in those.
struct Capabilities {
  bool symbolic_shapes = false;
  // Whether a missing step costs speed that a user would expect, and so is worth reporting.
  bool is_accelerator = false;

  // Pairs of operand and result type.
  std::set<std::pair<DType, DType>> gemm_types;
  int gemm_batch_axes = 1;
  bool gemm_epilogues = false;  // bias, relu and gelu_tanh
  std::set<Scaling> gemm_scalings;
  std::set<DType> packed_gemm_types;  // of the activations
  std::set<DType> conv_types;
  std::set<DType> sparse_types;
  // Why sparse tensor cores cannot multiply this type, or nothing if they can. Asking may load a
  // library. Null on a CPU.
  std::function<std::optional<std::string>(DType operand)> why_no_compressed_gemm;
  // Null if there is no attention step at all.
  std::function<bool(DType dtype, int64_t key_size, int64_t value_size)> has_attention;

  // Rows of a reduction that keep the device busy; fewer and longer ones are split.
  int64_t parallel_rows = 1;
};

// The counters and the report of one compiled model. Thread-safe.
class Ledger {
 public:
  template <typename Change>
  void Update(Change change) {
    const std::scoped_lock lock(mutex_);
    change(counters_, report_);
  }
  void Count(int64_t Counters::* counter, int64_t amount = 1);
  void AddMemory(int64_t bytes);
  void Note(std::set<std::string> Report::* list, std::string text);
  Counters counters() const;
  Report report() const;

 private:
  mutable std::mutex mutex_;
  Counters counters_;
  Report report_;
};

// A plan made ready to run: kernels compiled, weights in place. Shared between threads.
class Executable {
 public:
  virtual ~Executable() = default;
};

// Memory for one input or output.
struct Argument {
  void* data = nullptr;
  bool on_device = false;
};

struct Call {
  std::shared_ptr<const Executable> executable;
  Bindings bindings;
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;  // may overlap the inputs
  void* stream = nullptr;
  std::vector<StepProfile>* profile = nullptr;  // if set, each step is timed
};

// Whether the caller's memory for an output is also some of its memory for an input.
bool OverlapsAnInput(const Plan& plan, const Call& call, BufferId output);

// The state of one thread's calls: its arena and its graphs.
class Executor {
 public:
  virtual ~Executor() = default;

  // Returns when outputs on the host are complete, and those on the device are enqueued.
  virtual absl::Status Run(const Call& call) = 0;

  // The defaults are for a device that shares the host's memory.
  virtual absl::Status Synchronize() { return absl::OkStatus(); }
  virtual absl::StatusOr<std::shared_ptr<void>> Allocate(int64_t bytes);
  // Ordered after the work on `stream`, and complete on return.
  virtual absl::Status Copy(Argument from, Argument to, int64_t bytes, void* stream);
};

// Thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual const Capabilities& capabilities() const = 0;
  virtual absl::StatusOr<std::shared_ptr<const Executable>> Compile(
      std::shared_ptr<const Plan> plan) = 0;
  // The executor may not outlive the back end.
  virtual absl::StatusOr<std::unique_ptr<Executor>> NewExecutor() = 0;
};

}  // namespace gauntlet

#endif  // ENGINE_COMPILER_BACKEND_H_
