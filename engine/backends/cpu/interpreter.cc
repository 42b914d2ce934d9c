#include "engine/backends/cpu/interpreter.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <cwchar>
#include <type_traits>

#include "engine/backends/cpu/vector_math.h"
#include "engine/base/elements.h"
#include "engine/types/dtype.h"

namespace gauntlet::cpu {
namespace {

template <typename T>
void ReadValues(DType dtype, const void* source, int64_t stride, int64_t count, T* out) {
  if constexpr (std::is_same_v<T, float>) {
    ReadFloats(dtype, source, stride, count, out);
  } else {
    ReadElements(dtype, source, stride, count, out);
  }
}

template <typename T>
void WriteValues(DType dtype, const T* values, int64_t count, void* destination, int64_t stride,
                 bool saturate = false) {
  if constexpr (std::is_same_v<T, float>) {
    WriteFloats(dtype, values, count, destination, stride, saturate);
  } else {
    WriteElements(dtype, values, count, destination, stride, saturate);
  }
}

int64_t BytesOfLane(DType lane) { return lane == DType::kF32 || lane == DType::kI32 ? 4 : 8; }

// Calls visit(first, count) for each stretch of true lanes among those.
template <typename Visit>
void ForEachTruth(const char* lanes, int64_t first, int64_t count, Visit visit) {
  // The C library's search for a wide character is a vector loop.
  static_assert(sizeof(wchar_t) == sizeof(int32_t));
  const auto* const truths = reinterpret_cast<const wchar_t*>(lanes);
  const int64_t last = first + count;
  const auto find = [&](int64_t from, wchar_t wanted) -> int64_t {
    const wchar_t* const found = std::wmemchr(truths + from, wanted, last - from);
    return found == nullptr ? last : found - truths;
  };
  for (int64_t end = first; end < last;) {
    const int64_t begin = find(end, 1);
    end = find(begin, 0);
    if (begin < end) visit(begin, end - begin);
  }
}

using Kind = Instruction::Kind;
using Slot = TiledKernel::Slot;

// A block of a tile whose indices are evenly spaced, along its rows and from one to the next.
struct Run {
  int64_t row, rows, column, count;
  int64_t index, row_stride, stride;

  // Its rows, one at a time.
  template <typename Visit>
  void ForEachRow(Visit visit) const {
    for (int64_t k = 0; k < rows; ++k) visit(row + k, index + k * row_stride);
  }
};

// The state of one thread. An instruction with a LaneLoop runs on the lanes. Any other goes through
// the spares, in its compute type.
class Interpreter {
 public:
  Interpreter(const TiledKernel& tiled, std::span<char* const> addresses, Scratch& scratch)
      : tiled_(tiled), kernel_(tiled.kernel), addresses_(addresses), loops_(tiled.loops) {
    const int64_t registers = std::ssize(tiled.slots);
    const int64_t of_rows = tiled.tile_rows * std::ssize(tiled.rows.axes);
    const int64_t of_lines = tiled.lines.points * std::ssize(tiled.lines.axes);
    words_ = scratch.Take<int64_t>(tiled.words + loops_ + 3 * registers + of_rows + of_lines);
    variables_ = words_ + tiled.words;
    row_coordinates_ = variables_ + loops_ + registers;
    line_coordinates_ = row_coordinates_ + of_rows;
    values_ = reinterpret_cast<Lanes*>(line_coordinates_ + of_lines);
    std::fill_n(variables_, loops_, 0);
    ListPoints(tiled.lines, 0, tiled.lines.points, line_coordinates_);
  }

  bool RunTiles(int64_t first_tile, int64_t end_tile) {
    for (int64_t tile = first_tile; tile < end_tile; ++tile) {
      StartTile(tile);
      for (Register i = 0; i < std::ssize(tiled_.slots); ++i) Execute(i);
    }
    return indices_in_range_;
  }

