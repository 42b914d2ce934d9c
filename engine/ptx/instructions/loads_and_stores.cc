// ld and st.

#include <cstring>

#include "engine/ptx/decode/lanewise.h"
#include "engine/ptx/instructions/families.h"
#include "engine/ptx/instructions/memory_hints.h"
#include "engine/ptx/machine/addresses.h"

namespace gauntlet::ptx {
namespace {

template <typename T>
uint64_t LoadedBits(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(value));
  return static_cast<uint64_t>(value);
}

// The operands are the elements, and then the address. T says how an element is extended.
template <typename T>
Action Loader(MemoryAccess access) {
  return [access](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    const Operand base = instruction.operands.back();
    std::array<char*, kLanes> bytes;
    if (base.is_constant && access.space == Space::kParameter) {
      Reach(warp, instruction, base, access, lanes & -lanes, bytes);
      bytes.fill(bytes[std::countr_zero(lanes)]);
    } else {
      Reach(warp, instruction, base, access, lanes, bytes);
    }
    for (int i = 0; i < instruction.results; ++i) {
      const Operand element = instruction.operands[i];
      ForEachLane(lanes, [&](int lane) {
        warp.SetBits(element, lane, LoadedBits<T>(bytes[lane] + i * sizeof(T)));
      });
    }
    return true;
  };
}

template <typename T>
Action Storer(MemoryAccess access) {
  return [access](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    std::array<char*, kLanes> bytes;
    Reach(warp, instruction, instruction.operands.back(), access, lanes, bytes);
    for (size_t i = 0; i + 1 < instruction.operands.size(); ++i) {
      const Operand element = instruction.operands[i];
      ForEachLane(lanes, [&](int lane) {
        StoreRelaxed(bytes[lane] + i * sizeof(T), warp.Get<T>(element, lane));
      });
    }
    return true;
  };
}

}  // namespace

bool DecodeLoadOrStore(Form& form) {
  // There are no caches, and a prefetch never faults.
  if (form.opcode() == "prefetch") {
    Form::Require(form.AddressAt(0, form.TakeSpace()).space == Space::kGlobal && form.Take("L2"));
    form.Emit(nullptr);
    return true;
  }
  const bool loads = form.opcode() == "ld";
  if (!loads && form.opcode() != "st") return false;
  const Space space = form.TakeSpace();
  if (loads) form.Take("nc");
  form.TakeOneOf({"weak", "volatile"});
  TakeCacheHints(form);
  const int count = 1 << (form.TakeOneOf({"v2", "v4", "v8"}).value_or(-1) + 1);
  const Type type = form.TakeType();
  const int bytes = count * type.bits / 8;
  Form::Require(type.count == 1 && type.bits >= 8 && bytes <= 32 &&
                std::ssize(form.TermsAt(loads ? 0 : 1)) == count);
  const Address address = form.AddressAt(loads ? 1 : 0, space);
  const MemoryAccess access{address.space, address.offset, bytes, loads ? Use::kRead : Use::kWrite};

  const int size = std::countr_zero(static_cast<unsigned>(type.bits / 8));
  if (loads) {
    constexpr std::array kUnsigned = {Loader<uint8_t>, Loader<uint16_t>, Loader<uint32_t>,
                                      Loader<uint64_t>};
    constexpr std::array kSigned = {Loader<int8_t>, Loader<int16_t>, Loader<int32_t>,
                                    Loader<uint64_t>};
    form.Emit((type.is_signed() ? kSigned : kUnsigned)[size](access), form.Registers(0, type),
              {&address.base, 1})
        .work = 4;
  } else {
    constexpr std::array kStorers = {Storer<uint8_t>, Storer<uint16_t>, Storer<uint32_t>,
                                     Storer<uint64_t>};
    NoteStore(form, address.space, bytes);
    std::vector<Operand> sources = form.Sources(1, type);
    sources.push_back(address.base);
    form.Emit(kStorers[size](access), {}, sources).work = 4;
  }
  return true;
}

}  // namespace gauntlet::ptx
