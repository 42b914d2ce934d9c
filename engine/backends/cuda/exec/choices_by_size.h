// What a library's heuristic chose for one layer, at each size that it was asked about.

#ifndef ENGINE_BACKENDS_CUDA_EXEC_CHOICES_BY_SIZE_H_
#define ENGINE_BACKENDS_CUDA_EXEC_CHOICES_BY_SIZE_H_

#include <cstdint>
#include <map>
#include <utility>

namespace gauntlet::cuda {

// Asking takes time, and so does loading each kernel that the heuristic picks. So after a layer has
// seen several sizes, a new size borrows the choice of a slightly larger one.
template <typename Choice>
class ChoicesBySize {
 public:
  void Keep(int64_t size, Choice choice) { choices_[size] = std::move(choice); }

  // Null if the heuristic should be asked.
  const Choice* Borrow(int64_t size) const {
    const auto nearest = choices_.lower_bound(size);
    if (choices_.size() < kSizesChosenFor || nearest == choices_.end() ||
        static_cast<double>(nearest->first) > kMostBorrowedRatio * static_cast<double>(size))
      return nullptr;
    return &nearest->second;
  }

 private:
  static constexpr size_t kSizesChosenFor = 8;
  static constexpr double kMostBorrowedRatio = 1.3;

  std::map<int64_t, Choice> choices_;
};

}  // namespace gauntlet::cuda

#endif  // ENGINE_BACKENDS_CUDA_EXEC_CHOICES_BY_SIZE_H_