 private:
  int64_t RowsOf(const Slot& slot) const { return slot.has_rows ? rows_ : 1; }
  int64_t ColumnsOf(const Slot& slot) const { return slot.has_columns ? columns_ : 1; }
  int64_t CountOf(const Slot& slot) const { return RowsOf(slot) * ColumnsOf(slot); }
  char* PlaceOf(const Slot& slot) const { return reinterpret_cast<char*>(words_ + slot.place); }
  template <typename T>
  T* Spare(int which) const {
    return reinterpret_cast<T*>(words_ + which * tiled_.spare_words);
  }

  // The coordinates of `count` points, from the one that is `first` in row-major order.
  void ListPoints(const TiledKernel::Loops& loops, int64_t first, int64_t count,
                  int64_t* out) const {
    const int64_t axes = std::ssize(loops.axes);
    for (int64_t point = 0, carry = first; point < count; ++point, out += axes, carry = 1) {
      for (int64_t k = axes - 1; k >= 0; --k) {
        const int64_t extent = tiled_.extents[loops.axes[k]];
        const int64_t sum = carry + (point == 0 ? 0 : out[k - axes]);
        carry = sum < extent ? 0 : sum / extent;
        out[k] = sum - carry * extent;
      }
    }
  }

  void MoveTo(const TiledKernel::Loops& loops, const int64_t* coordinates, int64_t point) {
    coordinates += point * std::ssize(loops.axes);
    for (const int axis : loops.axes) variables_[axis] = *coordinates++;
  }

  void StartTile(int64_t tile) {
    first_column_ = tile % tiled_.tiles_across * tiled_.line_width;
    tile /= tiled_.tiles_across;
    const int64_t first_row = tile % tiled_.tiles_down * tiled_.tile_rows;
    tile /= tiled_.tiles_down;
    for (auto axis = tiled_.planes.axes.rbegin(); axis != tiled_.planes.axes.rend(); ++axis) {
      variables_[*axis] = tile % tiled_.extents[*axis];
      tile /= tiled_.extents[*axis];
    }
    rows_ = std::min(tiled_.tile_rows, tiled_.rows.points - first_row);
    width_ = std::min(tiled_.line_width, tiled_.extents[tiled_.line_axis] - first_column_);
    columns_ = tiled_.lines.points * width_;
    ListPoints(tiled_.rows, first_row, rows_, row_coordinates_);
  }

  // Calls visit(run) for runs that cover the slot.
  template <typename Visit>
  void ForEachRun(const Slot& slot, Visit visit) {
    const int64_t lines = slot.has_columns ? tiled_.lines.points : 1;
    const int64_t width = slot.has_columns ? width_ : 1;
    const int64_t all_rows = RowsOf(slot);
    for (int64_t row = 0, rows = 1; row < all_rows; row += rows) {
      MoveTo(tiled_.rows, row_coordinates_, row);
      if (slot.row_stride && all_rows > 1) {
        const int axis = tiled_.rows.axes.back();
        rows = std::min(all_rows - row, tiled_.extents[axis] - variables_[axis]);
      }
      for (int64_t line = 0; line < lines; ++line) {
        if (slot.has_columns) MoveTo(tiled_.lines, line_coordinates_, line);
        for (int64_t done = 0; done < width;) {
          const int64_t column = line * width + done;
          const IndexProgram::Piece piece = PieceAt(slot, row, column, first_column_ + done);
          const int64_t count = std::min(piece.length, width - done);
          visit(Run{row, rows, column, count, piece.first, slot.row_stride.value_or(0),
                    piece.stride});
          done += count;
        }
      }
    }
  }

  IndexProgram::Piece PieceAt(const Slot& slot, int64_t row, int64_t column, int64_t coordinate) {
    variables_[tiled_.line_axis] = coordinate;
    bool jumps = false;
    for (Register position : slot.index.positions()) {
      const bool has_columns = tiled_.slots[position].has_columns;
      variables_[loops_ + position] =
          reinterpret_cast<const int64_t*>(values_[position].Row(row))[has_columns ? column : 0];
      jumps = jumps || has_columns;
    }
    if (!slot.stride && !jumps) return slot.index.PieceAlong(tiled_.line_axis, variables_);
    return {slot.index.Evaluate(variables_), slot.stride.value_or(0), slot.stride ? width_ + 1 : 1};
  }

