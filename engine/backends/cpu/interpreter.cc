#include "engine/backends/cpu/interpreter.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "engine/backends/cpu/index_program.h"
#include "engine/backends/cpu/vector_math.h"
#include "engine/base/dtype.h"
#include "engine/base/elements.h"

namespace gauntlet::cpu {
namespace {

using Kind = Instruction::Kind;

// Small enough that a kernel's registers stay in the cache.
constexpr int64_t kTileElements = 1024;

// A line is a run along the last loop. A tile is some whole rows, or a part of one line.
class Interpreter {
 public:
  Interpreter(const Kernel& kernel, const Bindings& bindings, std::span<char* const> addresses)
      : kernel_(kernel),
        addresses_(addresses),
        extents_(Evaluate(kernel.extents, bindings)),
        loops_(static_cast<int>(extents_.size())),
        variables_(loops_ + kernel.instructions.size()) {
    const bool reduces = kernel.reduced_axes > 0;
    const int row_axes = reduces ? kernel.row_axes() : loops_ - 1;
    rows_ = ElementCount(std::span(extents_).first(row_axes));
    lines_per_row_ = ElementCount(std::span(extents_).first(loops_ - 1).subspan(row_axes));
    full_width_ = reduces ? extents_.back() : std::min(extents_.back(), kTileElements);
    const int64_t row_size = lines_per_row_ * full_width_;
    rows_per_tile_ = std::clamp<int64_t>(kTileElements / std::max<int64_t>(row_size, 1), 1,
                                         std::max<int64_t>(rows_, 1));

    const std::vector<bool> varies = VariesFrom(kernel, row_axes);
    const std::vector<bool> varies_in_line = VariesFrom(kernel, loops_ - 1);
    for (const Instruction& instruction : kernel.instructions) {
      Slot& slot = slots_.emplace_back(IndexProgram(instruction.index, bindings, loops_),
                                       Evaluate(instruction.extent, bindings));
      slot.varies = varies[slots_.size() - 1];
      slot.stride = slot.index.StrideOf(loops_ - 1);
      for (Register position : slot.index.positions()) {
        if (varies_in_line[position]) slot.stride.reset();
      }
      slot.values.resize(rows_per_tile_ * (slot.varies ? row_size : 1));
    }
    scratch_.resize(rows_per_tile_ * std::max<int64_t>(row_size, 1));
    line_coordinates_.resize(rows_per_tile_ * lines_per_row_ * loops_);
    row_coordinates_.resize(rows_per_tile_ * loops_);
  }

  bool Run() {
    // A row of a reduction has a result even if it is empty.
    const int64_t columns = kernel_.reduced_axes > 0 ? 1 : extents_.back();
    for (int64_t row = 0; row < rows_; row += rows_per_tile_) {
      for (int64_t column = 0; column < columns; column += kTileElements) {
        StartTile(row, column);
        for (Register i = 0; i < std::ssize(slots_); ++i) {
          VisitComputeType(kernel_.instructions[i].dtype, [&]<typename T>(T) { Execute<T>(i); });
        }
      }
    }
    return indices_in_range_;
  }

 private:
  struct Slot {
    IndexProgram index;
    int64_t extent = 0;
    bool varies = false;             // within a row; if not, it has one value per row
    std::optional<int64_t> stride;   // of the index along a line
    std::vector<uint64_t> values;    // wide enough for any compute type
    std::vector<uint64_t> repeated;  // the values of a row, for each of its elements
    bool is_repeated = false;
  };

  int64_t RowSize() const { return lines_per_row_ * width_; }
  int64_t CountOf(const Slot& slot) const { return tile_rows_ * (slot.varies ? RowSize() : 1); }

  void StartTile(int64_t first_row, int64_t first_column) {
    tile_rows_ = std::min(rows_per_tile_, rows_ - first_row);
    width_ = std::min(full_width_, extents_.back() - first_column);
    const int row_axes = std::min(kernel_.row_axes(), loops_ - 1);
    const auto unflatten = [&](int64_t flat, int first, int last, int64_t* out) {
      for (int axis = last - 1; axis >= first; --axis) {
        out[axis] = flat % extents_[axis];
        flat /= extents_[axis];
      }
    };
    for (int64_t row = 0; row < tile_rows_; ++row) {
      int64_t* of_row = &row_coordinates_[row * loops_];
      unflatten(first_row + row, 0, row_axes, of_row);
      for (int64_t line = 0; line < lines_per_row_; ++line) {
        int64_t* of_line = &line_coordinates_[(row * lines_per_row_ + line) * loops_];
        std::copy_n(of_row, row_axes, of_line);
        unflatten(line, row_axes, loops_ - 1, of_line);
        of_line[loops_ - 1] = first_column;
      }
    }
    for (Slot& slot : slots_) slot.is_repeated = false;
  }

  template <typename T>
  T* ValuesOf(Register i) {
    return reinterpret_cast<T*>(slots_[i].values.data());
  }

