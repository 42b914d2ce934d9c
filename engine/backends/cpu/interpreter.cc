#include "engine/backends/cpu/interpreter.h"

#include <algorithm>
#include <atomic>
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
                 bool saturate) {
  if constexpr (std::is_same_v<T, float>) {
    WriteFloats(dtype, values, count, destination, stride, saturate);
  } else {
    WriteElements(dtype, values, count, destination, stride, saturate);
  }
}

using Kind = Instruction::Kind;
using Slot = TiledKernel::Slot;

// The state of one thread.
class Interpreter {
 public:
  Interpreter(const TiledKernel& tiled, std::span<char* const> addresses, Scratch& scratch)
      : tiled_(tiled), kernel_(tiled.kernel), addresses_(addresses), loops_(tiled.loops) {
    const int64_t variables = loops_ + std::ssize(tiled.slots);
    const int64_t coordinates = tiled.tile_rows * loops_;
    words_ =
        scratch.Take<int64_t>(tiled.words + variables + coordinates * (1 + tiled.lines_per_row));
    variables_ = words_ + tiled.words;
    row_coordinates_ = variables_ + variables;
    line_coordinates_ = row_coordinates_ + coordinates;
  }

  bool Run(int64_t first_tile, int64_t end_tile) {
    for (int64_t tile = first_tile; tile < end_tile; ++tile) {
      StartTile(tile / tiled_.tiles_per_row * tiled_.tile_rows,
                tile % tiled_.tiles_per_row * tiled_.tile_width);
      for (Register i = 0; i < std::ssize(tiled_.slots); ++i) {
        VisitComputeType(kernel_.instructions[i].dtype, [&]<typename T>(T) {
          Execute<T>(i);
          Repeat<T>(tiled_.slots[i]);
        });
      }
    }
    return indices_in_range_;
  }

 private:
  int64_t RowSize() const { return tiled_.lines_per_row * width_; }
  int64_t CountOf(const Slot& slot) const { return tile_rows_ * (slot.varies ? RowSize() : 1); }

  void StartTile(int64_t first_row, int64_t first_column) {
    tile_rows_ = std::min(tiled_.tile_rows, tiled_.rows - first_row);
    width_ = std::min(tiled_.tile_width, tiled_.extents.back() - first_column);
    const int row_axes = std::min(kernel_.row_axes(), loops_ - 1);
    const auto unflatten = [&](int64_t flat, int first, int last, int64_t* out) {
      for (int axis = last - 1; axis >= first; --axis) {
        out[axis] = flat % tiled_.extents[axis];
        flat /= tiled_.extents[axis];
      }
    };
    for (int64_t row = 0; row < tile_rows_; ++row) {
      int64_t* of_row = &row_coordinates_[row * loops_];
      unflatten(first_row + row, 0, row_axes, of_row);
      for (int64_t line = 0; line < tiled_.lines_per_row; ++line) {
        int64_t* of_line = &line_coordinates_[(row * tiled_.lines_per_row + line) * loops_];
        std::copy_n(of_row, row_axes, of_line);
        unflatten(line, row_axes, loops_ - 1, of_line);
        of_line[loops_ - 1] = first_column;
      }
    }
  }

  template <typename T>
  T* At(int64_t place) const {
    return reinterpret_cast<T*>(words_ + place);
  }

  // The register with one value per element if `per_element`, else as it is.
  template <typename T>
  const T* Read(Register i, bool per_element) const {
    const Slot& slot = tiled_.slots[i];
    return At<T>(slot.varies || !per_element ? slot.values : slot.repeated);
  }

  template <typename T>
  void Repeat(const Slot& slot) {
    if (slot.repeated < 0) return;
    for (int64_t row = 0; row < tile_rows_; ++row) {
      T* const out = At<T>(slot.repeated) + row * RowSize();
      if constexpr (std::is_same_v<T, float>) {
        ReadFloats(DType::kF32, At<T>(slot.values) + row, 0, RowSize(), out);
      } else {
        std::fill_n(out, RowSize(), At<T>(slot.values)[row]);
      }
    }
  }

  // Calls visit(first element, index, stride, count) for runs of elements that cover the slot.
  template <typename Visit>
  void ForEachRun(const Slot& slot, Visit visit) {
    const int64_t lines = tile_rows_ * (slot.varies ? tiled_.lines_per_row : 1);
    const int64_t width = slot.varies ? width_ : 1;
    const int64_t run = slot.stride ? std::max<int64_t>(width, 1) : 1;
    for (int64_t line = 0; line < lines; ++line) {
      std::copy_n(&(slot.varies ? line_coordinates_ : row_coordinates_)[line * loops_], loops_,
                  variables_);
      for (int64_t element = line * width; element < (line + 1) * width; element += run) {
        for (Register position : slot.index.positions())
          variables_[loops_ + position] = Read<int64_t>(position, slot.varies)[element];
        visit(element, slot.index.Evaluate(variables_), slot.stride.value_or(0), run);
        ++variables_[loops_ - 1];
      }
    }
  }

