#include "engine/backends/cuda/lower/sort.h"

#include "absl/strings/str_cat.h"

namespace gauntlet::cuda {
namespace {

constexpr int kCountingThreads = 256;
constexpr int kTile = 1024;
// No model's symbol starts with '#'.
constexpr char kSortedLength[] = "#sorted_length";
constexpr char kDistance[] = "#distance";

std::string OrderOf(const SortStep& sort) {
  return absl::StrCat(StoredTypeOf(sort.x.dtype), sort.descending ? ", true" : ", false");
}

}  // namespace

KernelLaunch LowerCountingSort(const SortStep& sort) {
  const Shape& shape = sort.x.shape;
  Signature s;
  const std::string body = CallOf(absl::StrCat("SortByCounting<", OrderOf(sort), ">"),
                                  {s.Pointer(sort.x), s.Pointer(sort.out), s.Int64(Product(shape)),
                                   s.Int64(shape[1]), s.Int64(shape[2])});
  return std::move(s).Finish("sort_by_counting", "sort.cuh", body,
                             CeilDiv(Product(shape), kCountingThreads), kCountingThreads);
}

KernelLaunch LowerSortPass(const SortStep& sort) {
  const Shape& shape = sort.x.shape;
  Signature s;
  const std::string body =
      CallOf(absl::StrCat("SortPass<", OrderOf(sort), ", ", kTile, ">"),
             {s.Pointer(sort.x), s.Pointer(sort.out), s.Int64(shape[1]), s.Int64(shape[2]),
              s.Int64(Dim::Symbol(kSortedLength)), s.Int64(Dim::Symbol(kDistance))});
  return std::move(s).Finish("sort_pass", "sort.cuh", body,
                             shape[0] * shape[2] * CeilDiv(shape[1], kTile), kTile / 2);
}

std::vector<Bindings> SortPasses(const SortStep& sort, const Bindings& bindings) {
  const int64_t length = Evaluate(sort.x.shape[1], bindings);
  std::vector<Bindings> passes;
  for (int64_t sorted = kTile / 2; passes.empty() || sorted < length; sorted *= 2) {
    for (int64_t distance = sorted; distance >= kTile / 2; distance /= 2)
      passes.emplace_back(bindings).insert({{kSortedLength, sorted}, {kDistance, distance}});
  }
  return passes;
}

}  // namespace gauntlet::cuda
