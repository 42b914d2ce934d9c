// What a compiled model has done. These are snapshots: they own their contents, and do not change
// when the model runs on.

#ifndef ENGINE_TYPES_REPORT_H_
#define ENGINE_TYPES_REPORT_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace gauntlet {

enum class Evidence : uint8_t {
  kCompiled,  // nothing can run: the GPU is not here
  kEmulated,  // another GPU runs this GPU's plan
  kRan,
  kInterpreted,  // the CPU runs this GPU's plan; it proves more than kCompiled and less than
                 // kEmulated
};

// Totals over all contexts of a compiled model.
struct Counters {
  int64_t calls = 0;
  int64_t compiles = 0;  // plans built
  int64_t plan_evictions = 0;
  int64_t graph_breaks = 0;  // different ones met
  int64_t kernel_compiles = 0;
  int64_t kernel_cache_hits = 0;  // found on disk
  int64_t captures = 0;
  int64_t graph_updates = 0;  // captures that updated an executable graph in place
  int64_t replays = 0;        // calls served by a graph from an earlier call
  int64_t graph_evictions = 0;
  int64_t memory_bytes = 0;  // weights, arenas and workspaces held now
  // The most ever held, or that a plan needs at the sizes it was compiled for.
  int64_t peak_memory_bytes = 0;
  double compile_seconds = 0;
};

struct Report {
  std::string gpu;  // the value of the axis
  Evidence evidence = Evidence::kCompiled;
  std::string device;  // as probed; empty if no device runs the model
  std::string driver;
  std::map<std::string, std::string> libraries;  // versions of those that were used

  std::set<std::string> paths;            // kinds of step in the plans, such as "cublaslt:f16"
  std::set<std::string> fallbacks;        // what took a slower way than was asked for, and why
  std::set<std::string> simulated;        // number formats that the device does not have
  std::set<std::string> decisions;        // what each `auto` chose, and why
  std::vector<std::string> recompiles;    // the reasons for the latest ones
  std::vector<std::string> graph_breaks;  // "node: reason"

  // The paths that calls really took. With dynamic sizes these may differ from `paths`. Each of
  // Gauntlet's own GPU kernels that ran is here too, as "kernel:NAME".
  std::set<std::string> launched;

  int device_number = -1;  // among the visible GPUs; -1 if no real one runs the model
};

// One step of a profiled call.
struct StepProfile {
  std::string origin;  // the model's node
  std::string path;
  double seconds = 0;
  double flops = 0;
  double bytes = 0;  // the least that it must move
  // The type in which its flops are multiplied, such as "f16", "tf32" or "i8"; empty if it has
  // none.
  std::string arithmetic;
};

}  // namespace gauntlet

#endif  // ENGINE_TYPES_REPORT_H_
