#include "engine/backends/cuda/lower/chunk_writer.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/types/dtype.h"

namespace gauntlet::cuda {
namespace {

using absl::StrCat;
using Kind = Instruction::Kind;

// The part of an offset that is a multiple of this is added to the pointer argument. Steps that
// differ only in that part then share one source, and alignment is kept.
constexpr int64_t kHoistedMultiple = 64;

bool UsesLoops(const Dim& index) {
  std::vector<std::string> symbols;
  index.CollectSymbols(symbols);
  return std::ranges::any_of(symbols, [](const std::string& symbol) {
    return AxisOfVariable(symbol) || RegisterOfVariable(symbol);
  });
}

// Rounds down to the start of a vector, if the index is a known distance from one.
std::optional<Dim> VectorStart(const Dim& index, int size) {
  const Dim start = index - Mod(index.constant(), size);
  return size > 1 && IsMultipleOf(start, size) ? std::optional(start) : std::nullopt;
}

std::string VectorType(DType dtype, int size) {
  return StrCat("Vector<", StoredTypeOf(dtype), ", ", size, ">");
}

}  // namespace

ChunkWriter::ChunkWriter(const Kernel& kernel, KernelBody& body, std::vector<Dim> at, Lanes lanes,
                         const ChunkWriter* row)
    : kernel_(kernel),
      body_(body),
      at_(std::move(at)),
      lanes_(lanes.count * lanes.lines),
      layout_(lanes),
      row_(row),
      values_(kernel.instructions.size()) {}

const std::string& ChunkWriter::ValueOf(Register i, int lane) const {
  return values_[i].empty() && row_ != nullptr ? row_->ValueOf(i, lane % row_->lanes_)
                                               : values_[i].at(lane);
}

Dim ChunkWriter::IndexAt(const Dim& index, int lane) const {
  return index.Substitute([&](const std::string& symbol) -> std::optional<Dim> {
    if (const auto axis = AxisOfVariable(symbol)) {
      return at_[*axis] +
             (*axis == layout_.axis.value_or(std::ssize(at_) - 1) ? lane % layout_.count : 0) +
             (*axis == layout_.line_axis ? lane / layout_.count : 0);
    }
    if (const auto position = RegisterOfVariable(symbol))
      return KernelBody::Variable(ValueOf(*position, lane));
    return {};
  });
}

std::string ChunkWriter::PredicateOf(const Instruction& instruction, int lane) const {
  return instruction.predicate == kAlways ? "true" : ValueOf(instruction.predicate, lane);
}

ChunkWriter::Access ChunkWriter::AccessOf(const Instruction& instruction) {
  const int64_t hoisted = instruction.index.constant() / kHoistedMultiple * kHoistedMultiple;
  Access access{body_.signature().Pointer(instruction.buffer, StoredTypeOf(instruction.dtype),
                                          hoisted * ElementBytes(instruction.dtype)),
                {}};
  for (int lane = 0; lane < lanes_; ++lane)
    access.indices.push_back(IndexAt(instruction.index - hoisted, lane));
  const bool is_across_lines =
      layout_.lines > 1 && access.indices[layout_.count] == access.indices[0] + 1;
  access.size = is_across_lines ? layout_.lines : layout_.count;
  access.lane_step = is_across_lines ? layout_.count : 1;
  return access;
}

void ChunkWriter::Write(Register i) {
  const Instruction& instruction = kernel_.instructions[i];
  if (instruction.kind == Kind::kStore) return Store(instruction);
  if (instruction.kind == Kind::kLoad) {
    for (const std::string& code : Load(instruction))
      values_[i].push_back(body_.Decode(instruction.dtype, code));
    return;
  }
  for (int lane = 0; lane < lanes_; ++lane) values_[i].push_back(Compute(instruction, lane));
}

void ChunkWriter::Prefetch(Register i) {
  const Access access = AccessOf(kernel_.instructions[i]);
  body_.Line(StrCat("PrefetchToL2(", access.pointer, " + ", body_.Index(access.indices[0]), ");"));
}

std::string ChunkWriter::Compute(const Instruction& instruction, int lane) {
  const DType dtype = instruction.dtype;
  std::vector<std::string> operands;
  for (Register operand : instruction.operands) operands.push_back(ValueOf(operand, lane));
  switch (instruction.kind) {
    case Kind::kImmediate:
      return lane == 0
                 ? body_.Literal(instruction.immediate)
                 : ValueOf(static_cast<Register>(&instruction - kernel_.instructions.data()), 0);
    case Kind::kIndex: {
      const bool is_size = !instruction.index.is_constant() && !UsesLoops(instruction.index);
      return body_.Let("I64", is_size ? body_.signature().Int64(instruction.index)
                                      : body_.Index(IndexAt(instruction.index, lane)));
    }
    case Kind::kInRange: {
      Dim index = IndexAt(instruction.index, lane);
      // A vector is wholly inside or outside a range of whole vectors.
      if (IsMultipleOf(instruction.extent, layout_.count))
        index = VectorStart(index, layout_.count).value_or(index);
      const std::string position = body_.Index(index);
      return body_.Let("I64", StrCat("Unsigned(", position, ") < Unsigned(",
                                     body_.Index(instruction.extent), ")"));
    }
    case Kind::kPosition: {
      const std::string extent = body_.Index(instruction.extent);
      return body_.Let("Index", StrCat("Position(", operands[0], ", ", extent, ", ",
                                       PredicateOf(instruction, lane), ", ",
                                       body_.signature().ErrorFlag(), ")"));
    }
    case Kind::kCast:
      return body_.Decode(dtype,
                          body_.Encode(dtype, kernel_.instructions[instruction.operands[0]].dtype,
                                       operands[0], instruction.saturate));
    case Kind::kBitcast:
      return Bitcast(instruction, lane);
    default:
      break;
  }
  const std::string value = body_.Let(ComputeTypeOf(dtype), Map(instruction, operands));
  const bool wraps =
      !IsFloat(dtype) && ElementBits(dtype) < 64 && !FactsOf(instruction.fn).is_predicate;
  return wraps ? body_.Decode(dtype, body_.Encode(dtype, dtype, value, /*saturate=*/false)) : value;
}

std::string ChunkWriter::Map(const Instruction& instruction,
                             const std::vector<std::string>& operands) {
  const ScalarFn fn = instruction.fn;
  if (fn == ScalarFn::kDiv && instruction.dtype == DType::kF32 && lanes_ > 1 &&
      ValueOf(instruction.operands[1], 0) == ValueOf(instruction.operands[1], lanes_ - 1) &&
      IsOnlyCastToFp8(instruction))
    return StrCat(body_.Let("Divisor", StrCat("Divisor(", operands[1], ")")), ".Into(", operands[0],
                  ")");
  return ExpressionFor(instruction.dtype, fn, operands);
}

bool ChunkWriter::IsOnlyCastToFp8(const Instruction& instruction) const {
  const auto self = static_cast<Register>(&instruction - kernel_.instructions.data());
  return std::ranges::all_of(kernel_.instructions, [&](const Instruction& reader) {
    return std::ranges::count(reader.operands, self) == 0 ||
           (reader.kind == Kind::kCast && reader.saturate && reader.dtype == DType::kF8E4M3);
  });
}

std::string ChunkWriter::SegmentAddress(const Segment& segment) {
  const Access access = AccessOf(kernel_.instructions[segment.members.front()]);
  return StrCat(access.pointer, ", Index(",
                body_.Index(FloorDiv(access.indices[0], segment.vector_size)), ")");
}

void ChunkWriter::LoadSegment(const Segment& segment, std::string_view memory) {
  const Instruction& first = kernel_.instructions[segment.members.front()];
  const std::string_view type = StoredTypeOf(first.dtype);
  const std::string staged = StrCat("Segment<", type, ", ", segment.length, ">{", memory, "}");
  body_.Line(StrCat(staged, ".Load(", SegmentAddress(segment), ");"));
  for (Register i : segment.members) {
    // Not through Let: after the next segment, the same expression has another value.
    const std::string code =
        body_.Mutable(type, StrCat(staged, "[", kernel_.instructions[i].index - first.index, "]"));
    Define(i, {body_.Decode(first.dtype, code)});
  }
  body_.Line("__syncwarp();");
}

void ChunkWriter::StoreInSegment(const Segment& segment, Register i, std::string_view memory) {
  const auto done = std::ranges::find(segment.members, i) - segment.members.begin() + 1;
  if (done % segment.vector_size != 0) return;
  const DType dtype = kernel_.instructions[i].dtype;
  std::vector<std::string> codes;
  for (Register member :
       std::span(segment.members).subspan(done - segment.vector_size, segment.vector_size))
    codes.push_back(body_.Encode(dtype, dtype, ValueOf(kernel_.instructions[member].operands[0], 0),
                                 /*saturate=*/false));
  const std::string staged = StrCat("Segment<Vector<", StoredTypeOf(dtype), ", ",
                                    segment.vector_size, ">, ", segment.length, ">{", memory, "}");
  body_.Line(StrCat(staged, "[", done / segment.vector_size - 1, "] = {{",
                    absl::StrJoin(codes, ", "), "}};"));
  if (i == segment.members.back())
    body_.Line(StrCat(staged, ".Store(", SegmentAddress(segment), ");"));
}

std::string ChunkWriter::Bitcast(const Instruction& instruction, int lane) {
  const DType to = instruction.dtype;
  const DType from = kernel_.instructions[instruction.operands[0]].dtype;
  const std::string code =
      body_.Encode(from, from, ValueOf(instruction.operands[0], lane), /*saturate=*/false);
  const std::string bits = ElementBits(to) < 8
                               ? StrCat("Wrap(", code, ", ", ElementBits(to), ", ",
                                        IsSignedInteger(to) ? "true" : "false", ")")
                               : StrCat("BitCast<", StoredTypeOf(to), ">(", code, ")");
  return body_.Decode(to, body_.Let(StoredTypeOf(to), bits));
}

std::vector<std::string> ChunkWriter::Load(const Instruction& instruction) {
  const Access access = AccessOf(instruction);
  // The largest vector that a lane shares with another.
  std::vector<std::optional<Dim>> starts(lanes_);
  std::vector<int> sizes(lanes_, 1);
  for (int size = access.size; size > 1 && std::ranges::count(sizes, 1) > 0; size /= 2) {
    std::vector<std::optional<Dim>> of_size;
    of_size.reserve(lanes_);
    for (const Dim& index : access.indices) of_size.push_back(VectorStart(index, size));
    for (int lane = 0; lane < lanes_; ++lane) {
      for (int other = 0; of_size[lane] && !starts[lane] && other < lanes_; ++other) {
        if (of_size[other] == of_size[lane] && access.indices[other] != access.indices[lane] &&
            PredicateOf(instruction, other) == PredicateOf(instruction, lane))
          std::tie(starts[lane], sizes[lane]) = std::pair(of_size[lane], size);
      }
    }
  }
  std::vector<std::string> codes;
  for (int lane = 0; lane < lanes_; ++lane) {
    const Dim& index = access.indices[lane];
    const std::string predicate = PredicateOf(instruction, lane);
    const std::optional<Dim>& start = starts[lane];
    const bool is_shared = start.has_value();
    const std::string type = is_shared ? VectorType(instruction.dtype, sizes[lane])
                                       : std::string(StoredTypeOf(instruction.dtype));
    const std::string address = StrCat("(", type, "*)(", access.pointer, " + ",
                                       body_.Index(is_shared ? *start : index), ")");
    std::string code = body_.Let(type, instruction.predicate == kAlways
                                           ? "*" + address
                                           : StrCat("LoadIf(", predicate, ", ", address, ")"));
    if (is_shared) absl::StrAppend(&code, ".lane[", (index - *start).constant(), "]");
    codes.push_back(std::move(code));
  }
  return codes;
}

void ChunkWriter::Store(const Instruction& instruction) {
  const Access access = AccessOf(instruction);
  for (int first = 0; first < lanes_; ++first) {
    if (first / access.lane_step % access.size == 0)
      StoreVector(instruction, access, first, access.size);
  }
}

// Stores one vector if the lanes allow it, and else each half in the same way.
void ChunkWriter::StoreVector(const Instruction& instruction, const Access& access, int first_lane,
                              int size) {
  const Dim& start = access.indices[first_lane];
  const std::string predicate = PredicateOf(instruction, first_lane);
  std::vector<std::string> codes;
  bool is_vector = VectorStart(start, size) == start;
  for (int i = 0; i < size; ++i) {
    const int lane = first_lane + i * access.lane_step;
    codes.push_back(body_.Encode(instruction.dtype, instruction.dtype,
                                 ValueOf(instruction.operands[0], lane), /*saturate=*/false));
    is_vector &= access.indices[lane] == start + i && PredicateOf(instruction, lane) == predicate;
  }
  if (!is_vector && size > 1) {
    StoreVector(instruction, access, first_lane, size / 2);
    return StoreVector(instruction, access, first_lane + size / 2 * access.lane_step, size / 2);
  }
  const std::string address = StrCat("(", access.pointer, " + ", body_.Index(start), ")");
  const std::string store = is_vector ? StrCat("*(", VectorType(instruction.dtype, size), "*)",
                                               address, " = {{", absl::StrJoin(codes, ", "), "}};")
                                      : StrCat("*", address, " = ", codes[0], ";");
  body_.Line(instruction.predicate == kAlways ? store : StrCat("if (", predicate, ") ", store));
}

}  // namespace gauntlet::cuda