  // As most tiles of a padded array do.
  bool KeepsAll(const Instruction& instruction) const {
    const Register predicate = instruction.predicate;
    return predicate == kAlways ||
           std::wmemchr(reinterpret_cast<const wchar_t*>(values_[predicate].data), 0,
                        CountOf(tiled_.slots[predicate])) == nullptr;
  }

  // As ForEachRun, over the points for which the instruction's predicate holds.
  template <typename Visit>
  void ForEachKeptRun(const Instruction& instruction, const Slot& slot, Visit visit) {
    if (KeepsAll(instruction)) return ForEachRun(slot, visit);
    const Lanes truths = values_[instruction.predicate];
    const bool is_per_column = tiled_.slots[instruction.predicate].has_columns;
    ForEachRun(slot, [&](const Run& run) {
      const auto visit_part = [&](int64_t row, int64_t rows, int64_t column, int64_t count) {
        visit(Run{row, rows, column, count,
                  run.index + (row - run.row) * run.row_stride + (column - run.column) * run.stride,
                  run.row_stride, run.stride});
      };
      if (truths.row_bytes != 0 && !is_per_column) {
        return ForEachTruth(truths.data, run.row, run.rows, [&](int64_t row, int64_t rows) {
          visit_part(row, rows, run.column, run.count);
        });
      }
      const int64_t rows = truths.row_bytes == 0 ? run.rows : 1;
      for (int64_t row = run.row; row < run.row + run.rows; row += rows) {
        if (is_per_column) {
          ForEachTruth(truths.Row(row), run.column, run.count, [&](int64_t column, int64_t count) {
            visit_part(row, rows, column, count);
          });
        } else if (*reinterpret_cast<const int32_t*>(truths.data) != 0) {
          visit(run);
        }
      }
    });
  }

  void Execute(Register i) {
    const Instruction& instruction = kernel_.instructions[i];
    const Slot& slot = tiled_.slots[i];
    values_[i] = {PlaceOf(slot), slot.has_rows ? ColumnsOf(slot) * BytesOfLane(slot.lane) : 0};
    switch (instruction.kind) {
      case Kind::kImmediate:
        return Read(instruction.dtype, slot, instruction.immediate.data(), 0, 1, PlaceOf(slot));
      case Kind::kIndex:
        return Index(instruction, slot);
      case Kind::kInRange:
        return InRange(slot);
      case Kind::kLoad:
        return Load(instruction, slot, values_[i]);
      case Kind::kStore:
        return Store(instruction, slot);
      case Kind::kPosition:
        return Position(instruction, slot);
      case Kind::kReduce:
        return Reduce(instruction, slot);
      default:
        break;
    }
    if (slot.loop == Unchanged) {
      values_[i] = values_[instruction.operands[0]];
    } else if (slot.loop != nullptr) {
      RunLoop(instruction, slot, values_[i]);
    } else if (instruction.kind == Kind::kMap) {
      Map(instruction, slot);
    } else {
      Convert(instruction, slot);
    }
  }

  void RunLoop(const Instruction& instruction, const Slot& slot, Lanes out) const {
    std::array<Lanes, 3> operands{};
    bool is_one_line = true;
    for (size_t k = 0; const Register operand : instruction.operands) {
      // Loops have lanes of four bytes.
      is_one_line = is_one_line && values_[operand].row_bytes ==
                                       (tiled_.slots[operand].has_columns ? 4 * columns_ : 0);
      operands[k++] = values_[operand];
    }
    if (is_one_line || !slot.has_rows || !slot.has_columns)
      return slot.loop(operands.data(), out, 1, CountOf(slot));
    slot.loop(operands.data(), out, rows_, columns_);
  }

