// Sums of products. They share no code with a back end or with the ops' decompositions.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/base/scalar_math.h"
#include "engine/eval/kernels.h"
#include "engine/ir/graph_error.h"

namespace gauntlet::eval {
namespace {

// out [m, n] += a [m, k] * b [k, n], a band of b at a time so that it stays in the cache.
template <typename T>
void AddProduct(const T* a, const T* b, T* __restrict out, int64_t m, int64_t k, int64_t n) {
  const int64_t band = std::max<int64_t>(1, 16384 / std::max<int64_t>(n, 1));
  for (int64_t first = 0; first < k; first += band) {
    for (int64_t i = 0; i < m; ++i) {
      T* __restrict row = out + i * n;
      for (int64_t p = first; p < std::min(k, first + band); ++p) {
        const T factor = a[i * k + p];
        const T* other = b + p * n;
        for (int64_t j = 0; j < n; ++j) row[j] = scalar::Add(row[j], scalar::Mul(factor, other[j]));
      }
    }
  }
}

std::vector<int> ChannelsFirst(size_t rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return axes;
}

// The pairs of spatial positions, in x and in the result, that one tap of the filter connects.
std::vector<std::pair<int64_t, int64_t>> PairsOfTap(const Call& call, const Sizes& tap,
                                                    std::span<const int64_t> in,
                                                    std::span<const int64_t> out) {
  const Attributes& conv = call.attributes;
  const std::span<const int64_t> strided = conv.transposed ? in : out;
  const std::span<const int64_t> reached = conv.transposed ? out : in;
  std::vector<std::pair<int64_t, int64_t>> pairs;
  Sizes position(tap.size());
  for (int64_t from = 0, end = ElementCount(strided); from < end; ++from) {
    int64_t to = 0;
    bool inside = true;
    for (size_t i = 0; i < tap.size(); ++i) {
      const int64_t at = position[i] * conv.steps[i] + tap[i] * conv.dilations[i] - call.dims[i];
      inside = inside && at >= 0 && at < reached[i];
      to = to * reached[i] + at;
    }
    if (inside) pairs.emplace_back(conv.transposed ? from : to, conv.transposed ? to : from);
    Advance(position, strided);
  }
  return pairs;
}

template <typename T>
Tensor ConvChannelsFirst(const Call& call, const Tensor& x, const Tensor& w, const Sizes& shape) {
  const std::vector<T> in = ToVector<T>(x);
  const std::vector<T> filter = ToVector<T>(w);
  std::vector<T> out(ElementCount(shape));
  const int64_t in_group = x.shape()[1] / call.attributes.groups;
  const int64_t out_group = shape[1] / call.attributes.groups;
  const std::span<const int64_t> out_spatial = std::span(shape).subspan(2);
  const int64_t in_size = CountFrom(x, 2);
  const int64_t out_size = ElementCount(out_spatial);
  const int64_t taps = CountFrom(w, 2);
  Sizes tap(out_spatial.size());
  for (int64_t t = 0; t < taps; ++t, Advance(tap, std::span(w.shape()).subspan(2))) {
    const auto pairs = PairsOfTap(call, tap, std::span(x.shape()).subspan(2), out_spatial);
    for (int64_t plane = 0; plane < shape[0] * shape[1]; ++plane) {
      const int64_t o = plane % shape[1];
      for (int64_t i = 0; i < in_group; ++i) {
        const int64_t c = o / out_group * in_group + i;
        const T weight =
            filter[(call.attributes.transposed ? c * out_group + o % out_group : o * in_group + i) *
                       taps +
                   t];
        const T* from = in.data() + (plane / shape[1] * x.shape()[1] + c) * in_size;
        T* to = out.data() + plane * out_size;
        for (const auto& [read, write] : pairs) {
          to[write] = scalar::Add(to[write], scalar::Mul(weight, from[read]));
        }
      }
    }
  }
  return FromVector(call.out.dtype(), shape, out);
}

}  // namespace

void MatMul(const Call& call) {
  const int64_t k = call.in[0].shape().back();
  const int64_t n = call.out.shape().back();
  const int64_t m = call.out.shape().end()[-2];
  VisitWideType(call.in[0].dtype(), [&]<typename T>(T) {
    std::vector<T> a(m * k);
    std::vector<T> b(k * n);
    std::vector<T> out;
    for (int64_t batch = 0, end = call.out.size() / (m * n); batch < end; ++batch) {
      Read(call.in[0], batch * m * k, a);
      Read(call.in[1], batch * k * n, b);
      out.assign(m * n, 0);
      AddProduct(a.data(), b.data(), out.data(), m, k, n);
      Write(call.out, batch * m * n, out);
    }
  });
}

void Linear(const Call& call) {
  const int64_t k = call.in[0].shape().back();
  const int64_t n = call.out.shape().back();
  const int64_t rows = call.out.size() / n;
  VisitWideType(call.in[0].dtype(), [&]<typename T>(T) {
    constexpr int64_t kRowsAtOnce = 256;
    const std::vector<T> w = ToVector<T>(Transposed(call.in[1], {1, 0}));
    const std::vector<T> bias = call.in.size() == 3 ? ToVector<T>(call.in[2]) : std::vector<T>(n);
    std::vector<T> x;
    std::vector<T> out;
    for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
      const int64_t m = std::min(kRowsAtOnce, rows - first);
      x.resize(m * k);
      Read(call.in[0], first * k, x);
      out.clear();
      for (int64_t i = 0; i < m; ++i) out.insert(out.end(), bias.begin(), bias.end());
      AddProduct(x.data(), w.data(), out.data(), m, k, n);
      ApplyScalarFn<T>(call.attributes.fn, out.data(), nullptr, nullptr, out.data(), m * n);
      Write(call.out, first * n, out);
    }
  });
}

