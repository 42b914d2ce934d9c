// cp.async, and cp.async.bulk.tensor into shared memory.

#include <algorithm>
#include <cstring>
#include <functional>

#include "absl/strings/str_cat.h"
#include "engine/ptx/instructions/families.h"
#include "engine/ptx/instructions/memory_hints.h"
#include "engine/ptx/instructions/swizzle.h"
#include "engine/ptx/machine/addresses.h"
#include "engine/ptx/machine/tensor_map.h"

namespace gauntlet::ptx {
namespace {

bool CommitCopies(Warp& warp, const Instruction&, LaneMask lanes) {
  ForEachLane(lanes, [&](int lane) { ++warp.copy_groups[lane]; });
  return true;
}

Action AwaitCopies(int64_t groups_left) {
  return [groups_left](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    std::erase_if(warp.copies, [&](const CopyInFlight& copy) {
      if ((lanes >> copy.lane & 1) == 0 || copy.group + groups_left >= warp.copy_groups[copy.lane])
        return false;
      warp.block->shared.EndCopy(copy.address, copy.bytes, warp.AccessBy(copy.lane, instruction));
      return true;
    });
    return true;
  };
}

// It reads the first `present` of its bytes, and fills the rest with zeros.
void StartCopies(Form& form) {
  TakeCacheHints(form);
  const Address from = form.AddressAt(1, form.TakeSpace());
  const Address to = form.AddressAt(0, form.TakeSpace());
  const int bytes = static_cast<int>(form.Integer(2));
  Form::Require(from.space == Space::kGlobal && to.space == Space::kShared &&
                (bytes == 4 || bytes == 8 || bytes == 16));
  NoteStore(form, Space::kShared, bytes);
  const auto action = [=](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    ForEachLane(lanes, [&](int lane) {
      const uint64_t target = AddressOf(warp, instruction.operands[0], to.offset, lane);
      const uint64_t source = AddressOf(warp, instruction.operands[1], from.offset, lane);
      const int64_t present = warp.Get<uint32_t>(instruction.operands[2], lane);
      if (present > bytes)
        throw Fault{lane, absl::StrCat("it reads ", present, " of ", bytes, " bytes")};
      if (present > 0 && source % bytes != 0)
        throw Fault{lane, absl::StrCat("its source is misaligned for ", bytes, " bytes")};
      char* const shared =
          warp.block->shared.StartCopy(target, bytes, warp.AccessBy(lane, instruction));
      std::memset(shared, 0, bytes);
      if (present > 0) std::memcpy(shared, ReadGlobal(warp, lane, source, present), present);
      warp.copies.push_back({static_cast<uint32_t>(target), warp.copy_groups[lane],
                             static_cast<uint8_t>(bytes), static_cast<uint8_t>(lane)});
    });
    return true;
  };
  const Operand present = form.operand_count() > 3 ? form.Source(3, kWord) : form.Constant(bytes);
  form.Emit(action, {to.base, from.base, present}).work = 30;
}

TiledTensor TensorAt(const Warp& warp, int lane, uint64_t address) {
  if (address % 64 != 0) throw Fault{lane, "its tensor map is misaligned for 64 bytes"};
  const uint64_t in_parameters = address - GenericBaseOf(Space::kParameter);
  const bool is_parameter = in_parameters >> 56 == 0;
  if (is_parameter) ReadParameter(warp, lane, in_parameters + 64, 64);
  TiledTensor tensor;
  if (!DecodeTensorMap(is_parameter ? ReadParameter(warp, lane, in_parameters, 64)
                                    : ReadGlobal(warp, lane, address, kTensorMapBytes),
                       tensor))
    throw Fault{lane, "its address holds no tensor map"};
  return tensor;
}

using Position = std::array<int64_t, 5>;

// Where each row of the box starts.
std::vector<Position> RowsOfBox(const TiledTensor& tensor, const Position& corner) {
  int64_t count = 1;
  for (int axis = 1; axis < tensor.rank; ++axis) count *= tensor.box[axis];
  std::vector<Position> rows(count, corner);
  for (int64_t row = 0; row < count; ++row) {
    int64_t rest = row;
    for (int axis = 1; axis < tensor.rank; rest /= tensor.box[axis++])
      rows[row][axis] += rest % tensor.box[axis];
  }
  return rows;
}

// The pixel at `offsets` in each of the windows from `start` on. After the last window of a line
// comes the first of the next line, and after an image's last, the first of the next image.
std::vector<Position> RowsOfWindows(const TiledTensor& tensor, Position start,
                                    const Position& offsets, int lane) {
  const int batch_axis = tensor.rank - 1;
  const auto end_of = [&](int axis) {
    return static_cast<int64_t>(tensor.sizes[axis]) + tensor.windows[axis - 1].upper;
  };
  for (int axis = 1; axis < batch_axis; ++axis) {
    if (start[axis] < tensor.windows[axis - 1].lower || start[axis] >= end_of(axis))
      throw Fault{lane, absl::StrCat("its first window is outside the corners of axis ", axis)};
    if (offsets[axis] >> 16 / (tensor.rank - 2) != 0)
      throw Fault{lane, absl::StrCat("its offset along axis ", axis, " has too many bits")};
  }
  std::vector<Position> rows(tensor.box[1]);
  for (Position& row : rows) {
    std::ranges::transform(start, offsets, row.begin(), std::plus());
    int axis = 1;
    for (; axis < batch_axis; ++axis) {
      start[axis] += tensor.windows[axis - 1].step;
      if (start[axis] < end_of(axis)) break;
      start[axis] = tensor.windows[axis - 1].lower;
    }
    if (axis == batch_axis) ++start[axis];
  }
  return rows;
}

// With zeros for what lies outside the tensor.
void ReadRow(const Warp& warp, int lane, const TiledTensor& tensor, const Position& row,
             std::vector<char>& bytes) {
  std::ranges::fill(bytes, 0);
  auto address = reinterpret_cast<uint64_t>(tensor.address);
  for (int axis = 1; axis < tensor.rank; ++axis) {
    if (row[axis] < 0 || std::cmp_greater_equal(row[axis], tensor.sizes[axis])) return;
    address += row[axis] * tensor.byte_strides[axis - 1];
  }
  const int64_t first = std::max<int64_t>(row[0], 0);
  const int64_t end = std::min(row[0] + tensor.box[0], static_cast<int64_t>(tensor.sizes[0]));
  if (first >= end) return;
  const int64_t count = (end - first) * tensor.element_bytes;
  std::memcpy(&bytes[(first - row[0]) * tensor.element_bytes],
              ReadGlobal(warp, lane, address + first * tensor.element_bytes, count), count);
}

void CopyRows(Warp& warp, const SharedMemory::Access& by, const TiledTensor& tensor,
              std::span<const Position> rows, uint64_t target, MemoryBarrier& barrier) {
  std::vector<char> row_bytes(size_t{tensor.box[0]} * tensor.element_bytes);
  if (target % 128 != 0) throw Fault{by.lane, "its target is misaligned for 128 bytes"};
  if (rows[0][0] * tensor.element_bytes % 16 != 0)
    throw Fault{by.lane, "its first column is misaligned for 16 bytes"};
  if (tensor.swizzle_bytes > 0 && tensor.swizzle_bytes != std::ssize(row_bytes))
    throw Fault{by.lane, "the interpreter knows no box whose rows are shorter than their swizzle"};
  const Stamp completion = barrier.Completion(by.place);
  for (const Position& row : rows) {
    ReadRow(warp, by.lane, tensor, row, row_bytes);
    for (size_t done = 0; done < row_bytes.size(); done += 16, target += 16) {
      std::memcpy(warp.block->shared.WriteAsynchronously(Swizzled(target, tensor.swizzle_bytes), 16,
                                                         by, completion),
                  &row_bytes[done], 16);
    }
  }
  barrier.ExpectBytes(-std::ssize(rows) * std::ssize(row_bytes), by.lane);
}

void StartTensorCopy(Form& form) {
  const int rank = form.TakeOneOf({"1d", "2d", "3d", "4d", "5d"}).value_or(-1) + 1;
  const bool is_im2col = form.TakeOneOf({"tile", "im2col"}) == 1;
  Form::Require(form.Take("tensor") && form.Take("global") && form.TakeSpace() == Space::kShared &&
                form.Take("mbarrier::complete_tx::bytes"));
  const Address to = form.AddressAt(0, Space::kShared);
  const Address map = form.AddressAt(1, Space::kGeneric);
  const Address barrier = form.AddressAt(2, Space::kShared);
  const std::vector<Term>& corner = form.TermAt(1).items.back().items;
  Form::Require(rank > 0 && rank == std::ssize(corner));
  std::vector<Operand> sources = {to.base, map.base, barrier.base};
  for (const Term& term : corner) sources.push_back(form.Source(term, kWord));
  if (is_im2col) {
    const std::vector<Operand> offsets = form.Sources(3, {.bits = 16});
    Form::Require(std::ssize(offsets) == rank - 2);
    sources.insert(sources.end(), offsets.begin(), offsets.end());
  }

  const auto action = [=](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    const std::span<const Operand> operands = instruction.operands;
    ForEachLane(lanes, [&](int lane) {
      const SharedMemory::Access by = warp.AccessBy(lane, instruction);
      const uint64_t base = map.space == Space::kGeneric ? 0 : GenericBaseOf(map.space);
      const TiledTensor tensor =
          TensorAt(warp, lane, base + AddressOf(warp, operands[1], map.offset, lane));
      if (tensor.rank != rank)
        throw Fault{lane, absl::StrCat("its tensor map has ", tensor.rank, " axes")};
      if (tensor.is_im2col() != is_im2col)
        throw Fault{lane, "its tensor map is for the other mode"};
      Position start{};
      Position offsets{};
      for (int axis = 0; axis < rank; ++axis)
        start[axis] = warp.Get<int32_t>(operands[3 + axis], lane);
      for (int axis = 1; is_im2col && axis + 1 < rank; ++axis)
        offsets[axis] = warp.Get<uint16_t>(operands[2 + rank + axis], lane);
      CopyRows(
          warp, by, tensor,
          is_im2col ? RowsOfWindows(tensor, start, offsets, lane) : RowsOfBox(tensor, start),
          AddressOf(warp, operands[0], to.offset, lane),
          warp.block->memory_barriers.At(AddressOf(warp, operands[2], barrier.offset, lane), by));
    });
    return true;
  };
  form.Emit(action, {}, sources).work = 600;
}

}  // namespace

bool DecodeAsynchronousCopy(Form& form) {
  if (form.opcode() != "cp") return false;
  Form::Require(form.Take("async"));
  if (form.Take("bulk")) {
    StartTensorCopy(form);
  } else if (form.Take("commit_group")) {
    form.Emit(CommitCopies);
  } else if (form.Take("wait_group")) {
    form.Emit(AwaitCopies(form.Integer(0)));
  } else if (form.Take("wait_all")) {
    form.Emit(CommitCopies);
    form.Emit(AwaitCopies(0));
  } else {
    StartCopies(form);
  }
  return true;
}

}  // namespace gauntlet::ptx