  // A register as a dense matrix of T, in its own place if it is that already.
  template <typename T>
  const T* Dense(Register i, int64_t rows, int64_t columns, int spare) const {
    const Slot& slot = tiled_.slots[i];
    const Lanes values = values_[i];
    const int64_t lane_bytes = BytesOfLane(slot.lane);
    const bool is_dense = (slot.has_columns || columns == 1) &&
                          (rows == 1 || values.row_bytes == columns * lane_bytes);
    if (is_dense && lane_bytes == sizeof(T)) return reinterpret_cast<const T*>(values.data);
    T* const out = Spare<T>(spare);
    if (is_dense) ReadValues(slot.lane, values.data, 1, rows * columns, out);
    for (int64_t row = 0; !is_dense && row < rows; ++row)
      ReadValues(slot.lane, values.Row(row), slot.has_columns ? 1 : 0, columns,
                 out + row * columns);
    return out;
  }

  template <typename T>
  const T* OperandOf(const Slot& reader, Register i, int spare) const {
    return Dense<T>(i, RowsOf(reader), ColumnsOf(reader), spare);
  }

  // From memory to lanes.
  void Read(DType dtype, const Slot& slot, const void* source, int64_t stride, int64_t count,
            char* out) const {
    if (slot.lane == DType::kF32)
      return ReadFloats(dtype, source, stride, count, reinterpret_cast<float*>(out));
    if (slot.lane == DType::kI32) return ReadIntegers(dtype, source, stride, count, out);
    VisitComputeType(dtype, [&]<typename T>(T) {
      ReadElements(dtype, source, stride, count, reinterpret_cast<T*>(out));
    });
  }

  static void ReadIntegers(DType dtype, const void* source, int64_t stride, int64_t count,
                           char* lanes) {
    auto* const out = reinterpret_cast<int32_t*>(lanes);
    const auto read = [&]<typename Stored>(Stored) {
      for (int64_t k = 0; k < count; ++k) {
        const Stored value = static_cast<const Stored*>(source)[k * stride];
        out[k] = dtype == DType::kBool ? int32_t{value != 0} : int32_t{value};
      }
    };
    if (dtype == DType::kI32) return read(int32_t{});
    if (dtype == DType::kI16) return read(int16_t{});
    if (dtype == DType::kU16) return read(uint16_t{});
    // The byte of a narrower integer holds its value as an i8 would.
    dtype == DType::kU8 ? read(uint8_t{}) : read(int8_t{});
  }

  // Puts results into the slot, wrapping integers to their type.
  template <typename T>
  void Keep(DType dtype, const Slot& slot, const T* results, int64_t count) const {
    if (IsFloat(dtype)) return WriteValues(slot.lane, results, count, PlaceOf(slot), 1);
    char* const narrow = Spare<char>(0);
    WriteValues(dtype, results, count, narrow, 1);
    Read(dtype, slot, narrow, 1, count, PlaceOf(slot));
  }

  void Index(const Instruction& instruction, const Slot& slot) {
    auto* const indices = Spare<int64_t>(1);
    ForEachRun(slot, [&](const Run& run) {
      run.ForEachRow([&](int64_t row, int64_t index) {
        int64_t* const out = indices + row * ColumnsOf(slot) + run.column;
        for (int64_t k = 0; k < run.count; ++k) out[k] = index + k * run.stride;
      });
    });
    Keep(instruction.dtype, slot, indices, CountOf(slot));
  }

  void InRange(const Slot& slot) {
    auto* const truths = reinterpret_cast<int32_t*>(PlaceOf(slot));
    const int64_t columns = ColumnsOf(slot);
    const auto holds = [extent = static_cast<uint64_t>(slot.extent)](int64_t index) {
      return static_cast<uint64_t>(index) < extent ? 1 : 0;
    };
    ForEachRun(slot, [&](const Run& run) {
      run.ForEachRow([&](int64_t row, int64_t index) {
        int32_t* const out = truths + row * columns + run.column;
        for (int64_t k = 0; k < run.count; ++k) out[k] = holds(index + k * run.stride);
      });
    });
  }

