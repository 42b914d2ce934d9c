// The interface that a back end implements. It sees plans, never the IR.

#ifndef ENGINE_BACKENDS_BACKEND_H_
#define ENGINE_BACKENDS_BACKEND_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/backends/capabilities.h"
#include "engine/backends/reporter.h"
#include "engine/plan/plan.h"
#include "engine/types/report.h"

namespace gauntlet {

// A plan made ready to run: kernels compiled, weights in place. Shared between threads.
class Executable {
 public:
  virtual ~Executable() = default;
};

// Memory for one input or output.
struct Argument {
  void* data = nullptr;
  bool on_device = false;
  // It is a whole block from the executor's Allocate, which calls keep coming back with.
  bool is_resident = false;
};

struct Call {
  std::shared_ptr<const Executable> executable;
  Bindings bindings;
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;  // may overlap the inputs
  void* stream = nullptr;
  std::vector<StepProfile>* profile = nullptr;  // if set, each step is timed
  bool may_capture = true;  // false for sizes and addresses that are unlikely to come again
};

// Whether the caller's memory for an output is also some of its memory for an input. The input
// that it updates in place does not count, if they are the very same memory.
bool OverlapsAnInput(const Plan& plan, const Call& call, BufferId output);

// Whether the caller gave one memory for both.
bool IsAliased(const Plan& plan, const Call& call, const InPlace& pair);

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
  // Zeroes memory of the device. It is ordered after this executor's calls, and complete on return.
  virtual absl::Status Clear(void* memory, int64_t bytes);

  // A copy from the device that holds up neither the host nor later calls. It sees the memory as
  // the calls so far leave it, which must have named no stream. One is under way at a time.
  virtual absl::Status StartDownload(const void* from, void* to, int64_t bytes);
  // Waits for that copy alone.
  virtual absl::Status FinishDownload() { return absl::OkStatus(); }
  // Whether Run may return before its work is done.
  virtual bool is_asynchronous() const { return false; }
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

#endif  // ENGINE_BACKENDS_BACKEND_H_
