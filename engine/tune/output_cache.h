// Keeps outputs that took long to compute, for as many data sets as fit.

#ifndef ENGINE_TUNE_OUTPUT_CACHE_H_
#define ENGINE_TUNE_OUTPUT_CACHE_H_

#include <cstdint>
#include <map>
#include <vector>

#include "engine/types/tensor.h"

namespace gauntlet {

class OutputCache {
 public:
  // Null if they are not kept.
  const std::vector<Tensor>* Find(size_t data_set) const {
    const auto found = outputs_.find(data_set);
    return found == outputs_.end() ? nullptr : &found->second;
  }

  // It never evicts. Data sets are read in a cycle, so each would be evicted just before its next
  // use.
  void Offer(size_t data_set, const std::vector<Tensor>& outputs) {
    int64_t bytes = bytes_;
    for (const Tensor& output : outputs) bytes += output.bytes();
    if (bytes > kMostBytes && !outputs_.empty()) return;
    bytes_ = bytes;
    outputs_[data_set] = outputs;
  }

 private:
  static constexpr int64_t kMostBytes = int64_t{128} << 20;

  std::map<size_t, std::vector<Tensor>> outputs_;
  int64_t bytes_ = 0;
};

}  // namespace gauntlet

#endif  // ENGINE_TUNE_OUTPUT_CACHE_H_