  // The part of a register, and of memory, that a run covers.
  static Lanes PartOf(Lanes lanes, const Slot& slot, const Run& run) {
    return {lanes.Row(run.row) + run.column * BytesOfLane(slot.lane), lanes.row_bytes};
  }
  Lanes MemoryOf(const Instruction& instruction, const Run& run) const {
    const int64_t bytes = ElementBytes(instruction.dtype);
    return {addresses_[instruction.buffer] + run.index * bytes, run.row_stride * bytes};
  }

  // Between memory and lanes, with a stride of 1.
  static void Move(const Slot& slot, const Run& run, Lanes from, Lanes to) {
    const bool is_one_line = run.row_stride == run.count &&
                             std::max(from.row_bytes, to.row_bytes) == 4 * run.count &&
                             std::min(from.row_bytes, to.row_bytes) > 0;
    slot.loop(&from, to, is_one_line ? 1 : run.rows,
              is_one_line ? run.rows * run.count : run.count);
  }

  // Lanes of four bytes, by Slot::gather_strides.
  void Gather(const Instruction& instruction, const Slot& slot, Lanes out) {
    const std::vector<Register>& positions = slot.index.positions();
    auto* const indices = Spare<int64_t>(0);
    for (int64_t row = 0; row < RowsOf(slot); ++row) {
      MoveTo(tiled_.rows, row_coordinates_, row);
      const int64_t first = PieceAt(slot, row, 0, first_column_).first;
      for (int64_t k = 0; k < columns_; ++k) indices[k] = first + k * slot.gather_strides[0];
      for (size_t i = 0; i < positions.size(); ++i) {
        if (!tiled_.slots[positions[i]].has_columns) continue;
        const auto* const at = reinterpret_cast<const int64_t*>(values_[positions[i]].Row(row));
        const int64_t stride = slot.gather_strides[i + 1];
        for (int64_t k = 1; k < columns_; ++k) indices[k] += (at[k] - at[0]) * stride;
      }
      char* const lanes = out.Row(row);
      const char* const buffer = addresses_[instruction.buffer];
      for (int64_t k = 0, count = columns_; k < count; ++k)
        std::memcpy(lanes + 4 * k, buffer + 4 * indices[k], 4);
    }
  }

  void Load(const Instruction& instruction, const Slot& slot, Lanes& values) {
    if (!slot.gather_strides.empty() && columns_ > 0) return Gather(instruction, slot, values);
    if (!KeepsAll(instruction)) std::memset(values.data, 0, CountOf(slot) * BytesOfLane(slot.lane));
    ForEachKeptRun(instruction, slot, [&](const Run& run) {
      const Lanes memory = MemoryOf(instruction, run);
      const Lanes part = PartOf(values, slot, run);
      if (slot.may_stay_in_memory && run.rows * run.count == CountOf(slot)) {
        values = {memory.data, run.rows > 1 ? memory.row_bytes : values.row_bytes};
      } else if (slot.loop != nullptr && run.stride == 1) {
        Move(slot, run, memory, part);
      } else if (!slot.has_columns) {
        Read(instruction.dtype, slot, memory.data, run.row_stride, run.rows, part.data);
      } else {
        for (int64_t k = 0; k < run.rows; ++k)
          Read(instruction.dtype, slot, memory.Row(k), run.stride, run.count, part.Row(k));
      }
    });
  }

  void Store(const Instruction& instruction, const Slot& slot) {
    const Register operand = instruction.operands[0];
    if (slot.loop != nullptr && slot.stride == 1 && tiled_.slots[operand].has_columns) {
      return ForEachKeptRun(instruction, slot, [&](const Run& run) {
        Move(slot, run, PartOf(values_[operand], slot, run), MemoryOf(instruction, run));
      });
    }
    VisitComputeType(instruction.dtype, [&]<typename T>(T) {
      const T* const values = OperandOf<T>(slot, operand, 0);
      ForEachKeptRun(instruction, slot, [&](const Run& run) {
        const Lanes memory = MemoryOf(instruction, run);
        const T* const first = values + run.row * ColumnsOf(slot) + run.column;
        if (!slot.has_columns)
          return WriteValues(instruction.dtype, first, run.rows, memory.data, run.row_stride);
        for (int64_t k = 0; k < run.rows; ++k)
          WriteValues(instruction.dtype, first + k * columns_, run.count, memory.Row(k),
                      run.stride);
      });
    });
  }

