// The CUDA graphs of one context.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_GRAPH_CACHE_H_
#define ENGINE_BACKENDS_CUDA_EXEC_GRAPH_CACHE_H_

#include <functional>
#include <vector>

#include "engine/backends/cuda/exec/launch.h"
#include "engine/base/lru_cache.h"

namespace gauntlet::cuda {

// A graph is launched only with the addresses that it was captured with, so it never uses a dead
// pointer. If they have moved, it is captured again and updated in place.
class GraphCache {
 public:
  GraphCache(const Device& device, size_t capacity) : device_(device), capacity_(capacity) {}

  bool Has(uint64_t key) { return graphs_.Find(key) != nullptr; }
  void Erase(uint64_t key) { graphs_.Erase(key); }
  bool is_full() const { return graphs_.size() >= capacity_; }

  // The graph of what `enqueue` puts on `capture_stream`. `key` stands for the launches.
  absl::StatusOr<CUgraphExec> Get(uint64_t key, const std::vector<char*>& addresses,
                                  CUstream capture_stream,
                                  const std::function<absl::Status()>& enqueue);

 private:
  struct Graph {
    Owned<CUgraphExec> executable;
    std::vector<char*> addresses;
  };

  const Device& device_;
  const size_t capacity_;
  LruCache<uint64_t, Graph> graphs_;
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EXEC_GRAPH_CACHE_H_
