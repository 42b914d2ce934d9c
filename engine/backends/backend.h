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
  // It is a whole block from the executor's Allocate, and later calls will pass the same address.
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

// Whether the caller's memory for an output overlaps an input's. An in-place update of exactly the
// same memory does not count.
bool OverlapsAnInput(const Plan& plan, const Call& call, BufferId output);

// Whether the caller passed the same memory for the pair's input and output.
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

  // Starts a copy from the device that blocks neither the host nor later calls. It sees the results
  // of the calls so far, which must have used the default stream. Only one may be under way.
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