  // The register with one value per element if `per_element`, else as it is.
  template <typename T>
  const T* Read(Register i, bool per_element) {
    Slot& slot = slots_[i];
    if (slot.varies || !per_element) return ValuesOf<T>(i);
    slot.repeated.resize(scratch_.size());
    T* repeated = reinterpret_cast<T*>(slot.repeated.data());
    if (!std::exchange(slot.is_repeated, true)) {
      for (int64_t row = 0; row < tile_rows_; ++row)
        std::fill_n(repeated + row * RowSize(), RowSize(), ValuesOf<T>(i)[row]);
    }
    return repeated;
  }

  // Calls visit(first element, index, stride, count) for runs of elements that cover the slot.
  template <typename Visit>
  void ForEachRun(const Slot& slot, Visit visit) {
    const int64_t lines = tile_rows_ * (slot.varies ? lines_per_row_ : 1);
    const int64_t width = slot.varies ? width_ : 1;
    const int64_t run = slot.stride ? std::max<int64_t>(width, 1) : 1;
    for (int64_t line = 0; line < lines; ++line) {
      std::copy_n(&(slot.varies ? line_coordinates_ : row_coordinates_)[line * loops_], loops_,
                  variables_.begin());
      for (int64_t element = line * width; element < (line + 1) * width; element += run) {
        for (Register position : slot.index.positions())
          variables_[loops_ + position] = Read<int64_t>(position, slot.varies)[element];
        visit(element, slot.index.Evaluate(variables_.data()), slot.stride.value_or(0), run);
        ++variables_[loops_ - 1];
      }
    }
  }

  template <typename T>
  void Execute(Register i) {
    const Instruction& instruction = kernel_.instructions[i];
    const Slot& slot = slots_[i];
    T* out = ValuesOf<T>(i);
    switch (instruction.kind) {
      case Kind::kImmediate:
        return ReadElements(instruction.dtype, instruction.immediate.data(), 0, CountOf(slot), out);
      case Kind::kIndex:
      case Kind::kInRange:
        return ForEachRun(slot, [&](int64_t first, int64_t index, int64_t stride, int64_t count) {
          for (int64_t k = 0; k < count; ++k, index += stride) {
            out[first + k] = static_cast<T>(instruction.kind == Kind::kIndex
                                                ? index
                                                : int64_t{index >= 0 && index < slot.extent});
          }
        });
      case Kind::kLoad:
        return Load(instruction, slot, out);
      case Kind::kStore: {
        const T* values = Read<T>(instruction.operands[0], slot.varies);
        return ForEachRun(slot, [&](int64_t first, int64_t index, int64_t stride, int64_t count) {
          WriteElements(instruction.dtype, values + first, count, AddressOf(instruction, index),
                        stride, false);
        });
      }
      case Kind::kPosition:
        return Position(instruction, slot, ValuesOf<int64_t>(i));
      case Kind::kMap:
        return Map(instruction, slot, out);
      case Kind::kCast:
      case Kind::kBitcast:
        return Convert(instruction, slot, out);
      case Kind::kReduce:
        return Reduce(instruction, out);
    }
  }

  char* AddressOf(const Instruction& instruction, int64_t index) const {
    return addresses_[instruction.buffer] + index * ElementBytes(instruction.dtype);
  }

  const int64_t* PredicateOf(const Instruction& instruction, const Slot& slot) {
    return instruction.predicate == kAlways ? nullptr
                                            : Read<int64_t>(instruction.predicate, slot.varies);
  }

  template <typename T>
  void Load(const Instruction& instruction, const Slot& slot, T* out) {
    const int64_t* predicate = PredicateOf(instruction, slot);
    if (predicate != nullptr) std::fill_n(out, CountOf(slot), T{0});
    ForEachRun(slot, [&](int64_t first, int64_t index, int64_t stride, int64_t count) {
      for (int64_t begin = 0, end = count; begin < count; begin = end) {
        if (predicate != nullptr) {
          const int64_t* run = predicate + first;
          begin = std::find(run + begin, run + count, 1) - run;
          end = std::find(run + begin, run + count, 0) - run;
        }
        if (begin < end)
          ReadElements(instruction.dtype, AddressOf(instruction, index + begin * stride), stride,
                       end - begin, out + first + begin);
      }
    });
  }

  void Position(const Instruction& instruction, const Slot& slot, int64_t* out) {
    const int64_t* predicate = PredicateOf(instruction, slot);
    const int64_t* indices = Read<int64_t>(instruction.operands[0], slot.varies);
    for (int64_t k = 0; k < CountOf(slot); ++k) {
      const int64_t position = indices[k] < 0 ? indices[k] + slot.extent : indices[k];
      const bool is_valid = position >= 0 && position < slot.extent;
      if (!is_valid && (predicate == nullptr || predicate[k] != 0)) indices_in_range_ = false;
      out[k] = is_valid ? position : 0;
    }
  }

