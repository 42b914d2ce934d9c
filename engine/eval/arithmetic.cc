// Ops that work on each element, or along axes.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "engine/base/scalar_math.h"
#include "engine/eval/kernels.h"

namespace gauntlet::eval {
namespace {

template <typename T>
T Combine(ScalarFn combiner, T a, T b) {
  switch (combiner) {
    case ScalarFn::kAdd:
      return scalar::Add(a, b);
    case ScalarFn::kMul:
      return scalar::Mul(a, b);
    case ScalarFn::kMin:
      return scalar::Min(a, b);
    case ScalarFn::kMax:
      return scalar::Max(a, b);
    default:
      return b;
  }
}

// Calls `visit(lane, first, stride)` for each line of elements along the op's axis.
template <typename T, typename Visitor>
void ForEachLane(const Call& call, Visitor visit) {
  const Tensor& x = call.in[0];
  std::vector<T> lane(x.shape()[call.attributes.axis]);
  const int64_t inner = CountFrom(x, call.attributes.axis + 1);
  for (int64_t block = 0, end = x.size(); block < end; block += std::ssize(lane) * inner) {
    for (int64_t first = block; first < block + inner; ++first) {
      Read(x, first, lane, inner);
      visit(lane, first, inner);
    }
  }
}

}  // namespace

void Map(const Call& call) {
  VisitWideType(call.in.back().dtype(), [&]<typename T>(T) {
    constexpr int64_t kChunk = 2048;
    std::array<std::vector<T>, 3> in;
    std::vector<T> out;
    for (int64_t first = 0, end = call.out.size(); first < end; first += kChunk) {
      out.resize(std::min(kChunk, end - first));
      for (size_t i = 0; i < call.in.size(); ++i) {
        in.at(i).resize(out.size());
        Read(call.in[i], first, in.at(i));
      }
      ApplyScalarFn<T>(call.attributes.fn, in[0].data(), in[1].data(), in[2].data(), out.data(),
                       std::ssize(out));
      Write(call.out, first, out);
    }
  });
}

void Scatter(const Call& call) {
  VisitWideType(call.out.dtype(), [&]<typename T>(T) {
    std::vector<T> result = ToVector<T>(call.in[0]);
    const int64_t columns = call.out.shape()[1];
    std::vector<T> update(columns);
    int64_t first = 0;
    for (int64_t index : ToVector<int64_t>(call.in[1])) {
      T* row = &result[CheckedIndex(index, call.out.shape()[0]) * columns];
      Read(call.in[2], first, update);
      for (int64_t i = 0; i < columns; ++i) row[i] = Combine(call.attributes.fn, row[i], update[i]);
      first += columns;
    }
    Write(call.out, 0, result);
  });
}

void Reduce(const Call& call) {
  const Attributes& attributes = call.attributes;
  std::vector<int> order(call.out.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(
      order, [&](int axis) { return !std::ranges::binary_search(attributes.axes, axis); });
  const Tensor rows = Transposed(call.in[0], order);
  VisitWideType(rows.dtype(), [&]<typename T>(T) {
    std::vector<T> out(call.out.size(),
                       ToVector<T>(CombinerIdentity(attributes.fn, rows.dtype()))[0]);
    std::vector<T> row(rows.size() / call.out.size());
    for (int64_t i = 0; i < std::ssize(out); ++i) {
      Read(rows, i * std::ssize(row), row);
      for (T value : row) out[i] = Combine(attributes.fn, out[i], value);
    }
    Write(call.out, 0, out);
  });
}

void Scan(const Call& call) {
  VisitWideType(call.out.dtype(), [&]<typename T>(T) {
    ForEachLane<T>(call, [&](std::vector<T>& lane, int64_t first, int64_t stride) {
      for (size_t i = 1; i < lane.size(); ++i) {
        lane[i] = Combine(call.attributes.fn, lane[i - 1], lane[i]);
      }
      Write(call.out, first, lane, stride);
    });
  });
}

void ArgSort(const Call& call) {
  VisitWideType(call.in[0].dtype(), [&]<typename T>(T) {
    ForEachLane<T>(call, [&](const std::vector<T>& lane, int64_t first, int64_t stride) {
      Sizes order(lane.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](int64_t i, int64_t j) {
        const T a = lane[call.attributes.descending ? j : i];
        const T b = lane[call.attributes.descending ? i : j];
        return a < b || (!std::isnan(a) && std::isnan(b));
      });
      const int64_t count = call.out.shape()[call.attributes.axis];
      const int64_t block = first / (std::ssize(lane) * stride);
      order.resize(count);
      Write(call.out, block * count * stride + first % stride, order, stride);
    });
  });
}

void SoftmaxRow(std::span<double> row, bool zero_if_empty) {
  constexpr double kNothing = -std::numeric_limits<double>::infinity();
  const double peak = std::accumulate(row.begin(), row.end(), kNothing, scalar::Max<double>);
  if (zero_if_empty && peak == kNothing) {
    std::ranges::fill(row, 0);
    return;
  }
  double sum = 0;
  for (double& value : row) sum += value = std::exp(value - peak);
  for (double& value : row) value /= sum;
}

void Softmax(const Call& call) {
  ForEachLane<double>(call, [&](std::vector<double>& lane, int64_t first, int64_t stride) {
    SoftmaxRow(lane, /*zero_if_empty=*/false);
    Write(call.out, first, lane, stride);
  });
}

void Norm(const Call& call) {
  std::vector<double> row(CountFrom(call.out, call.attributes.axis));
  const auto count = static_cast<double>(row.size());
  for (int64_t first = 0, end = call.out.size(); first < end; first += std::ssize(row)) {
    Read(call.in[0], first, row);
    const double mean =
        call.attributes.centered ? std::accumulate(row.begin(), row.end(), 0.0) / count : 0;
    double squares = 0;
    for (double& value : row) {
      value -= mean;
      squares += value * value;
    }
    const double deviation = std::sqrt(squares / count + call.attributes.scalar);
    for (double& value : row) value /= deviation;
    Write(call.out, first, row);
  }
}

}  // namespace gauntlet::eval