  template <typename T>
  void Execute(Register i) {
    const Instruction& instruction = kernel_.instructions[i];
    const Slot& slot = tiled_.slots[i];
    T* out = At<T>(slot.values);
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
      case Kind::kStore:
        return Store<T>(instruction, slot);
      case Kind::kPosition:
        return Position(instruction, slot, At<int64_t>(slot.values));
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

  // As ForEachRun, over the elements for which the instruction's predicate holds.
  template <typename Visit>
  void ForEachKeptRun(const Instruction& instruction, const Slot& slot, Visit visit) {
    const int64_t* predicate = PredicateOf(instruction, slot);
    ForEachRun(slot, [&](int64_t first, int64_t index, int64_t stride, int64_t count) {
      for (int64_t begin = 0, end = count; begin < count; begin = end) {
        if (predicate != nullptr) {
          const int64_t* run = predicate + first;
          begin = std::find(run + begin, run + count, 1) - run;
          end = std::find(run + begin, run + count, 0) - run;
        }
        if (begin < end) visit(first + begin, index + begin * stride, stride, end - begin);
      }
    });
  }

  template <typename T>
  void Load(const Instruction& instruction, const Slot& slot, T* out) {
    if (instruction.predicate != kAlways) std::fill_n(out, CountOf(slot), T{0});
    ForEachKeptRun(
        instruction, slot, [&](int64_t first, int64_t index, int64_t stride, int64_t count) {
          ReadValues(instruction.dtype, AddressOf(instruction, index), stride, count, out + first);
        });
  }

  template <typename T>
  void Store(const Instruction& instruction, const Slot& slot) {
    const T* values = Read<T>(instruction.operands[0], slot.varies);
    ForEachKeptRun(instruction, slot,
                   [&](int64_t first, int64_t index, int64_t stride, int64_t count) {
                     WriteValues(instruction.dtype, values + first, count,
                                 AddressOf(instruction, index), stride, false);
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
      U* result = std::is_same_v<T, U> ? reinterpret_cast<U*>(out) : reinterpret_cast<U*>(words_);
      if constexpr (std::is_same_v<U, float>) {
        ApplyToFloats(instruction.fn, a, b, result, count);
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
    WriteElements(dtype, values, count, words_, 1);
    ReadElements(dtype, words_, 1, count, values);
  }

  // Through memory: a cast writes the new type, and a bitcast the old one.
  template <typename T>
  void Convert(const Instruction& instruction, const Slot& slot, T* out) {
    const DType from = kernel_.instructions[instruction.operands[0]].dtype;
    const int64_t count = CountOf(slot);
    VisitComputeType(from, [&]<typename U>(U) {
      WriteValues(instruction.kind == Kind::kCast ? instruction.dtype : from,
                  Read<U>(instruction.operands[0], slot.varies), count, words_, 1,
                  instruction.saturate);
    });
    if (instruction.kind == Kind::kBitcast && ElementBits(from) < 8) {
      // Only the low bits count, whatever sign the byte was extended with.
      auto* bytes = reinterpret_cast<uint8_t*>(words_);
      for (int64_t k = 0; k < count; ++k) bytes[k] &= (1 << ElementBits(from)) - 1;
    }
    ReadValues(instruction.dtype, words_, 1, count, out);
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
      T* partial = reinterpret_cast<T*>(words_);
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

  const TiledKernel& tiled_;
  const Kernel& kernel_;
  const std::span<char* const> addresses_;
  const int loops_;
  int64_t* words_;
  int64_t* variables_;
  bool indices_in_range_ = true;

  // The current tile.
  int64_t tile_rows_ = 0;
  int64_t width_ = 0;
  int64_t* row_coordinates_;
  int64_t* line_coordinates_;
};

}  // namespace

bool Interpret(const TiledKernel& kernel, const StepContext& context) {
  std::atomic<bool> in_range = true;
  context.ForEach(kernel.tiles, kernel.tile_cycles,
                  [&](int64_t begin, int64_t end, Scratch& scratch) {
                    if (!Interpreter(kernel, context.addresses, scratch).Run(begin, end))
                      in_range = false;
                  });
  return in_range;
}

}  // namespace gauntlet::cpu