  template <typename T>
  void Map(const Instruction& instruction, const Slot& slot, T* out) {
    const std::vector<Register>& operands = instruction.operands;
    const int64_t count = CountOf(slot);
    if (instruction.fn == ScalarFn::kSelect) {
      const int64_t* condition = Read<int64_t>(operands[0], slot.varies);
      const T* then = Read<T>(operands[1], slot.varies);
      const T* otherwise = Read<T>(operands[2], slot.varies);
      for (int64_t k = 0; k < count; ++k) out[k] = condition[k] != 0 ? then[k] : otherwise[k];
      return;
    }
    VisitComputeType(kernel_.instructions[operands[0]].dtype, [&]<typename U>(U) {
      const U* a = Read<U>(operands[0], slot.varies);
      const U* b = Read<U>(operands.back(), slot.varies);
      U* result =
          std::is_same_v<T, U> ? reinterpret_cast<U*>(out) : reinterpret_cast<U*>(scratch_.data());
      if constexpr (std::is_same_v<U, float>) {
        ApplyToFloats(instruction.fn, a, b, b, result, count);
      } else {
        ApplyScalarFn(instruction.fn, a, b, b, result, count);
      }
      if constexpr (!std::is_same_v<T, U>)
        std::transform(result, result + count, out,
                       [](U truth) { return static_cast<T>(truth != 0); });
    });
    if (!FactsOf(instruction.fn).is_predicate) Wrap(instruction.dtype, out, count);
  }

  template <typename T>
  void Wrap(DType dtype, T* values, int64_t count) {
    if (IsFloat(dtype) || ElementBits(dtype) == 64) return;
    WriteElements(dtype, values, count, scratch_.data(), 1);
    ReadElements(dtype, scratch_.data(), 1, count, values);
  }

  // Through memory: a cast writes the new type, and a bitcast the old one.
  template <typename T>
  void Convert(const Instruction& instruction, const Slot& slot, T* out) {
    const DType from = kernel_.instructions[instruction.operands[0]].dtype;
    const int64_t count = CountOf(slot);
    VisitComputeType(from, [&]<typename U>(U) {
      WriteElements(instruction.kind == Kind::kCast ? instruction.dtype : from,
                    Read<U>(instruction.operands[0], slot.varies), count, scratch_.data(), 1,
                    instruction.saturate);
    });
    if (instruction.kind == Kind::kBitcast && ElementBits(from) < 8) {
      // Only the low bits count, whatever sign the byte was extended with.
      auto* bytes = reinterpret_cast<uint8_t*>(scratch_.data());
      for (int64_t k = 0; k < count; ++k) bytes[k] &= (1 << ElementBits(from)) - 1;
    }
    ReadElements(instruction.dtype, scratch_.data(), 1, count, out);
    if (instruction.kind == Kind::kBitcast) Wrap(instruction.dtype, out, count);
  }

  template <typename T>
  void Reduce(const Instruction& instruction, T* out) {
    const T* values = Read<T>(instruction.operands[0], true);
    if constexpr (std::is_same_v<T, float>) {
      for (int64_t row = 0; row < tile_rows_; ++row)
        out[row] = CombineFloats(instruction.fn, values + row * RowSize(), RowSize());
    } else {
      const T identity = ToVector<T>(CombinerIdentity(instruction.fn, instruction.dtype))[0];
      T* partial = reinterpret_cast<T*>(scratch_.data());
      for (int64_t row = 0; row < tile_rows_; ++row) {
        // Folding the row in halves keeps each call long.
        int64_t count = RowSize();
        std::copy_n(values + row * count, count, partial);
        for (; count > 1; count = (count + 1) / 2) {
          ApplyScalarFn<T>(instruction.fn, partial, partial + (count + 1) / 2, nullptr, partial,
                           count / 2);
        }
        out[row] = count == 0 ? identity : partial[0];
      }
      Wrap(instruction.dtype, out, tile_rows_);
    }
  }

  const Kernel& kernel_;
  const std::span<char* const> addresses_;
  const std::vector<int64_t> extents_;
  const int loops_;
  std::vector<int64_t> variables_;
  int64_t rows_ = 0;
  int64_t lines_per_row_ = 0;
  int64_t full_width_ = 0;
  int64_t rows_per_tile_ = 0;
  std::vector<Slot> slots_;
  std::vector<uint64_t> scratch_;
  bool indices_in_range_ = true;

  // The current tile.
  int64_t tile_rows_ = 0;
  int64_t width_ = 0;
  std::vector<int64_t> row_coordinates_;
  std::vector<int64_t> line_coordinates_;
};

}  // namespace

bool Interpret(const Kernel& kernel, const Bindings& bindings, std::span<char* const> addresses) {
  return Interpreter(kernel, bindings, addresses).Run();
}

}  // namespace gauntlet::cpu