void PackedLinear(const Call& call) {
  if (call.attributes.scaling != Scaling::kGroups)
    throw GraphError(EngineBug("the evaluator cannot read these codes"));
  const Tensor& x = call.in[0];
  const int64_t k = x.shape().back();
  const int64_t n = call.out.shape().back();
  const int64_t bits = call.in[1].shape()[1] * 8 / k;
  const int64_t groups = call.in[2].shape()[1];
  const Tensor* zeros =
      call.in.size() > 3 && call.in[3].shape().size() == 2 ? &call.in[3] : nullptr;
  const auto unpack = [&](const Tensor& packed, int64_t row, std::vector<double>& codes) {
    const auto bytes = packed.values<uint8_t>().subspan(row * packed.shape()[1]);
    for (int64_t i = 0; i < std::ssize(codes); ++i)
      codes[i] = bytes[i * bits / 8] >> i * bits % 8 & ((1 << bits) - 1);
  };
  std::array<Tensor, 3> operands = {x, ZerosOrThrow(x.dtype(), {n, k}), call.in.back()};
  std::vector<double> weights(k);
  std::vector<double> scale(groups);
  std::vector<double> zero(groups, 1 << (bits - 1));
  for (int64_t row = 0; row < n; ++row) {
    unpack(call.in[1], row, weights);
    Read(call.in[2], row * groups, scale);
    if (zeros != nullptr && IsFloat(zeros->dtype())) Read(*zeros, row * groups, zero);
    if (zeros != nullptr && !IsFloat(zeros->dtype())) unpack(*zeros, row, zero);
    for (int64_t group = 0; group < groups; ++group) {
      for (double& weight : std::span(weights).subspan(group * (k / groups), k / groups))
        weight = (weight - zero[group]) * scale[group];
    }
    Write(operands[1], row * k, weights);
  }
  const bool has_bias = call.in.back().shape().size() == 1;
  Linear({call.attributes, {}, std::span(operands).first(has_bias ? 3 : 2), call.out});
}

void SparseLinear(const Call& call) {
  const int64_t k = call.in[0].shape().back();
  const int64_t n = call.out.shape().back();
  const std::span<const int32_t> offsets = call.in[1].values<int32_t>();
  const std::span<const int32_t> columns = call.in[2].values<int32_t>();
  Require(offsets[0] >= 0 && std::ranges::is_sorted(offsets) && offsets[n] <= std::ssize(columns),
          "the row offsets do not ascend within the ", columns.size(), " values");
  Require(std::ranges::all_of(columns, [&](int32_t column) { return column >= 0 && column < k; }),
          "a column index is out of range for ", k, " columns");
  VisitWideType(call.in[0].dtype(), [&]<typename T>(T) {
    const std::vector<T> values = ToVector<T>(call.in[3]);
    std::vector<T> x(k);
    std::vector<T> out;
    for (int64_t row = 0, rows = call.out.size() / n; row < rows; ++row) {
      Read(call.in[0], row * k, x);
      out.assign(n, 0);
      for (int64_t j = 0; j < n; ++j) {
        for (int32_t at = offsets[j]; at < offsets[j + 1]; ++at) {
          out[j] = scalar::Add(out[j], scalar::Mul(values[at], x[columns[at]]));
        }
      }
      Write(call.out, row * n, out);
    }
  });
}

