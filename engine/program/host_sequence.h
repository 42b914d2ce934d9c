// A sequence of tensors at a graph break.

#ifndef ENGINE_PROGRAM_HOST_SEQUENCE_H_
#define ENGINE_PROGRAM_HOST_SEQUENCE_H_

#include <cstdint>
#include <deque>
#include <memory>

#include "engine/types/tensor.h"

namespace gauntlet {

// Copies are views of shared elements, so copying takes constant time. So does a change at either
// end, unless it would overwrite an element that another copy can see. A loop that keeps a list or
// a queue therefore takes linear time. For one thread at a time.
class HostSequence {
 public:
  int64_t size() const { return end_ - begin_; }
  const Tensor& operator[](int64_t position) const {
    return *shared_->tensors[begin_ + position - shared_->first];
  }

  void Insert(int64_t position, Tensor tensor);
  void Erase(int64_t position);

 private:
  struct Shared {
    std::deque<std::shared_ptr<const Tensor>> tensors;
    int64_t first = 0;  // the number of the front one, which falls as others are put before it
  };

  // Gives this sequence its own copy of the elements that it sees.
  void Unshare();

  std::shared_ptr<Shared> shared_;
  int64_t begin_ = 0;
  int64_t end_ = 0;
};

}  // namespace gauntlet

#endif  // ENGINE_PROGRAM_HOST_SEQUENCE_H_