  void Position(const Instruction& instruction, const Slot& slot) {
    const int64_t* const predicate = instruction.predicate == kAlways
                                         ? nullptr
                                         : OperandOf<int64_t>(slot, instruction.predicate, 1);
    const auto* const indices = OperandOf<int64_t>(slot, instruction.operands[0], 0);
    auto* const out = reinterpret_cast<int64_t*>(PlaceOf(slot));
    for (int64_t k = 0; k < CountOf(slot); ++k) {
      const int64_t position = indices[k] < 0 ? indices[k] + slot.extent : indices[k];
      const bool is_valid = position >= 0 && position < slot.extent;
      if (!is_valid && (predicate == nullptr || predicate[k] != 0)) indices_in_range_ = false;
      out[k] = is_valid ? position : 0;
    }
  }

  void Map(const Instruction& instruction, const Slot& slot) const {
    const std::vector<Register>& operands = instruction.operands;
    const int64_t count = CountOf(slot);
    VisitComputeType(kernel_.instructions[operands.back()].dtype, [&]<typename T>(T) {
      const T* const last = OperandOf<T>(slot, operands.back(), 2);
      const bool is_final = IsFloat(instruction.dtype);
      T* const results = is_final ? reinterpret_cast<T*>(PlaceOf(slot)) : Spare<T>(3);
      if (instruction.fn == ScalarFn::kSelect) {
        const auto* const condition = OperandOf<int64_t>(slot, operands[0], 0);
        const T* const then = OperandOf<T>(slot, operands[1], 1);
        for (int64_t k = 0; k < count; ++k) results[k] = condition[k] != 0 ? then[k] : last[k];
      } else {
        const T* const first = operands.size() == 1 ? last : OperandOf<T>(slot, operands[0], 1);
        if constexpr (std::is_same_v<T, float>) {
          ApplyToFloats(instruction.fn, first, last, results, count);
        } else {
          ApplyScalarFn(instruction.fn, first, last, last, results, count);
        }
      }
      if (!is_final) Keep(instruction.dtype, slot, results, count);
    });
  }

  // Through memory: a cast writes the new type, and a bitcast the old one.
  void Convert(const Instruction& instruction, const Slot& slot) const {
    const DType from = kernel_.instructions[instruction.operands[0]].dtype;
    const bool is_bitcast = instruction.kind == Kind::kBitcast;
    const int64_t count = CountOf(slot);
    auto* const bytes = Spare<uint8_t>(1);
    VisitComputeType(from, [&]<typename T>(T) {
      WriteValues(is_bitcast ? from : instruction.dtype,
                  OperandOf<T>(slot, instruction.operands[0], 0), count, bytes, 1,
                  instruction.saturate);
    });
    if (is_bitcast && ElementBits(from) < 8) {
      // Only the low bits count, whatever sign the byte was extended with.
      for (int64_t k = 0; k < count; ++k) bytes[k] &= (1 << ElementBits(from)) - 1;
      if (!IsFloat(instruction.dtype)) {
        ReadElements(instruction.dtype, bytes, 1, count, Spare<int64_t>(2));
        return Keep(instruction.dtype, slot, Spare<int64_t>(2), count);
      }
    }
    Read(instruction.dtype, slot, bytes, 1, count, PlaceOf(slot));
  }

