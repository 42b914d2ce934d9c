// Ops that copy elements without looking at them.

#include <algorithm>
#include <cstring>

#include "engine/eval/kernels.h"
#include "engine/ir/graph_error.h"

namespace gauntlet::eval {
namespace {

// Where in a tensor the elements of some shape lie.
struct View {
  Sizes strides;
  int64_t offset = 0;
};

View WholeOf(const Tensor& x) {
  View view{Sizes(x.shape().size())};
  for (size_t axis = 0; axis < view.strides.size(); ++axis) {
    view.strides[axis] = CountFrom(x, axis + 1);
  }
  return view;
}

void CheckInside(const View& view, const Sizes& shape, const Tensor& x) {
  int64_t lowest = view.offset;
  int64_t highest = view.offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t last_offset = (shape[axis] - 1) * view.strides[axis];
    (last_offset < 0 ? lowest : highest) += last_offset;
  }
  if (lowest < 0 || highest >= x.size()) throw GraphError(EngineBug("reaches out of range"));
}

template <typename Word>
void CopyWords(const Sizes& shape, const Word* from, const View& source, Word* to,
               const View& target) {
  if (shape.empty()) {
    to[target.offset] = from[source.offset];
    return;
  }
  Sizes row(shape.size() - 1);
  do {
    const Word* read = from + source.offset;
    Word* write = to + target.offset;
    for (size_t axis = 0; axis < row.size(); ++axis) {
      read += row[axis] * source.strides[axis];
      write += row[axis] * target.strides[axis];
    }
    const int64_t read_step = source.strides.back();
    const int64_t write_step = target.strides.back();
    for (int64_t i = 0, n = shape.back(); i < n; ++i) write[i * write_step] = read[i * read_step];
  } while (Advance(row, shape));
}

void Copy(const Sizes& shape, const Tensor& from, const View& source, Tensor& to,
          const View& target) {
  if (ElementCount(shape) == 0) return;
  CheckInside(source, shape, from);
  CheckInside(target, shape, to);
  const auto copy = [&]<typename Word>(Word) {
    CopyWords(shape, from.values<Word>().data(), source, to.mutable_values<Word>().data(), target);
  };
  switch (ElementBytes(from.dtype())) {
    case 1:
      return copy(uint8_t{});
    case 2:
      return copy(uint16_t{});
    case 4:
      return copy(uint32_t{});
    default:
      return copy(uint64_t{});
  }
}

void Fill(Tensor& out, const Tensor& from, const View& source) {
  Copy(out.shape(), from, source, out, WholeOf(out));
}

View Permuted(const Tensor& x, const std::vector<int>& axes) {
  View view;
  for (int axis : axes) view.strides.push_back(CountFrom(x, axis + 1));
  return view;
}

}  // namespace

int64_t CheckedIndex(int64_t index, int64_t size) {
  if (index < -size || index >= size) {
    throw GraphError(BadInput("index ", index, " is out of range for a size of ", size));
  }
  return index < 0 ? index + size : index;
}

Tensor Transposed(const Tensor& x, const std::vector<int>& axes) {
  if (std::ranges::is_sorted(axes)) return x;
  Sizes shape;
  for (int axis : axes) shape.push_back(x.shape()[axis]);
  Tensor out = ZerosOrThrow(x.dtype(), shape);
  Fill(out, x, Permuted(x, axes));
  return out;
}

void Iota(const Call& call) {
  const int64_t size = call.out.shape()[call.attributes.axis];
  const int64_t inner = CountFrom(call.out, call.attributes.axis + 1);
  const std::span<int64_t> out = call.out.mutable_values<int64_t>();
  for (int64_t line = 0, lines = std::ssize(out) / inner; line < lines; ++line) {
    std::fill_n(&out[line * inner], inner, line % size);
  }
}

void Broadcast(const Call& call) {
  View view = WholeOf(call.in[0]);
  for (size_t axis = 0; axis < view.strides.size(); ++axis) {
    if (call.in[0].shape()[axis] == 1) view.strides[axis] = 0;
  }
  Fill(call.out, call.in[0], view);
}

void Transpose(const Call& call) {
  Fill(call.out, call.in[0], Permuted(call.in[0], call.attributes.axes));
}

void Slice(const Call& call) {
  View view = WholeOf(call.in[0]);
  for (size_t axis = 0; axis < view.strides.size(); ++axis) {
    view.offset += call.dims[axis] * view.strides[axis];
    view.strides[axis] *= call.out.shape()[axis] > 1 ? call.attributes.steps[axis] : 0;
  }
  Fill(call.out, call.in[0], view);
}

void Windows(const Call& call) {
  View view = WholeOf(call.in[0]);
  const int64_t stride = view.strides[call.attributes.axis];
  view.strides[call.attributes.axis] *= call.attributes.steps[0];
  view.strides.push_back(stride * call.attributes.dilations[0]);
  Fill(call.out, call.in[0], view);
}

void Concat(const Call& call) {
  const int axis = call.attributes.axis;
  View target = WholeOf(call.out);
  for (const Tensor& part : call.in) {
    Copy(part.shape(), part, WholeOf(part), call.out, target);
    target.offset += part.shape()[axis] * target.strides[axis];
  }
}

void Pad(const Call& call) {
  Fill(call.out, call.in[1], {Sizes(call.dims.size())});
  View target = WholeOf(call.out);
  for (size_t axis = 0; axis < call.dims.size(); ++axis) {
    target.offset += call.dims[axis] * target.strides[axis];
  }
  Copy(call.in[0].shape(), call.in[0], WholeOf(call.in[0]), call.out, target);
}

void Gather(const Call& call) {
  const Tensor& x = call.in[0];
  const int axis = call.attributes.axis;
  const int64_t size = x.shape()[axis];
  const int64_t bytes = CountFrom(x, axis + 1) * ElementBytes(x.dtype());
  Sizes indices = ToVector<int64_t>(call.in[1]);
  for (int64_t& index : indices) index = CheckedIndex(index, size);
  const auto* from = static_cast<const char*>(x.data());
  auto* to = static_cast<char*>(call.out.mutable_data());
  for (const char* end = from + x.bytes(); from != end; from += size * bytes) {
    for (int64_t index : indices) {
      std::memcpy(to, from + index * bytes, bytes);
      to += bytes;
    }
  }
}

void Update(const Call& call) {
  const int axis = call.attributes.axis;
  const int64_t size = call.out.shape()[axis];
  const int64_t count = call.in[1].shape()[axis];
  const int64_t bytes = CountFrom(call.out, axis + 1) * ElementBytes(call.out.dtype());
  const int64_t lanes = CountFrom(call.out, 1) / CountFrom(call.out, axis);
  auto* to = static_cast<char*>(call.out.mutable_data());
  std::memcpy(to, call.in[0].data(), call.out.bytes());
  if (count == 0) return;
  const auto* from = static_cast<const char*>(call.in[1].data());
  for (int64_t start : ToVector<int64_t>(call.in[2])) {
    if (start < 0 || start > size - count) {
      throw GraphError(BadInput("writing ", count, " at index ", start,
                                " is out of range for a size of ", size));
    }
    for (int64_t lane = 0; lane < lanes; ++lane, to += size * bytes, from += count * bytes)
      std::memcpy(to + start * bytes, from, count * bytes);
  }
}

}  // namespace gauntlet::eval