void Conv(const Call& call) {
  std::vector<int> to_first(call.out.shape().size());
  std::iota(to_first.begin(), to_first.end(), 0);
  std::vector<int> back = to_first;
  if (call.attributes.channels_last) {
    to_first = ChannelsFirst(to_first.size());
    std::rotate(back.begin() + 1, back.begin() + 2, back.end());
  }
  Sizes shape;
  for (int axis : to_first) shape.push_back(call.out.shape()[axis]);
  VisitWideType(call.in[0].dtype(), [&]<typename T>(T) {
    call.out = Transposed(ConvChannelsFirst<T>(call, Transposed(call.in[0], to_first),
                                               Transposed(call.in[1], to_first), shape),
                          back);
  });
}

void Attention(const Call& call) {
  constexpr double kMasked = -std::numeric_limits<double>::infinity();
  const Sizes& query = call.in[0].shape();
  const int64_t m = query[2];
  const int64_t d = query[3];
  const int64_t n = call.in[1].shape()[2];
  const int64_t e = call.out.shape()[3];
  const int64_t heads_per_key = query[1] / call.in[1].shape()[1];
  const bool has_spans = call.in.back().shape().size() == 2;
  const Sizes spans = has_spans ? ToVector<int64_t>(call.in.back()) : Sizes();
  const size_t operands = call.in.size() - (has_spans ? 1 : 0);
  const bool has_gate = operands == 5 && call.in[4].dtype() == DType::kBool;
  const double cap = call.attributes.cap;
  const Tensor keys = Transposed(call.in[1], {0, 1, 3, 2});
  std::vector<double> q(m * d);
  std::vector<double> k(d * n);
  std::vector<double> v(n * e);
  std::vector<double> mask(operands >= 4 ? m * n : 0);
  std::vector<double> gate(has_gate ? m * n : 0);
  std::vector<double> scores;
  std::vector<double> out;
  for (int64_t head = 0; head < query[0] * query[1]; ++head) {
    const int64_t length = has_spans ? std::clamp<int64_t>(spans[head / query[1] * 2], 0, n) : n;
    const int64_t first = has_spans ? spans[head / query[1] * 2 + 1] : 0;
    Read(call.in[0], head * m * d, q);
    Read(keys, head / heads_per_key * d * n, k);
    Read(call.in[2], head / heads_per_key * n * e, v);
    std::fill(v.begin() + length * e, v.end(), 0);
    scores.assign(m * n, 0);
    AddProduct(q.data(), k.data(), scores.data(), m, d, n);
    if (!gate.empty()) Read(call.in[4], head * m * n, gate);
    if (!mask.empty()) Read(call.in[3], head * m * n, mask);
    for (int64_t at = 0; at < m * n; ++at) {
      double& score = scores[at];
      score *= call.attributes.scalar;
      if (cap > 0) score = cap * std::tanh(score / cap);
      if (!gate.empty() && gate[at] == 0) score = 0;
      if (!mask.empty() && call.in[3].dtype() != DType::kBool) score += mask[at];
      if (!mask.empty() && call.in[3].dtype() == DType::kBool && mask[at] == 0) score = kMasked;
      const int64_t ahead = at % n - (first + at / n);
      if (!call.dims.empty() && (ahead < call.dims[0] || ahead > call.dims[1])) score = kMasked;
      if (at % n >= length) score = kMasked;
    }
    for (int64_t row = 0; row < m; ++row) {
      SoftmaxRow(std::span(scores).subspan(row * n, n), call.attributes.zero_empty_rows);
    }
    if (call.attributes.zero_nan_rows)
      std::ranges::replace_if(scores, [](double weight) { return std::isnan(weight); }, 0);
    out.assign(m * e, 0);
    AddProduct(scores.data(), v.data(), out.data(), m, n, e);
    Write(call.out, head * m * e, out);
  }
}

}  // namespace gauntlet::eval