  void Reduce(const Instruction& instruction, const Slot& slot) const {
    const Register operand = instruction.operands[0];
    const bool adds = instruction.fn == ScalarFn::kAdd;
    const bool is_float = slot.lane == DType::kF32;
    Lanes values = values_[operand];
    if (is_float && !tiled_.slots[operand].has_columns)
      values = {const_cast<char*>(
                    reinterpret_cast<const char*>(Dense<float>(operand, rows_, columns_, 0))),
                4 * columns_};  // NOLINT(*-const-cast)
    const bool has_lanes = is_float || tiled_.slots[operand].has_columns;
    auto* const out = reinterpret_cast<float*>(PlaceOf(slot));
    if (!tiled_.reduces_rows && is_float) {
      for (int64_t row = 0; row < rows_; ++row)
        out[row] = CombineFloats(instruction.fn, reinterpret_cast<const float*>(values.Row(row)),
                                 columns_);
    } else if (!tiled_.reduces_rows && has_lanes && adds && instruction.dtype == DType::kI32) {
      for (int64_t row = 0; row < rows_; ++row) {
        reinterpret_cast<int32_t*>(out)[row] =
            SumOfIntegers(reinterpret_cast<const int32_t*>(values.Row(row)), columns_);
      }
    } else if (tiled_.reduces_rows && is_float && adds) {
      SumColumns(reinterpret_cast<const float*>(values.data), rows_, values.row_bytes / 4, columns_,
                 out);
    } else if (tiled_.reduces_rows && has_lanes && slot.loop != nullptr &&
               !(is_float && instruction.fn == ScalarFn::kMul)) {
      std::memcpy(out, values.data, 4 * columns_);
      const std::array<Lanes, 2> operands = {
          {{PlaceOf(slot), 0}, {values.Row(1), values.row_bytes}}};
      slot.loop(operands.data(), operands[0], rows_ - 1, columns_);
    } else if (IsFloat(instruction.dtype)) {
      Fold<double>(instruction, slot);
    } else if (instruction.dtype == DType::kU64) {
      Fold<uint64_t>(instruction, slot);
    } else {
      Fold<int64_t>(instruction, slot);
    }
  }

  // Any reduction. Folding in halves keeps each call long.
  template <typename T>
  void Fold(const Instruction& instruction, const Slot& slot) const {
    const T* const values = Dense<T>(instruction.operands[0], rows_, columns_, 0);
    const int64_t length = tiled_.reduces_rows ? rows_ : columns_;
    T* const partial = Spare<T>(1);
    T* const results = Spare<T>(2);
    for (int64_t k = 0; k < CountOf(slot); ++k) {
      for (int64_t i = 0; i < length; ++i)
        partial[i] = values[tiled_.reduces_rows ? i * columns_ + k : k * columns_ + i];
      for (int64_t count = length; count > 1; count = (count + 1) / 2) {
        ApplyScalarFn<T>(instruction.fn, partial, partial + (count + 1) / 2, nullptr, partial,
                         count / 2);
      }
      results[k] = length > 0 ? partial[0]
                              : ToVector<T>(CombinerIdentity(instruction.fn, instruction.dtype))[0];
    }
    Keep(instruction.dtype, slot, results, CountOf(slot));
  }

  const TiledKernel& tiled_;
  const Kernel& kernel_;
  const std::span<char* const> addresses_;
  const int loops_;
  int64_t* words_;
  int64_t* variables_;
  int64_t* line_coordinates_;
  bool indices_in_range_ = true;

  // The current tile.
  int64_t rows_ = 0;
  int64_t first_column_ = 0;
  int64_t width_ = 0;  // of a line
  int64_t columns_ = 0;
  int64_t* row_coordinates_;
  Lanes* values_;
};

}  // namespace

bool Interpret(const TiledKernel& kernel, const StepContext& context) {
  std::atomic<bool> in_range = true;
  context.ForEach(kernel.tiles, kernel.tile_cycles,
                  [&](int64_t begin, int64_t end, Scratch& scratch) {
                    if (!Interpreter(kernel, context.addresses, scratch).RunTiles(begin, end))
                      in_range = false;
                  });
  return in_range;
}

}  // namespace gauntlet::cpu
