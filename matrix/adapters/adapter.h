// What a test framework must do for TestDriver: list its tests, run some of them, and tell the
// inventory as each starts and ends.

#ifndef MATRIX_ADAPTERS_ADAPTER_H_
#define MATRIX_ADAPTERS_ADAPTER_H_

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "matrix/adapters/inventory.h"
#include "matrix/adapters/transcript.h"
#include "matrix/base/files.h"
#include "matrix/os/process.h"

namespace gauntlet::matrix {

struct AdapterSetup {
  ProcessSpec command;  // as the suite gives it
  Path scratch;         // the job's, which holds {junit} and {out}
  Path folder;          // the adapter's own, which need not exist yet
  bool may_record_properties = true;
  std::vector<std::string> model_globs;  // of a suite with `models`
};

// The inventory must outlive its adapter.
class Adapter {
 public:
  struct Batch {
    ProcessSpec process;
    size_t tests = 0;  // how many of those asked for it runs; a command line has a limit
  };

  virtual ~Adapter() = default;

  // The process that lists the tests. Nothing if no separate one is needed: the test process lists
  // them, or the adapter has already told the inventory.
  virtual std::optional<ProcessSpec> Listing() { return std::nullopt; }
  // Empty if the listing is of no use.
  virtual std::vector<ListedTest> ReadListing() { return {}; }

  // A process for as many of these tests as fit. If none are given, it runs all the command's
  // tests.
  virtual absl::StatusOr<Batch> Running(std::span<const std::string> keys) = 0;

  // Takes a line of the current process's output. True if it went to a test's own transcript.
  virtual bool ReadLine(std::string_view /*line*/) { return false; }
  // Takes what the process has reported by other ways. It is called often.
  virtual absl::Status Poll() { return absl::OkStatus(); }
  // Reads the remaining reports. Any test still running afterwards is blamed for ending the
  // process.
  virtual void ProcessEnded(const ProcessExit& exit) = 0;
  // The cases of such a test. `failure` says how the process ended; this adds the stack and output.
  virtual std::vector<CaseResult> CasesOfUnfinished(const std::string& key, CaseResult failure) = 0;

  // The exit status by which the framework says that tests failed.
  virtual int FailureStatus() const = 0;
  // Whether the last process ended on its own before its framework was done.
  virtual bool EndedEarly() const = 0;
  // Called when no test is left. Requeues, at most once, the tests whose reports died with their
  // process.
  virtual void RequeueUnreported() {}
  // The report that the command itself names, whose cases the inventory has already.
  virtual std::set<Path> OwnReports() const = 0;
  // Makes the final changes, once every case has arrived.
  virtual void Complete(std::vector<CaseResult>& /*cases*/) const {}
};

std::unique_ptr<Adapter> MakePytestAdapter(AdapterSetup setup, Inventory& inventory);
std::unique_ptr<Adapter> MakeGoogleTestAdapter(AdapterSetup setup, Inventory& inventory);
std::unique_ptr<Adapter> MakeCtestAdapter(AdapterSetup setup, Inventory& inventory);
std::unique_ptr<Adapter> MakeModelsAdapter(AdapterSetup setup, Inventory& inventory);

}  // namespace gauntlet::matrix

#endif  // MATRIX_ADAPTERS_ADAPTER_H_
